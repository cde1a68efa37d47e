#include "shim/stack/python.hpp"

#include <cstring>

#include "shim/host/modules.hpp"
#include "shim/stack/packages.hpp"
#include "shim/stack/python_layouts.hpp"

namespace guard {
namespace {

using Object = const char*;

constexpr int most_frames = 20000;

template <typename T = Object>
T field(Object object, int offset) {
  T value;
  std::memcpy(&value, object + offset, sizeof value);
  return value;
}

struct Interpreter {
  const PythonLayout* layout = nullptr;
  std::string version;
  unsigned epoch = 0;
  int (*is_initialized)() = nullptr;
  Object (*this_thread)() = nullptr;
  int (*line_at)(Object code, int byte_offset) = nullptr;
};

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
  const bool usable = !free_threaded &&
                      look_up(module, "Py_IsInitialized", python.is_initialized) &&
                      look_up(module, "PyGILState_GetThisThreadState", python.this_thread) &&
                      look_up(module, "PyCode_Addr2Line", python.line_at);
  for (const PythonLayout& layout : python_layouts) {
    const std::string prefix = "3." + std::to_string(layout.minor_version) + ".";
    const bool traces = layout.minor_version < 13 && module.find("_Py_ForgetReference") != nullptr;
    if (usable && !traces && text.starts_with(prefix)) python.layout = &layout;
  }
  return true;
}

// A program may load its interpreter late, so a search is repeated once there are new modules.
const Interpreter* find_interpreter() {
  static std::atomic<Interpreter*> known{nullptr};
  static std::atomic<uint64_t> modules_searched{0};

  Interpreter* python = known.load(std::memory_order_acquire);
  if (python != nullptr && __atomic_load_n(&python->epoch, __ATOMIC_RELAXED) == unload_epoch) {
    return python;
  }
  const uint64_t loaded = load_counts().loaded;
  if (python == nullptr && modules_searched.load() == loaded) return nullptr;

  Interpreter found{.layout = nullptr, .version = {}, .epoch = unload_epoch};
  if (!find_module([&](const Module& module) { return describe(module, found); })) {
    modules_searched.store(loaded);
    known.store(nullptr);
    return nullptr;
  }
  if (python != nullptr && python->this_thread == found.this_thread) {
    __atomic_store_n(&python->epoch, found.epoch, __ATOMIC_RELAXED);
    return python;
  }
  auto* fresh = new Interpreter(found);
  if (known.compare_exchange_strong(python, fresh)) return fresh;
  delete fresh;
  return python;
}

// Calls `visit(interpreter, code, byte offset)`, innermost first.
template <typename Visitor>
void walk(Visitor visit) {
  const Interpreter* python = find_interpreter();
  if (python == nullptr || python->layout == nullptr || python->is_initialized() == 0) return;
  const PythonLayout& at = *python->layout;
  const Object thread = python->this_thread();
  Object frame = thread != nullptr ? field(thread, at.thread_frame) : nullptr;
  if (frame != nullptr && at.cframe_frame != absent) frame = field(frame, at.cframe_frame);

  for (int depth = 0; frame != nullptr && depth < most_frames;
       frame = field(frame, at.frame_previous), ++depth) {
    if (at.frame_owner != absent && field<char>(frame, at.frame_owner) >= first_interpreter_owner) {
      continue;
    }
    // From 3.14 the lowest bit is a tag.
    const auto code = reinterpret_cast<Object>(field<uintptr_t>(frame, at.frame_code) & ~1UL);
    const ptrdiff_t offset = at.code_instructions == absent
                                 ? field<int>(frame, at.frame_position) * ptrdiff_t{2}
                                 : field(frame, at.frame_position) - (code + at.code_instructions);
    visit(*python, code, static_cast<int>(offset));
  }
}

struct Letters {
  std::string_view bytes;
  size_t width = 1;
};

Letters letters_of(const PythonLayout& at, Object string) {
  constexpr unsigned compact = 0x20;
  constexpr unsigned ascii = 0x40;
  const auto state = field<uint8_t>(string, python_string_state);
  if ((state & compact) == 0) return {"?"};
  const size_t width = (state >> 2) & 7;
  const size_t size = field<size_t>(string, python_object_size) * width;
  return {{string + ((state & ascii) != 0 ? at.ascii_text : at.wide_text), size}, width};
}

std::string to_utf8(Letters letters) {
  std::string text;
  for (size_t at = 0; at < letters.bytes.size(); at += letters.width) {
    uint32_t point = 0;
    std::memcpy(&point, &letters.bytes[at], letters.width);
    // Python holds the bytes of a file name that is not UTF-8 as U+DC80 to U+DCFF.
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
      text += static_cast<char>(point);
      continue;
    }
    int following = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text += static_cast<char>((0xff80 >> following) | (point >> (6 * following)));
    while (following-- > 0) text += static_cast<char>(0x80 | ((point >> (6 * following)) & 0x3f));
  }
  return text;
}

// The products do not depend on each other, so they overlap.
uint64_t digest(std::string_view bytes) {
  uint64_t sum = bytes.size();
  if (bytes.size() < sizeof sum) {
    for (const char byte : bytes) sum = sum << 8 | static_cast<unsigned char>(byte);
    return sum;
  }
  for (size_t at = 0; at + sizeof sum < bytes.size(); at += sizeof sum) {
    sum += mix(at, field<uint64_t>(&bytes[at], 0));
  }
  return sum + mix(1, field<uint64_t>(&bytes[bytes.size() - sizeof sum], 0));
}

}  // namespace

uint64_t hash_python_frames() {
  uint64_t hash = 0;
  // Addresses alone would not do: a freed code object's is soon reused for the next notebook cell.
  walk([&](const Interpreter& python, Object code, int offset) {
    const PythonLayout& at = *python.layout;
    const Object lines = field(code, at.code_line_table);
    uint64_t frame = digest(letters_of(at, field(code, at.code_file)).bytes);
    frame = mix(frame, digest(letters_of(at, field(code, at.code_name)).bytes));
    frame =
        mix(frame, uint64_t{field<uint32_t>(code, at.code_first_line)} << 32 | (uint32_t)offset);
    frame = mix(frame, field<uint64_t>(lines, python_object_size) << 48 ^ (uintptr_t)lines);
    hash = mix(hash, frame);
  });
  return hash;
}

std::vector<Frame> name_python_frames() {
  std::vector<Frame> frames;
  walk([&](const Interpreter& python, Object code, int offset) {
    const int line = python.line_at(code, offset);
    if (line < 0) return;
    const PythonLayout& at = *python.layout;
    std::string path = to_utf8(letters_of(at, field(code, at.code_file)));
    std::string package_path = package_path_of(path);
    frames.push_back({Frame::Language::python, std::move(path), std::move(package_path),
                      to_utf8(letters_of(at, field(code, at.code_name))),
                      static_cast<uint64_t>(line)});
  });
  return frames;
}

std::optional<std::string> unreadable_python() {
  const Interpreter* python = find_interpreter();
  if (python == nullptr || python->layout != nullptr) return std::nullopt;
  return python->version;
}

}  // namespace guard
