#include "shim/check/caller.hpp"

#include <algorithm>

#include "policies/memory.hpp"
#include "policies/ownership.hpp"
#include "policies/site.hpp"
#include "shim/check/scopes.hpp"
#include "shim/host/files.hpp"
#include "shim/host/memo.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/reserve.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/project.hpp"
#include "shim/report/strict.hpp"
#include "shim/report/text.hpp"
#include "shim/stack/waiting_thread.hpp"

namespace guard {
namespace {

std::optional<bool> has_probe_symbol(const Framework& framework) {
  return per_process<Memo<std::optional<bool>>>().get(
      reinterpret_cast<uintptr_t>(&framework),
      [&] { return has_symbol_with(framework.probe_modules, framework.probe_symbol); },
      [](std::optional<bool> found) { return found.has_value(); });
}

// A framework's explicit copies are told from its hidden ones by the names of its native frames.
bool lacks_frameworks_names(const Stack& stack) {
  return std::ranges::any_of(stack.native, [](const Frame& frame) {
    return frame.is_nameless && author_of(frame) == Author::framework;
  });
}

// Returns whether the stack goes back to the start of the thread or of the program.
bool is_whole(const Stack& stack) {
  if (stack.native.empty()) return false;
  const std::string& path = stack.native.back().path;
  return matches_any_glob({"libc.so*", "libc-*.so"}, base_name(path)) || path == program_path();
}

bool has_scope(const WaitingThread& waiting) {
  const Scope scope = scope_of(waiting.thread);
  return scope.sync || std::ranges::any_of(scope.levels, [](auto level) { return !!level; });
}

[[gnu::noinline]] StackFacts facts_about_new(Trace& trace) {
  if (const auto version = unreadable_python()) {
    warn("cannot read the frames of Python " + *version + ", so sites are native functions");
  }
  StackFacts facts = facts_about(trace.stack());
  if (!trace.has_native_frames() && heap_has_room()) {
    const std::string text =
        "cannot load libunwind, so calls on fibers and signal stacks have no native site; copy "
        "libguard-unwind.so to the folder of libguard.so";
    suppressions().empty() ? warn(text) : cannot_enforce(text);
    facts.origin.is_unclassified |= facts.origin.framework != nullptr;
  }
  return facts;
}

}  // namespace

StackFacts facts_about(const Stack& stack) {
  Origin origin = find_origin(stack);
  const auto has_names = origin.needs_probe_symbol ? has_probe_symbol(*origin.framework) : true;
  if (origin.framework != nullptr) {
    origin.is_unclassified |= has_names != true || lacks_frameworks_names(stack);
  }
  const auto is_caches = [](const Frame& frame) { return framework_cached_by(frame.path); };
  return {hash_sites(find_site(stack), find_user_site(stack)),
          origin,
          suppressions().match(stack),
          find_worker_framework(stack),
          find_wait_place(stack, origin),
          std::ranges::any_of(stack.native, is_caches),
          is_whole(stack),
          std::ranges::any_of(stack.native, retries_allocations),
          std::ranges::any_of(stack.native, asks_for_less),
          stack.is_incomplete || !has_names};
}

StackFacts facts_about(Trace& trace) {
  // After an unload, the same addresses may belong to another library.
  const uint64_t hash = mix(trace.hash(), unload_epoch.load(std::memory_order_relaxed));
  return per_process<Memo<StackFacts>>().get(
      hash, [&] { return facts_about_new(trace); },
      [](const StackFacts& facts) { return !facts.is_provisional; });
}

void Caller::identify() {
  facts = facts_about(trace);
  scope = current_scope();
  // A walk can stop short of the thread's start, as it does at generated code. An earlier walk on
  // this thread then decides whether the thread is a framework's worker.
  GUARD_THREAD_LOCAL static const Framework* worker_framework = nullptr;
  if (facts.worker_framework != nullptr || facts.is_whole)
    worker_framework = facts.worker_framework;
  if (worker_framework == nullptr) {
    if (facts.is_whole) watch::in_thread.enabled &= ~watch::inherited_scopes;
    return;
  }
  const auto waiting = find_threads_waiting_in(worker_framework->worker_awaited_in);
  if (waiting.size() == 1) {
    trace.borrow(waiting[0].frame);
    facts = facts_about(trace);
    scope = scope.inside(scope_of(waiting[0].thread));
  } else if (watch::any(watch::inherited_scopes) && std::ranges::any_of(waiting, has_scope)) {
    cannot_enforce("several threads wait for " + std::string(worker_framework->name) +
                   "'s worker at once, so its calls are judged by the environment, not by a scope");
  }
}

}  // namespace guard
