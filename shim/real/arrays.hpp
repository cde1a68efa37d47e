// The sizes of CUDA arrays, which the driver does not tell.
#pragma once

#include <cstdint>

#include "shim/real/cuda_api.hpp"

namespace guard {

uint64_t bits_per_element(CUarray_format format, unsigned channels);

}  // namespace guard
