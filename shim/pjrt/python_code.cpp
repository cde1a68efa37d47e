#include "shim/pjrt/python_code.hpp"

#include "shim/host/modules.hpp"

namespace guard {
namespace {

std::optional<Module> find_python() {
  return find_module([](const Module& module) { return module.find("Py_IsInitialized"); });
}

template <typename Result, typename... Arguments>
Result call(const Module& python, std::string_view name, Arguments... arguments) {
  const auto function = reinterpret_cast<Result (*)(Arguments...)>(python.find(name));
  return function != nullptr ? function(arguments...) : Result();
}

int run_and_delete(void* text) {
  constexpr int file_input = 257;
  const auto* code = static_cast<std::string*>(text);
  const auto python = find_python();
  if (void* names = python ? call<void*>(*python, "PyDict_New") : nullptr) {
    void* result =
        call<void*>(*python, "PyRun_StringFlags", code->c_str(), file_input, names, names, nullptr);
    if (result == nullptr) call<void>(*python, "PyErr_Clear");
    for (void* object : {result, names}) call<void>(*python, "Py_DecRef", object);
  }
  delete code;
  return 0;
}

}  // namespace

void run_python(const std::string& code) {
  const auto python = find_python();
  if (!python || call<int>(*python, "Py_IsInitialized") == 0) return;
  auto* copy = new std::string(code);
  if (call<int>(*python, "PyGILState_Check") != 0) {
    run_and_delete(copy);
  } else if (call<int>(*python, "Py_AddPendingCall", &run_and_delete, copy) != 0) {
    delete copy;
  }
}

}  // namespace guard
