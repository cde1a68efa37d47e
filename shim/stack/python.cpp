#include "shim/stack/python.hpp"

#include <atomic>
#include <bit>

#include "policies/frameworks/jax.hpp"
#include "shim/stack/packages.hpp"
#include "shim/stack/python_memory.hpp"

namespace guard {
namespace {

using Object = PythonObject;

constexpr int most_frames = 20000;
constexpr int optimised_flag = 0x02;  // A function's code has it, and a module's does not.

Object copy_of_instructions(OwnMemory& /*memory*/, Object array, int index) {
  // The copy lives as long as the code, but another thread may replace the array that lists it.
  const auto* place = reinterpret_cast<const Object*>(array);
  for (;;) {
    const Object copies = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    const auto* entries = reinterpret_cast<const Object*>(copies + python_first_copy);
    const Object copy = __atomic_load_n(entries + index, __ATOMIC_ACQUIRE);
    if (copies == __atomic_load_n(place, __ATOMIC_ACQUIRE)) return copy;
  }
}

Object copy_of_instructions(OtherThreadsMemory& memory, Object array, int index) {
  return memory.get(memory.get(array, 0) + sizeof(Object) * index, python_first_copy);
}

template <typename Memory>
Object instructions_of(Memory& memory, const PythonLayout& at, Object frame, Object code) {
  const int index =
      at.code_copies != absent ? memory.template get<int>(frame, at.frame_copy_index) : 0;
  return index == 0 ? code + at.code_instructions
                    : copy_of_instructions(memory, code + at.code_copies, index);
}

// Calls `visit(memory, layout, frame, code, byte offset)`, innermost first.
template <typename Memory, typename Visitor>
void walk(Memory memory, const PythonLayout& layout, Object frame, Visitor visit,
          int most = most_frames) {
  const PythonLayout at = layout;  // The compiler can keep the offsets of a copy in registers.
  for (int depth = 0; frame != nullptr && depth < most;
       frame = memory.get(frame, at.frame_previous), ++depth) {
    if (at.frame_owner != absent &&
        memory.template get<int8_t>(frame, at.frame_owner) >= first_interpreter_owner) {
      continue;
    }
    const Object code = untagged(memory.template get<uintptr_t>(frame, at.frame_code));
    const ptrdiff_t offset =
        at.code_instructions == absent
            ? memory.template get<int>(frame, at.frame_position) * ptrdiff_t{2}
            : memory.get(frame, at.frame_position) - instructions_of(memory, at, frame, code);
    visit(memory, at, frame, code, static_cast<int>(offset));
  }
}

Object innermost_frame(const Interpreter& python) {
  const PythonLayout& at = *python.layout;
  const Object thread = python.this_thread();
  const Object frame = thread != nullptr ? field(thread, at.thread_frame) : nullptr;
  return frame != nullptr && at.cframe_frame != absent ? field(frame, at.cframe_frame) : frame;
}

// Visits this thread's frames, and then those from `borrowed` outwards.
template <typename Visitor>
void walk(Object borrowed, Visitor visit) {
  const Interpreter* python = readable_interpreter();
  if (python == nullptr) return;
  walk(OwnMemory(), *python->layout, innermost_frame(*python), visit);
  if (borrowed != nullptr) walk(OtherThreadsMemory(), *python->layout, borrowed, visit);
}

struct Letters {
  std::string_view bytes;
  size_t width = 1;
};

template <typename Memory>
Letters letters_of(Memory& memory, const PythonLayout& at, Object string) {
  constexpr unsigned compact = 0x08;
  constexpr unsigned ascii = 0x10;
  const unsigned state =
      memory.template get<unsigned>(string, at.string_state) >> at.string_kind_bit;
  const size_t width = state & 7;
  if ((state & compact) == 0 || !std::has_single_bit(width)) return {"?"};
  const size_t size = memory.template get<size_t>(string, at.object_size) * width;
  return {memory.bytes(string + ((state & ascii) != 0 ? at.ascii_text : at.wide_text), size),
          width};
}

std::string_view file_of(auto& memory, const PythonLayout& at, Object code) {
  return letters_of(memory, at, memory.get(code, at.code_file)).bytes;
}

std::string_view name_of(auto& memory, const PythonLayout& at, Object code) {
  return letters_of(memory, at, memory.get(code, at.code_name)).bytes;
}

bool is_function(auto& memory, const PythonLayout& at, Object code) {
  return (memory.template get<int>(code, at.code_flags) & optimised_flag) != 0;
}

bool is_in_package(std::string_view file) {
  return file.starts_with('/') ? file.find("-packages/") != std::string_view::npos
                               : file == frameworks::jax_hooks_file;
}

template <typename Memory>
std::string_view line_table_of(Memory& memory, const PythonLayout& at, Object code) {
  const Object table = memory.get(code, at.code_line_table);
  return memory.bytes(table + at.bytes_data, memory.template get<size_t>(table, at.object_size));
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

// Decodes the line table, as CPython's InternalDocs/code_objects.md describes it. The result is
// negative for an instruction with no line. PyCode_Addr2Line will not do: some free-threaded
// releases of 3.14 lock in it, which only a thread that is attached to the interpreter may do.
int line_at(const PythonLayout& at, std::string_view table, int line, int byte_offset) {
  const auto* next = reinterpret_cast<const uint8_t*>(table.data());
  const uint8_t* const end = next + table.size();
  if (byte_offset < 0) return line;
  while (end - next > (at.minor_version == 10 ? 1 : 0)) {
    const uint8_t head = *next++;
    bool has_line = true;
    if (at.minor_version == 10) {
      const auto step = static_cast<int8_t>(*next++);
      has_line = step != INT8_MIN;
      line += has_line ? step : 0;
      byte_offset -= head;
    } else {
      const int form = (head >> 3) & 15;
      unsigned number = 0;  // six bits a byte, with the sign in the lowest
      for (int shift = 0; (form == 13 || form == 14) && next < end && shift < 32; shift += 6) {
        number |= (*next & 63U) << shift;
        if ((*next++ & 64) == 0) break;
      }
      const auto step = static_cast<int>(number >> 1);
      line += form == 11 || form == 12 ? form - 10 : (number & 1) != 0 ? -step : step;
      has_line = form != 15;
      byte_offset -= 2 * ((head & 7) + 1);
      while (next < end && *next < 128) ++next;
    }
    if (byte_offset < 0) return has_line ? line : -1;
  }
  return -1;
}

// The multiplications do not depend on each other, so the processor can overlap them.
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

// Each object of another thread's costs a system call to read, so its address stands alone.
uint64_t hash_addresses(OtherThreadsMemory& /*memory*/, const PythonLayout& /*at*/, Object code) {
  return mix(1, reinterpret_cast<uintptr_t>(code));
}

uint64_t hash_addresses(OwnMemory& /*memory*/, const PythonLayout& at, Object code) {
  const uint64_t first_line = field<uint32_t>(code, at.code_first_line);
  return mix(first_line << 48, reinterpret_cast<uintptr_t>(code)) +
         mix(2, field<uintptr_t>(code, at.code_file)) +
         mix(3, field<uintptr_t>(code, at.code_line_table));
}

// Holds the result of `hash_addresses` for functions of installed packages.
constinit std::array<std::atomic<uint64_t>, 2048> installed_functions{};

// An installed package's functions are hardly ever freed, so their addresses identify them. Other
// code is identified by its contents, because the next notebook cell soon reuses a freed address.
template <typename Memory>
uint64_t hash_code(Memory& memory, const PythonLayout& at, Object code) {
  const uint64_t addresses = hash_addresses(memory, at, code);
  auto& remembered = installed_functions[addresses % installed_functions.size()];
  if (remembered.load(std::memory_order_relaxed) == addresses) return addresses;

  const std::string_view file = file_of(memory, at, code);
  if (is_function(memory, at, code) && is_in_package(file)) {
    remembered.store(addresses, std::memory_order_relaxed);
    return addresses;
  }
  uint64_t hash =
      mix(mix(1, digest(file)), memory.template get<uint32_t>(code, at.code_first_line));
  if (std::is_same_v<Memory, OtherThreadsMemory> && is_function(memory, at, code)) {
    // This saves two system calls, and any function's code is seldom freed.
    return mix(hash, memory.template get<uintptr_t>(code, at.code_line_table));
  }
  hash = mix(hash, digest(name_of(memory, at, code)));
  return mix(hash, digest(line_table_of(memory, at, code)));
}

std::string_view innermost_text(int PythonLayout::*member) {
  std::string_view text;
  if (const Interpreter* python = readable_interpreter()) {
    const auto read = [&](auto& memory, const PythonLayout& at, Object, Object code, int) {
      if (text.empty()) text = letters_of(memory, at, memory.get(code, at.*member)).bytes;
    };
    // The interpreter may have a frame of its own inside the innermost one that runs Python code.
    walk(OwnMemory(), *python->layout, innermost_frame(*python), read, 2);
  }
  return text;
}

// This is what `study_python_frames` has found. It is small, because every traced tensor reads it.
struct alignas(64) {
  std::atomic<Object> module_call{nullptr};
  // Several addresses share a bit, so a set one only means that the code is worth a closer look.
  std::array<std::atomic<uint64_t>, 15> may_be_freed{};

  std::atomic<uint64_t>& word_of(Object code) {
    return may_be_freed[(reinterpret_cast<uintptr_t>(code) >> 10) % may_be_freed.size()];
  }
  static uint64_t bit_of(Object code) {
    return uint64_t{1} << (reinterpret_cast<uintptr_t>(code) >> 4) % 64;
  }
} constinit studied;

}  // namespace

PythonObject this_python_frame() {
  const Interpreter* python = readable_interpreter();
  return python != nullptr ? innermost_frame(*python) : nullptr;
}

std::string_view innermost_python_file() { return innermost_text(&PythonLayout::code_file); }

std::string_view innermost_python_function() {
  return has_met_python() ? innermost_text(&PythonLayout::code_name) : "";
}

uint64_t hash_python_frames(Object borrowed) {
  uint64_t hash = 0;
  // An interpreter that comes later brings new native stacks, and naming them finds it.
  if (!has_met_python()) return hash;
  walk(borrowed, [&](auto& memory, const PythonLayout& at, Object /*frame*/, Object code,
                     int offset) { hash = mix(hash, hash_code(memory, at, code) + offset); });
  return hash;
}

[[gnu::hot]] PythonPosition hash_python_position() {
  PythonPosition position;
  if (!has_met_python()) return position;
  const Object module_call = studied.module_call.load(std::memory_order_relaxed);
  walk(nullptr, [&](auto& memory, const PythonLayout& at, Object frame, Object code, int offset) {
    position.stack = position.stack * 5 + mix(offset, reinterpret_cast<uintptr_t>(code) << 16);
    if (code == module_call) {
      position.modules = mix(position.modules, field<uintptr_t>(frame, at.frame_locals) | 1);
    } else if ((studied.word_of(code) & studied.bit_of(code)) != 0) {
      // A function's addresses are not all reused together, but those of a notebook's cell may be.
      position.stack += hash_addresses(memory, at, code);
      if (!is_function(memory, at, code)) position.stack += digest(file_of(memory, at, code));
    }
  });
  return position;
}

void study_python_frames() {
  walk(nullptr, [](auto& memory, const PythonLayout& at, Object /*frame*/, Object code, int) {
    const std::string_view file = file_of(memory, at, code);
    if (!is_function(memory, at, code) || !is_in_package(file)) {
      studied.word_of(code) |= studied.bit_of(code);
    }
    if (name_of(memory, at, code) == "_wrapped_call_impl" &&
        file.ends_with("nn/modules/module.py")) {
      studied.module_call = code;
    }
  });
}

uint64_t hash_python_callables(Words functions) {
  uint64_t hash = 0;
  walk(nullptr,
       [&](auto& memory, const PythonLayout& at, Object frame, Object code, int /*offset*/) {
         const std::string_view name = name_of(memory, at, code);
         if (std::ranges::find(functions, name) == functions.end()) return;
         // Triton's launcher holds its `self` in a cell, which is a new object in each call.
         const std::string_view file = file_of(memory, at, code);
         if (file.find("/triton/backends/") == std::string_view::npos) {
           hash = mix(hash, field<uintptr_t>(frame, at.frame_locals) | 1);
         }
       });
  return hash;
}

std::vector<Frame> name_python_frames(Object borrowed) {
  std::vector<Frame> frames;
  walk(borrowed, [&](auto& memory, const PythonLayout& at, Object /*frame*/, Object code,
                     int offset) {
    const int first_line = memory.template get<int>(code, at.code_first_line);
    const int line = line_at(at, line_table_of(memory, at, code), first_line, offset);
    if (line < 0) return;
    std::string path = to_utf8(letters_of(memory, at, memory.get(code, at.code_file)));
    frames.push_back({Frame::Language::python,
                      std::move(path),
                      {},
                      to_utf8(letters_of(memory, at, memory.get(code, at.code_name))),
                      static_cast<uint64_t>(line),
                      (memory.template get<int>(code, at.code_flags) & python_nested_flag) != 0,
                      offset});
    if (at.code_qualname == absent) return;
    frames.back().qualname = to_utf8(letters_of(memory, at, memory.get(code, at.code_qualname)));
  });
  place_python_frames(frames);
  return frames;
}

void place_python_frames(std::vector<Frame>& frames) {
  for (Frame& frame : frames) {
    frame.package_path = package_path_of(frame.path);
    frame.is_launcher = is_launcher(frame.path);
    frame.is_recorded = is_recorded_by_installer(frame.path, frame.package_path);
    frame.is_command =
        frame.path == "<string>" && is_in_command(frame.function, &frame == &frames.back());
  }
}

}  // namespace guard
