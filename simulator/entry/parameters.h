// Lets a macro define a function whose parameters only its declaration in CUDA's headers gives.
// `EACH_2(NAMED, f)` declares the two parameters of `f`, and `EACH_2(PASSED, f)` names them.
#pragma once

#include <tuple>

template <typename Result, typename... Parameters>
std::tuple<Parameters...> parameters_of(Result (*)(Parameters...));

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
