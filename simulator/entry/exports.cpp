// Defines every exported function but cuGetProcAddress, with the types that cuda.h gives it.
#include <cstdio>
#include <set>
#include <string_view>

#include "entry/implementations.h"
#include "entry/parameters.h"
#include "model/call.h"
#include "model/handles.h"

namespace cudasim {
namespace {

struct Zero {
  template <typename T>
  operator T() const {
    return {};
  }
};

// Calls the function with as many of the arguments as it takes, and with zero for missing ones.
template <typename... Parameters, typename... Arguments>
void pass_on(void (*function)(Parameters...), Arguments... arguments) {
  if constexpr (sizeof...(Arguments) < sizeof...(Parameters)) {
    pass_on(function, arguments..., Zero{});
  } else {
    [function](Parameters... taken, auto...) { function(taken...); }(arguments...);
  }
}

void fail_as_unsupported() {
  if (the<std::set<std::string_view>>().insert(call().line.api).second) {
    std::fprintf(stderr, "cudasim: %s is not simulated, so it fails as unsupported\n",
                 call().line.api);
  }
  fail(CUDA_ERROR_NOT_SUPPORTED);
}

// No modern context accepts a 32-bit form.
void fail_as_retired() { fail(CUDA_ERROR_INVALID_CONTEXT); }

}  // namespace
}  // namespace cudasim

#define EXPORT(symbol, arity, needs, ...)                                        \
  extern "C" CUresult symbol(EACH_##arity(NAMED, symbol)) {                      \
    return cudasim::serve(#symbol, cudasim::Needs::needs, [&] { __VA_ARGS__; }); \
  }
#define AFTER_COMMA(...) __VA_OPT__(, ) __VA_ARGS__

#define ENTRY(symbol, arity, since, needs, function) \
  EXPORT(symbol, arity, needs,                       \
         cudasim::pass_on(cudasim::api::function AFTER_COMMA(EACH_##arity(PASSED, symbol))))
#define FAILING(symbol, arity, since, function) EXPORT(symbol, arity, kInit, cudasim::function())
#include "entry_points.inc"
#undef ENTRY
#undef FAILING
