#include "shim/stack/waiting_thread.hpp"

#include "policies/words.hpp"
#include "shim/stack/python_memory.hpp"

namespace guard {
namespace {

bool is_one_of(Words functions, OtherThreadsMemory& memory, const PythonLayout& at,
               PythonObject frame) {
  const PythonObject code = untagged(memory.get<uintptr_t>(frame, at.frame_code));
  const auto text = memory.get<std::array<char, 32>>(memory.get(code, at.code_name), at.ascii_text);
  return matches_any_glob(functions, {text.data(), strnlen(text.data(), text.size())});
}

}  // namespace

std::vector<WaitingThread> find_threads_waiting_in(Words functions) {
  constexpr int most_threads = 4096;
  const Interpreter* python = readable_interpreter();
  if (python == nullptr) return {};
  const PythonLayout& at = *python->layout;

  OtherThreadsMemory memory;
  std::vector<WaitingThread> found;
  PythonObject thread = python->first_thread(python->main_state());
  for (int seen = 0; thread != nullptr && seen < most_threads;
       thread = memory.get(thread, python_next_thread), ++seen) {
    if (thread == python->this_thread()) continue;
    PythonObject frame = memory.get(thread, at.thread_frame);
    if (at.cframe_frame != absent) frame = memory.get(frame, at.cframe_frame);
    if (is_one_of(functions, memory, at, frame)) found.push_back({thread, frame});
  }
  return found;
}

}  // namespace guard
