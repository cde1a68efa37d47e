// The sizes of CUDA arrays, which the driver does not tell.
#pragma once

#include <cstdint>

#include "shim/real/cuda_api.hpp"

namespace guard {

uint64_t bits_per_element(CUarray_format format, unsigned channels);

// An estimate: the driver pads rows by rules that it does not publish.
uint64_t size_of_array(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels);

}  // namespace guard
