#include "shim/pjrt/executions.hpp"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "policies/frameworks/jax.hpp"
#include "shim/activity/waits.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/scopes.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/per_process.hpp"
#include "shim/pjrt/exhaustion.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/pjrt/refusals.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/strict.hpp"

namespace guard::pjrt {
namespace {

constexpr std::string_view api = "jax.jit";

// A compiled function that is running. With one device, XLA runs it on the caller's thread. With
// several, XLA runs it on a thread for each device while the caller waits.
struct Execution {
  Scope scope = current_scope();
  PythonObject frame = nullptr;  // the caller's, for those threads
  bool has_waited = false;
  bool is_refused = false;
};
GUARD_THREAD_LOCAL Execution* on_this_thread = nullptr;

// The oldest comes first, which is the order in which they run.
using OnSeveralDevices = Locked<std::vector<Execution*>>;

struct Outputs {
  std::mutex mutex;
  std::unordered_map<LoadedExecutable, size_t> counts;
  std::atomic<Buffer> newest{nullptr};  // changes only under the lock
};

size_t count_outputs(Outputs& outputs, LoadedExecutable loaded) {
  const auto [entry, is_new] = outputs.counts.try_emplace(loaded);
  if (is_new) {
    const Executable executable = ask<Executable>(Slot::executable_of, loaded).value_or(nullptr);
    entry->second = ask<size_t>(Slot::output_count, executable).value_or(0);
    destroy(Slot::destroy_executable, executable);
  }
  return entry->second;
}

Error run(Execution& execution, Execute* arguments) {
  if (arguments->device_count == 1) {
    Execution* outer = std::exchange(on_this_thread, &execution);  // a callback may call JAX
    const Error error = call(Slot::execute, arguments);
    on_this_thread = outer;
    return error;
  }
  execution.frame = this_python_frame();
  OnSeveralDevices()->push_back(&execution);
  const Error error = call(Slot::execute, arguments);
  std::erase(*OnSeveralDevices(), &execution);
  return error;
}

// XLA's caller ignores the results of a call that fails, so we must free them when we refuse it.
void destroy_results(const Execute& arguments, size_t output_count) {
  for (size_t device = 0; device < arguments.device_count; ++device) {
    for (size_t at = 0; at < output_count; ++at) {
      destroy(Slot::destroy_buffer, arguments.outputs[device][at]);
    }
    if (arguments.completions != nullptr) {
      destroy(Slot::destroy_event, arguments.completions[device]);
    }
  }
}

void report(Execution& execution, Caller& caller, Operation wait, int64_t began_ns,
            CUstream stream) {
  if (execution.is_refused) return;
  wait.api = api;
  wait.device = driver::current_device().value_or(no_device);
  wait.is_hidden = !caller.scope.is_explicit;
  wait.calls = std::exchange(execution.has_waited, true) ? 0 : 1;
  const StreamSet drained = stream_bit(reinterpret_cast<uintptr_t>(stream));
  execution.is_refused = report_wait(caller, wait, began_ns, drained) == Verdict::refused;
}

}  // namespace

void warn_if_unfit() {
  if (!has_unfit_jax || !watch::any(watch::downloads | watch::waits)) return;
  cannot_enforce(
      "the guard's hooks do not fit this version of JAX, so its downloads cannot be refused and "
      "its waits cannot be seen; upgrade cudaguard");
}

bool is_executing() {
  auto& outputs = per_process<Outputs>();
  // Asking XLA is slow, and the usual read is of the newest result.
  if (outputs.newest.load() == just_downloaded) return false;
  const std::lock_guard lock(outputs.mutex);
  const Event event = ask<Event>(Slot::ready_event, outputs.newest.load()).value_or(nullptr);
  const bool is_ready = ask<bool>(Slot::event_is_ready, event).value_or(true);
  destroy(Slot::destroy_event, event);
  return !is_ready;
}

bool take_over_wait(Operation wait, int64_t began_ns, CUstream stream) {
  Caller caller;
  if (caller.facts.origin.framework != &frameworks::jax) return false;
  if (caller.facts.origin.special_wait_fix == nullptr) return true;
  if (on_this_thread != nullptr) {
    report(*on_this_thread, caller, wait, began_ns, stream);
  } else if (this_python_frame() == nullptr) {
    const OnSeveralDevices executions;  // The lock keeps the borrowed frames still.
    if (executions->empty()) return true;
    caller.trace.borrow(executions->front()->frame);
    caller.facts = facts_about(caller.trace);
    caller.scope = executions->front()->scope;
    report(*executions->front(), caller, wait, began_ns, stream);
  }
  return true;
}

Error execute(Execute* arguments) {
  warn_if_unfit();
  const bool is_watched = watch::any(watch::waits) && arguments->head.size >= sizeof *arguments &&
                          arguments->device_count > 0;
  Execution execution;
  const Error error = is_watched ? run(execution, arguments) : call(Slot::execute, arguments);
  if (execution.has_waited) spend_wait(api);
  if (error != nullptr) {
    check_for_exhaustion(api, driver::current_device().value_or(no_device), error);
    return error;
  }
  if (!is_watched) return nullptr;

  auto& outputs = per_process<Outputs>();
  std::unique_lock lock(outputs.mutex);
  const size_t count = count_outputs(outputs, arguments->executable);
  const bool has_result = count > 0 && !execution.is_refused;
  outputs.newest.store(has_result ? arguments->outputs[0][0] : nullptr, std::memory_order_release);
  lock.unlock();
  if (!execution.is_refused) return nullptr;
  destroy_results(*arguments, count);
  return refusal("wait in " + std::string(api));
}

Error destroy_loaded_executable(On<LoadedExecutable>* arguments) {
  auto& outputs = per_process<Outputs>();
  std::unique_lock lock(outputs.mutex);
  outputs.counts.erase(arguments->subject);
  lock.unlock();
  return call(Slot::destroy_loaded_executable, arguments);
}

Error destroy_buffer(On<Buffer>* arguments) {
  auto& outputs = per_process<Outputs>();
  if (Buffer buffer = arguments->subject; outputs.newest.load() == buffer) {
    const std::lock_guard lock(outputs.mutex);
    outputs.newest.compare_exchange_strong(buffer, nullptr);
  }
  return call(Slot::destroy_buffer, arguments);
}

}  // namespace guard::pjrt
