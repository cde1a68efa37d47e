#include "shim/stack/interpreter.hpp"

namespace guard {
namespace {

template <typename Pointer>
bool look_up(const Module& module, std::string_view name, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(module.find(name));
  return pointer != nullptr;
}

bool describe(const Module& module, Interpreter& python) {
  const char* (*version)() = nullptr;
  if (!look_up(module, "Py_GetVersion", version)) return false;
  const std::string_view text = version();
  // Free-threaded builds have larger object headers, as did those that trace references until 3.13.
  const bool free_threaded = text.find("free-threading") != std::string_view::npos;
  python.version = text.substr(0, text.find(' '));
  if (free_threaded) python.version += " (free-threaded)";
  const bool usable = look_up(module, "Py_IsInitialized", python.is_initialized) &&
                      look_up(module, "PyGILState_GetThisThreadState", python.this_thread) &&
                      look_up(module, "PyInterpreterState_Main", python.main_state) &&
                      look_up(module, "PyInterpreterState_ThreadHead", python.first_thread);
  for (const PythonLayout& layout : python_layouts) {
    const std::string prefix = "3." + std::to_string(layout.minor_version) + ".";
    const bool traces = layout.minor_version < 13 && module.find("_Py_ForgetReference") != nullptr;
    const bool fits = text.starts_with(prefix) && (layout.is_free_threaded != 0) == free_threaded;
    if (usable && !traces && fits) python.layout = &layout;
  }
  return true;
}

}  // namespace

// A program may load its interpreter late, so a search is repeated once there are new modules.
const Interpreter* search_for_interpreter() {
  static std::atomic<uint64_t> modules_searched{0};

  Interpreter* python = known_interpreter.load(std::memory_order_acquire);
  is_watching_unloads = true;
  const uint64_t loaded = load_counts().loaded;
  if (python == nullptr && modules_searched.load() == loaded) return nullptr;

  Interpreter found{.layout = nullptr, .epoch = unload_epoch, .version = {}};
  if (!find_module([&](const Module& module) { return describe(module, found); })) {
    modules_searched.store(loaded);
    known_interpreter.store(nullptr);
    return nullptr;
  }
  if (python != nullptr && python->this_thread == found.this_thread) {
    __atomic_store_n(&python->epoch, found.epoch, __ATOMIC_RELAXED);
    return python;
  }
  auto* fresh = new Interpreter(found);
  if (known_interpreter.compare_exchange_strong(python, fresh)) return fresh;
  delete fresh;
  return python;
}

PythonObject this_python_thread() {
  const Interpreter* python = readable_interpreter();
  return python != nullptr ? python->this_thread() : nullptr;
}

std::optional<std::string> unreadable_python() {
  const Interpreter* python = find_interpreter();
  if (python == nullptr || python->layout != nullptr) return std::nullopt;
  return python->version;
}

}  // namespace guard
