#include "shim/memory/exhaustion.hpp"

#include <pthread.h>

#include <map>

#include "policies/frameworks/jax.hpp"
#include "policies/memory.hpp"
#include "policies/ownership.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/python_code.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/reporter.hpp"

namespace guard {
namespace {

struct Failure {
  Operation operation;
  Stack stack;
  uint64_t python_frames;  // A retry comes from within the same call of Python's.
  int attempts;
  bool shrinks;
  int64_t time_ns = monotonic_ns();

  [[nodiscard]] bool is_retried_by(uint64_t frames, uint64_t bytes) const {
    return frames == python_frames && (!shrinks || is_nine_tenths_of(operation.bytes, bytes));
  }
};

using Failures = std::map<pthread_t, Failure>;

std::optional<Failure> take_first(auto is_wanted) {
  const Locked<Failures> by_thread;
  const auto found = std::ranges::find_if(*by_thread, is_wanted);
  if (found == by_thread->end()) return std::nullopt;
  --failures_held_back;
  return std::move(by_thread->extract(found).mapped());
}

std::optional<Failure> take_own_failure() {
  return take_first([](const auto& held) { return held.first == pthread_self(); });
}

// Python's main thread calls this once it runs bytecode again, so any pool that it called has
// ended.
int report_back_in_python(void* /*nothing*/) {
  const auto held = take_first(
      [](const auto& held) { return held.first == pthread_self() && held.second.shrinks; });
  if (held) check_at(held->stack, held->operation);
  return 0;
}

// If XLA's pool gives up, the PJRT hooks report its own error.
bool is_from_xlas_pool() {
  if (pool_reader == nullptr) return false;
  const Undisturbed undisturbed;
  return std::ranges::any_of(Trace().stack().native, [](const Frame& frame) {
    return asks_for_less(frame) && framework_of(frame) == &frameworks::jax;
  });
}

}  // namespace

void check_out_of_memory(const Call& call) {
  has_run_out = true;
  if (!settings().reports_holders() || !watch::any(watch::always) || is_short_of_memory()) return;
  const auto [device, bytes] =
      call.request().value_or(Call::Request{driver::current_device().value_or(no_device), 0});
  const Operation failure{
      .kind = Kind::out_of_memory, .api = call.name(), .device = device, .bytes = bytes};
  if (!is_from_xlas_pool() && !hold_back(failure)) check(failure);
}

bool hold_back(const Operation& failure) {
  const Undisturbed undisturbed;
  const uint64_t python_frames = hash_python_frames(nullptr);
  const auto earlier = take_own_failure();
  const bool is_retry = earlier && earlier->is_retried_by(python_frames, failure.bytes);
  if (earlier && !is_retry) check_at(earlier->stack, earlier->operation);

  Caller caller;
  const int attempts = is_retry ? earlier->attempts + 1 : 1;
  const bool tries_again = caller.facts.retries_allocations && attempts < most_allocation_attempts;
  if (!tries_again && !caller.facts.asks_for_less) return false;
  Failure held{failure, caller.trace.stack(), python_frames, attempts, !tries_again};
  // A pool gives no sign that it has given up, and the program may be killed or call _exit.
  if (held.shrinks && !is_retry) {
    python::run_later(report_back_in_python);
    per_process<Reporter>().run_in_background(report_held_failures);
  }
  const Locked<Failures> by_thread;
  by_thread->emplace(pthread_self(), std::move(held));
  ++failures_held_back;
  return true;
}

void settle_held_failure(Retry outcome, uint64_t granted) {
  const Undisturbed undisturbed;
  if (outcome == Retry::given_up &&
      std::ranges::any_of(Trace().stack().native, makes_one_attempt)) {
    return;
  }
  const auto held = take_own_failure();
  if (!held) return;
  const bool is_over =
      outcome == Retry::granted && held->is_retried_by(hash_python_frames(nullptr), granted);
  if (!is_over) check_at(held->stack, held->operation);
}

void report_held_failures(bool is_ending) {
  if (failures_held_back == 0) return;
  // A pool asks again at once, but a cache may first wait for the device.
  constexpr int64_t longest_retry_ns = 2'000'000'000;
  const auto is_over = [&](const auto& held) {
    const Failure& failure = held.second;
    return is_ending || (failure.shrinks && monotonic_ns() - failure.time_ns > longest_retry_ns);
  };
  while (const auto held = take_first(is_over)) check_at(held->stack, held->operation);
}

}  // namespace guard
