#include "shim/check/scopes.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "shim/host/locked.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/stack/python_tasks.hpp"

namespace guard {
namespace {

constexpr uint64_t whole_thread = 0;

struct OpenScope {
  Scope scope;
  uint64_t task;  // the number of the task's scope that it is, or lies in
  unsigned watched;
  OpenScope* older;
};
GUARD_THREAD_LOCAL OpenScope* newest = nullptr;
GUARD_THREAD_LOCAL bool has_task_scopes = false;

// Publishes the innermost scope of each thread and task, so that worker threads can obey it.
struct PublishedScope {
  Scope scope;
  bool is_watched;
};
using PublishedScopes = std::map<std::pair<PythonObject, uint64_t>, PublishedScope>;

// Returns the watch bits of the directions in which a transfer under `scope` can be a finding.
unsigned watch_bits_for(const Scope& scope) {
  unsigned bits = 0;
  for (const Direction direction : directions) {
    const Operation largest{
        .kind = Kind::transfer, .api = {}, .bytes = UINT64_MAX, .direction = direction};
    if (screen(settings(), scope, largest) != Verdict::allow) bits |= watch::bit_for(direction);
  }
  return bits;
}

OpenScope* innermost_of(uint64_t task) {
  OpenScope* open = newest;
  while (open != nullptr && open->task != task) open = open->older;
  return open;
}

OpenScope* innermost() {
  if (!has_task_scopes) return newest;
  for (const uint64_t task : own_task_scopes()) {
    if (OpenScope* open = innermost_of(task)) return open;
  }
  return innermost_of(whole_thread);
}

void publish_to_workers(uint64_t task) {
  const PythonObject thread = this_python_thread();
  if (thread == nullptr) return;
  const Locked<PublishedScopes> entries;
  entries->erase({thread, task});
  if (const OpenScope* open = innermost_of(task)) {
    const bool watches_waits = open->scope.sync.value_or(SyncLevel::allow) != SyncLevel::allow;
    (*entries)[{thread, task}] = {open->scope, open->watched != 0 || watches_waits};
  }
  const auto is_watched = [](const auto& entry) { return entry.second.is_watched; };
  watch::set(watch::inherited_scopes, std::ranges::any_of(*entries, is_watched));
}

// The guard cannot see a task switch, so a thread watches for what any of its tasks' scopes needs.
void update_watch(uint64_t changed_task) {
  publish_to_workers(changed_task);
  const OpenScope* threads_own = innermost_of(whole_thread);
  unsigned watched = threads_own != nullptr ? threads_own->watched : watch_bits_for({});
  has_task_scopes = false;
  for (const OpenScope* open = newest; open != nullptr; open = open->older) {
    if (open->task == whole_thread) continue;
    has_task_scopes = true;
    watched |= open->watched;
  }
  watch::in_thread.set = (watch::in_thread.set & ~watch::transfers) | watched;
  watch::in_thread.enabled = (watch::in_thread.enabled & ~watch::transfers) | watched;
}

bool remove_scope(const OpenScope* closed) {
  if (closed == nullptr) return false;
  OpenScope** link = &newest;
  while (*link != closed) link = &(*link)->older;
  *link = closed->older;
  update_watch(closed->task);
  delete closed;
  return true;
}

}  // namespace

Scope current_scope() {
  const OpenScope* open = innermost();
  return open != nullptr ? open->scope : Scope{};
}

void push_scope(const Scope& scope) {
  const OpenScope* outer = innermost();
  const uint64_t task = outer != nullptr ? outer->task : whole_thread;
  newest = new OpenScope{scope, task, watch_bits_for(scope), newest};
  update_watch(task);
}

bool pop_scope() { return remove_scope(innermost()); }

void give_scope_to_task(uint64_t number) {
  if (newest == nullptr) return;
  publish_to_workers(std::exchange(newest->task, number));
  update_watch(number);
}

void pop_task_scope(uint64_t number) { remove_scope(innermost_of(number)); }

Scope scope_of(PythonObject thread) {
  std::vector<uint64_t> tasks = task_scopes_of(thread);
  tasks.push_back(whole_thread);
  const Locked<PublishedScopes> entries;
  for (const uint64_t task : tasks) {
    const auto found = entries->find({thread, task});
    if (found != entries->end()) return found->second.scope;
  }
  return {};
}

void watch_transfers() {
  watch::smallest_transfer = settings().transfer_min_size;
  watch::set(watch_bits_for({}), true);
}

}  // namespace guard
