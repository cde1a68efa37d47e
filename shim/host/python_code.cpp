#include "shim/host/python_code.hpp"

namespace guard::python {
namespace {

std::optional<Module> running_python() {
  const auto python = module_defining("Py_IsInitialized");
  return python && python->call<int>("Py_IsInitialized") != 0 ? python : std::nullopt;
}

bool run_in(Object names, const char* file_name, const char* code) {
  constexpr int file_input = 257;
  // An import by native code looks for these in the calling frame's globals.
  const Object builtins = call<"PyEval_GetBuiltins">();
  if (names == nullptr || call<"PyDict_SetItemString", int>(names, "__builtins__", builtins) != 0) {
    return false;
  }
  const Owned compiled(call<"Py_CompileString">(code, file_name, file_input));
  return compiled && Owned(call<"PyEval_EvalCode">(compiled.get(), names, names)) != nullptr;
}

bool call_install(Object names, std::span<const Function> functions) {
  const Owned arguments(call<"PyTuple_New">(functions.size()));
  if (!arguments) return false;
  for (size_t at = 0; at < functions.size(); ++at) {
    const Object function = functions[at].make();
    if (function == nullptr) return false;
    call<"PyTuple_SetItem", int>(arguments.get(), at, function);
  }
  const Object install = call<"PyDict_GetItemString">(names, "install");
  return Owned(call<"PyObject_CallObject">(install, arguments.get())) != nullptr;
}

}  // namespace

void run_later(int (*task)(void*)) {
  if (const auto python = running_python()) python->call<int>("Py_AddPendingCall", task, nullptr);
}

void run_with_gil(int (*task)(void*)) {
  const auto python = running_python();
  if (!python || python->call<int>("PyGILState_Check").value_or(0) == 0) return run_later(task);
  task(nullptr);
}

const Module& interpreter() {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): its code is running
  static const Module module = *module_defining("Py_IsInitialized");
  return module;
}

bool install_module(const char* file_name, const char* code, std::span<const Function> functions) {
  const Owned names(call<"PyDict_New">());
  const bool succeeded =
      run_in(names.get(), file_name, code) && call_install(names.get(), functions);
  if (!succeeded) clear_error();
  return succeeded;
}

}  // namespace guard::python
