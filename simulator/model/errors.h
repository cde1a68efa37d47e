// A failed check throws its CUresult, and `serve` returns it to the caller.
#pragma once

#include <cstddef>
#include <span>

#include "model/cuda_api.h"

namespace cudasim {

struct Failure {
  CUresult code;
};

[[noreturn]] inline void fail(CUresult code) { throw Failure{code}; }

inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  if (!condition) fail(otherwise);
}

// What a mandatory pointer argument points to.
template <typename T>
T& given(T* argument) {
  if (argument == nullptr) fail(CUDA_ERROR_INVALID_VALUE);
  return *argument;
}

template <typename T>
std::span<T> given_list(T* first, size_t count) {
  require(first != nullptr || count == 0);
  return {first, count};
}

template <typename T, typename Value>
void store_if_wanted(T* output, const Value& value) {
  if (output != nullptr) *output = value;
}

inline size_t checked_sum(size_t a, size_t b, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  size_t sum = 0;
  require(!__builtin_add_overflow(a, b, &sum), otherwise);
  return sum;
}

inline size_t checked_product(size_t a, size_t b, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
  size_t product = 0;
  require(!__builtin_mul_overflow(a, b, &product), otherwise);
  return product;
}

inline size_t round_up(size_t bytes, size_t unit) {
  return checked_sum(bytes, unit - 1, CUDA_ERROR_OUT_OF_MEMORY) / unit * unit;
}

}  // namespace cudasim
