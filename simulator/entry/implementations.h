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

#define ENTRY(symbol, arity, since, needs, function) Implementation<::function> function;
#define FAILING(...)
#include "entry_points.inc"
#undef ENTRY
#undef FAILING

}  // namespace cudasim::api
