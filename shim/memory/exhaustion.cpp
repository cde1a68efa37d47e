#include "shim/memory/exhaustion.hpp"

#include <pthread.h>

#include <map>

#include "policies/frameworks/jax.hpp"
#include "policies/memory.hpp"
#include "policies/ownership.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"

namespace guard {
namespace {

struct Failure {
  Operation operation;
  Stack stack;
  uint64_t python_frames;  // A retry comes from within the same call of Python's.
  int attempts;
};

using Failures = std::map<pthread_t, Failure>;

// Takes this thread's failure, or else any thread's if `any` is set.
std::optional<Failure> take_failure(bool any = false) {
  const Locked<Failures> by_thread;
  const auto found = any ? by_thread->begin() : by_thread->find(pthread_self());
  if (found == by_thread->end()) return std::nullopt;
  --failures_held_back;
  return std::move(by_thread->extract(found).mapped());
}

// XLA's pool asks for less and less until the driver agrees, which the program never notices. If
// the pool gives up, the PJRT hooks report its own error.
bool is_from_xlas_pool() {
  if (pool_reader == nullptr) return false;
  const Undisturbed undisturbed;
  return std::ranges::any_of(Trace().stack().native, [](const Frame& frame) {
    return frame.function.ends_with("BFCAllocator::Extend") &&
           framework_of(frame) == &frameworks::jax;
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
  const auto earlier = take_failure();
  const bool is_retry = earlier && earlier->python_frames == python_frames;
  if (earlier && !is_retry) check_at(earlier->stack, earlier->operation);

  Caller caller;
  const int attempts = is_retry ? earlier->attempts + 1 : 1;
  if (!caller.facts.retries_allocations || attempts == most_allocation_attempts) return false;
  Failure held{failure, caller.trace.stack(), python_frames, attempts};
  const Locked<Failures> by_thread;
  by_thread->emplace(pthread_self(), std::move(held));
  ++failures_held_back;
  return true;
}

void settle_held_failure(Retry outcome) {
  const Undisturbed undisturbed;
  if (outcome == Retry::given_up &&
      std::ranges::any_of(Trace().stack().native, makes_one_attempt)) {
    return;
  }
  const auto held = take_failure();
  if (!held) return;
  const bool is_over =
      outcome == Retry::granted && held->python_frames == hash_python_frames(nullptr);
  if (!is_over) check_at(held->stack, held->operation);
}

void report_held_failures() {
  if (failures_held_back == 0) return;
  while (const auto held = take_failure(true)) check_at(held->stack, held->operation);
}

}  // namespace guard
