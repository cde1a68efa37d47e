// Declares api::NAME for each implemented symbol, with the parameters that cuda.h gives NAME. A
// definition that differs from the header therefore fails to link.
#pragma once

#include <type_traits>

#include "model/cuda_api.h"

namespace cudasim::api {

template <typename... Parameters>
auto without_result(CUresult (*)(Parameters...)) -> void (*)(Parameters...);

template <auto kSymbol>
using Implementation = std::remove_pointer_t<decltype(without_result(kSymbol))>;

#define ENTRY(symbol, arity, since) Implementation<::symbol> symbol;
#define BEFORE_INIT ENTRY
#define SAME_AS(symbol, arity, since, other)
#define RETIRED(symbol, arity, since)
#define UNSUPPORTED(symbol, arity, since)
#define LOOKUP(symbol, arity, since)
#include "entry/entry_points.inc"

}  // namespace cudasim::api
