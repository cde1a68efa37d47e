#include "shim/pjrt/plugin.hpp"

#include "shim/host/modules.hpp"

namespace guard {
namespace {

std::optional<Module> find_python() {
  return find_module([](const Module& module) { return module.find("Py_IsInitialized"); });
}

int run_and_delete(void* text) {
  constexpr int file_input = 257;
  const auto* code = static_cast<std::string*>(text);
  const auto python = find_python();
  if (void* names = python ? python->call<void*>("PyDict_New").value_or(nullptr) : nullptr) {
    void* result =
        python->call<void*>("PyRun_StringFlags", code->c_str(), file_input, names, names, nullptr)
            .value_or(nullptr);
    if (result == nullptr) python->call<int>("PyErr_Clear");
    for (void* object : {result, names}) python->call<int>("Py_DecRef", object);
  }
  delete code;
  return 0;
}

}  // namespace

void run_python(const std::string& code) {
  const auto python = find_python();
  if (!python || python->call<int>("Py_IsInitialized").value_or(0) == 0) return;
  auto* copy = new std::string(code);
  if (python->call<int>("PyGILState_Check").value_or(0) != 0) {
    run_and_delete(copy);
  } else if (python->call<int>("Py_AddPendingCall", &run_and_delete, copy) != 0) {
    delete copy;
  }
}

}  // namespace guard
