#include "shim/stack/python_tasks.hpp"

#include <atomic>

#include "shim/stack/python_memory.hpp"

namespace guard {
namespace {

constexpr int word = sizeof(PythonObject);

std::atomic<PythonObject> task_variable{nullptr};
std::atomic<int> context_offset{absent};  // in PyThreadState

// A context's variables are in an immutable trie (CPython's Python/hamt.c). An array node has 32
// children. The others have pairs: a key and its value, or null and a child. Contexts are small, so
// this searches all of it.
template <typename Memory>
PythonObject value_in(Memory& memory, int head, PythonObject node, int& nodes_left) {
  constexpr std::string_view array_node = "hamt_array_node";
  if (node == nullptr || --nodes_left < 0) return nullptr;
  const PythonObject type_name = memory.get(memory.get(node, head - word), head + word);
  const bool is_array = memory.bytes(type_name, array_node.size()) == array_node;
  const int size = is_array ? 32 : std::clamp(memory.template get<int>(node, head), 0, 64);
  const int first = is_array ? head : head + 2 * word;
  for (int at = 0; at < size; ++at) {
    const PythonObject key = is_array ? nullptr : memory.get(node, first + word * at++);
    PythonObject value = memory.get(node, first + word * at);
    if (key == nullptr) value = value_in(memory, head, value, nodes_left);
    if (value != nullptr && (key == nullptr || key == task_variable)) return value;
  }
  return nullptr;
}

template <typename Memory>
std::vector<uint64_t> read_scopes(Memory memory, PythonObject thread) {
  const Interpreter* python = readable_interpreter();
  if (python == nullptr || thread == nullptr || context_offset == absent) return {};
  const PythonLayout& at = *python->layout;
  const int head = at.object_size;  // the first member after an object's header
  const PythonObject context = memory.get(thread, context_offset);
  if (context == nullptr) return {};
  int nodes_left = 512;
  const PythonObject root = memory.get(memory.get(context, head + word), head);
  const PythonObject value = value_in(memory, head, root, nodes_left);
  if (value == nullptr) return {};
  const std::string_view bytes =
      memory.bytes(value + at.bytes_data, memory.template get<size_t>(value, at.object_size));
  std::vector<uint64_t> numbers(bytes.size() / sizeof(uint64_t));
  for (size_t index = 0; index < numbers.size(); ++index) {
    numbers[index] = field<uint64_t>(&bytes[index * sizeof(uint64_t)], 0);
  }
  return numbers;
}

}  // namespace

bool learn_task_variable(PythonObject context, PythonObject variable) {
  constexpr int furthest = 320;
  const PythonObject thread = this_python_thread();
  OtherThreadsMemory memory;  // nothing is certain yet
  task_variable = variable;
  for (int offset = 0; thread != nullptr && offset < furthest; offset += word) {
    if (memory.get(thread, offset) != context) continue;
    context_offset = offset;
    if (!task_scopes_of(thread).empty()) return true;
  }
  context_offset = absent;
  return false;
}

std::vector<uint64_t> own_task_scopes() { return read_scopes(OwnMemory(), this_python_thread()); }

std::vector<uint64_t> task_scopes_of(PythonObject thread) {
  return read_scopes(OtherThreadsMemory(), thread);
}

}  // namespace guard
