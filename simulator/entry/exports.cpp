// Defines every exported function but cuGetProcAddress, with the types that cuda.h gives it.
#include <cstddef>
#include <cstdio>
#include <tuple>
#include <utility>

#include "entry/implementations.h"
#include "model/call.h"
#include "model/errors.h"

namespace {

template <typename... Parameters>
std::tuple<Parameters...> parameters_of(CUresult (*)(Parameters...));

[[noreturn]] void fail_as_unsupported(const char* symbol, bool& has_said_so) {
  if (!std::exchange(has_said_so, true)) {
    std::fprintf(stderr, "cudasim: %s is not simulated, so it fails as unsupported\n", symbol);
  }
  cudasim::fail(CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace

#define PARAMETER(symbol, n) std::tuple_element_t<n, decltype(parameters_of(symbol))>
#define NAMED(symbol, n) [[maybe_unused]] PARAMETER(symbol, n) a##n
#define PASSED(symbol, n) a##n

#define EACH_0(form, symbol)
#define EACH_1(form, symbol) form(symbol, 0)
#define EACH_2(form, symbol) EACH_1(form, symbol), form(symbol, 1)
#define EACH_3(form, symbol) EACH_2(form, symbol), form(symbol, 2)
#define EACH_4(form, symbol) EACH_3(form, symbol), form(symbol, 3)
#define EACH_5(form, symbol) EACH_4(form, symbol), form(symbol, 4)
#define EACH_6(form, symbol) EACH_5(form, symbol), form(symbol, 5)
#define EACH_7(form, symbol) EACH_6(form, symbol), form(symbol, 6)
#define EACH_8(form, symbol) EACH_7(form, symbol), form(symbol, 7)
#define EACH_9(form, symbol) EACH_8(form, symbol), form(symbol, 8)
#define EACH_10(form, symbol) EACH_9(form, symbol), form(symbol, 9)
#define EACH_11(form, symbol) EACH_10(form, symbol), form(symbol, 10)
#define EACH_12(form, symbol) EACH_11(form, symbol), form(symbol, 11)

#define EXPORT(symbol, arity, needs, body)                                \
  extern "C" CUresult symbol(EACH_##arity(NAMED, symbol)) {               \
    return cudasim::serve(#symbol, cudasim::Needs::needs, [&] { body; }); \
  }

#define SAME_AS(symbol, arity, since, other) \
  EXPORT(symbol, arity, kInit, cudasim::api::other(EACH_##arity(PASSED, symbol)))
#define ENTRY(symbol, arity, since) \
  EXPORT(symbol, arity, kInit, cudasim::api::symbol(EACH_##arity(PASSED, symbol)))
#define BEFORE_INIT(symbol, arity, since) \
  EXPORT(symbol, arity, kNothing, cudasim::api::symbol(EACH_##arity(PASSED, symbol)))
#define RETIRED(symbol, arity, since) \
  EXPORT(symbol, arity, kInit, cudasim::fail(CUDA_ERROR_INVALID_CONTEXT))
#define UNSUPPORTED(symbol, arity, since) \
  EXPORT(symbol, arity, kInit, static bool said; fail_as_unsupported(#symbol, said))
#define LOOKUP(symbol, arity, since)
#include "entry/entry_points.inc"
