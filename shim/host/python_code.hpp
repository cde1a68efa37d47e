// Calls Python's stable C interface, and runs code of the guard's own through it.
#pragma once

#include <algorithm>
#include <memory>

#include "shim/host/modules.hpp"

namespace guard::python {

using Object = struct OpaqueObject*;

// Runs `task` on the main thread when that next holds the GIL, which is never taken. Without a
// running interpreter, nothing happens.
void run_later(int (*task)(void*));

// The same, but if this thread holds the GIL, it runs `task` at once.
void run_with_gil(int (*task)(void*));

// The functions below need the GIL. They are for such a task, and for functions that Python calls.

const Module& interpreter();

template <size_t size>
struct Name {
  constexpr Name(const char (&literal)[size]) { std::copy_n(literal, size, text); }
  char text[size]{};
};

// Every read of a JAX array makes several calls, so each function is looked up only once. On both
// machines a call of a variadic function also suits a plain one.
template <Name name, typename Result = Object, typename... Arguments>
Result call(Arguments... arguments) {
  static const auto function =
      reinterpret_cast<Result (*)(Arguments..., ...)>(interpreter().find(name.text));
  return function != nullptr ? function(arguments...) : Result{};
}

bool parse(Object arguments, const char* format, auto*... targets) {
  return call<"PyArg_ParseTuple", int>(arguments, format, targets...) != 0;
}

inline Object none() { return call<"Py_BuildValue">(""); }
inline void clear_error() { call<"PyErr_Clear", int>(); }

// Owns a reference, which is null after an exception.
struct Release {
  void operator()(Object object) const { call<"Py_DecRef", int>(object); }
};
using Owned = std::unique_ptr<OpaqueObject, Release>;

// A PyMethodDef of a function that takes a tuple.
struct Function {
  const char* name;
  Object (*body)(Object self, Object arguments);
  int flags = 1;
  const char* documentation = nullptr;

  [[nodiscard]] Object make() const { return call<"PyCFunction_NewEx">(this, Object{}, Object{}); }
};

// Runs `code` as a module of its own, and calls its `install` with `functions`, which must outlive
// the interpreter. Returns false after an exception, which is dropped.
bool install_module(const char* file_name, const char* code, std::span<const Function> functions);

}  // namespace guard::python
