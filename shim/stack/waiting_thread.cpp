#include "shim/stack/waiting_thread.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "policies/words.hpp"

namespace guard {
namespace {

// Other threads run, and may unmap what we are reading, so the kernel reads it. Zeros on failure.
template <typename T = PythonObject>
T peek(PythonObject object, int offset) {
  T value{};
  if (object == nullptr) return value;
  const iovec to{&value, sizeof value};
  const iovec from{const_cast<char*>(object + offset), sizeof value};
  process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  return value;
}

bool is_one_of(Words functions, const PythonLayout& at, PythonObject frame) {
  const PythonObject name = peek(untagged(peek<uintptr_t>(frame, at.frame_code)), at.code_name);
  const auto text = peek<std::array<char, 32>>(name, at.ascii_text);
  return matches_any_glob(functions, {text.data(), strnlen(text.data(), text.size())});
}

}  // namespace

std::optional<WaitingThread> find_thread_waiting_in(Words functions) {
  constexpr int most_threads = 256;
  const Interpreter* python = readable_interpreter();
  if (python == nullptr) return std::nullopt;
  const PythonLayout& at = *python->layout;

  std::optional<WaitingThread> found;
  PythonObject thread = python->first_thread(python->main_state());
  for (int seen = 0; thread != nullptr; thread = peek(thread, python_next_thread)) {
    if (++seen > most_threads) return std::nullopt;
    if (thread == python->this_thread()) continue;
    PythonObject frame = peek(thread, at.thread_frame);
    if (at.cframe_frame != absent) frame = peek(frame, at.cframe_frame);
    if (!is_one_of(functions, at, frame)) continue;
    if (found) return std::nullopt;
    found = {thread, frame};
  }
  return found;
}

}  // namespace guard
