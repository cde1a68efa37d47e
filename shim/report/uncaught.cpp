#include "shim/report/uncaught.hpp"

#include <algorithm>

#include "shim/host/python_code.hpp"
#include "shim/stack/python.hpp"

namespace guard {
namespace {

using namespace python;

// This is set once. A forked child inherits the exit function too.
std::atomic<UncaughtHandler> uncaught_handler{nullptr};

// Returns null if the attribute is missing or None.
Owned attribute(Object object, const char* name) {
  if (object == nullptr) return nullptr;
  Owned value(call<"PyObject_GetAttrString">(object, name));
  clear_error();
  return value != Owned(none()) ? std::move(value) : nullptr;
}

std::string text_of(Object object, const char* name) {
  const Owned value = attribute(object, name);
  const Owned bytes(value ? call<"PyUnicode_EncodeFSDefault">(value.get()) : nullptr);
  clear_error();
  return bytes ? call<"PyBytes_AsString", const char*>(bytes.get()) : "";
}

Stack stack_of(Object traceback) {
  Stack stack;
  for (Owned kept; traceback != nullptr; traceback = kept.get()) {
    const Owned code = attribute(attribute(traceback, "tb_frame").get(), "f_code");
    if (const Owned line = attribute(traceback, "tb_lineno")) {
      Frame& frame = stack.python.emplace_back();
      frame.language = Frame::Language::python;
      frame.path = text_of(code.get(), "co_filename");
      frame.function = text_of(code.get(), "co_name");
      frame.position = std::max(call<"PyLong_AsLong", long>(line.get()), 0L);
    }
    kept = attribute(traceback, "tb_next");
  }
  std::ranges::reverse(stack.python);
  place_python_frames(stack.python);
  return stack;
}

// Python has left the exception in sys.last_value. So do pytest and the interactive prompt, for
// exceptions that ended nothing, but the traceback of those does not reach the outermost frame, or
// the prompt has set sys.ps1.
Object at_exit(Object /*self*/, Object /*arguments*/) {
  const Owned traceback = attribute(call<"PySys_GetObject">("last_value"), "__traceback__");
  const Owned outermost = attribute(traceback.get(), "tb_frame");
  if (outermost && !attribute(outermost.get(), "f_back") && !call<"PySys_GetObject">("ps1")) {
    uncaught_handler.load()(text_of(call<"PySys_GetObject">("last_type"), "__name__"),
                            stack_of(traceback.get()));
  }
  return none();
}

int register_exit_function(void* /*nothing*/) {
  static constexpr Function definition{"note_uncaught", at_exit};
  const Owned function(definition.make());
  const Owned module(function ? call<"PyImport_ImportModule">("atexit") : nullptr);
  if (module) Release()(call<"PyObject_CallMethod">(module.get(), "register", "O", function.get()));
  clear_error();
  return 0;
}

}  // namespace

void watch_for_uncaught(UncaughtHandler handler) {
  if (readable_interpreter() == nullptr || uncaught_handler.exchange(handler) != nullptr) return;
  run_later(register_exit_function);
}

}  // namespace guard
