#include "shim/activity/storms.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "policies/storms.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"

namespace guard {
namespace {

GUARD_THREAD_LOCAL Sampler sampler;
GUARD_THREAD_LOCAL ThreadCalls thread_calls;

// A new thread may have the addresses of one that has ended, so each gets a number.
uint64_t thread_number() {
  static std::atomic<uint64_t> threads{0};
  GUARD_THREAD_LOCAL static uint64_t number = 0;
  return number != 0 ? number : number = ++threads;
}

Sample add_sample(uint64_t key, const Sample& sample) {
  constexpr size_t most = 8192;
  const Locked<std::unordered_map<uint64_t, StormCounter>> counters;
  // A full table forgets its shortest runs.
  for (uint64_t shortest = 2; counters->size() >= (shortest == 2 ? most : most / 2);
       shortest *= 2) {
    std::erase_if(*counters, [&](const auto& entry) { return entry.second.calls() < shortest; });
  }
  StormCounter& counter = (*counters)[mix(key, thread_number())];
  return counter.add(sample, thread_calls, settings().storm_threshold);
}

// A framework's worker thread, such as autograd's, runs numbered jobs. `current_job` asks the
// framework which one is running, and `counted_job` is the last one that we counted.
using JobNumber = int (*)();
GUARD_THREAD_LOCAL JobNumber current_job = nullptr;
GUARD_THREAD_LOCAL int counted_job = -1;
GUARD_THREAD_LOCAL uint64_t calls_at_counted_job = 0;
GUARD_THREAD_LOCAL bool has_looked_for_jobs = false;

void look_for_jobs(Trace& trace) {
  has_looked_for_jobs = true;
  const Framework* framework = facts_about(trace).worker_framework;
  if (framework == nullptr || framework->worker_job_symbol.empty()) return;
  current_job = first_definition<JobNumber>(framework->worker_job_symbol);
}

// All the layers of a backward pass have the same stack, so a deep model would look like a loop. A
// pass therefore counts as one call, as each layer of the forward pass does.
[[gnu::noinline]] Sample count_jobs(int job, const StormCall& call) {
  const int64_t since_last = int64_t{job} - std::exchange(counted_job, job);
  if (since_last == 0) return {};
  // Jobs this long are far from a storm, and reading the waiting thread's stack takes system calls.
  constexpr int64_t long_job = 100;
  const uint64_t calls = thread_calls.all - std::exchange(calls_at_counted_job, thread_calls.all);
  if (sampler.period() > 1 && static_cast<int64_t>(calls) > long_job * since_last) return {};
  const uint64_t jobs = std::clamp<int64_t>(since_last, 1, sampler.gap());
  const uint64_t key = mix(Caller().facts.site_hash, reinterpret_cast<uintptr_t>(&counted_job));
  Sample news = add_sample(key, {jobs, call.bytes, 1});
  news.period = sampler.period();
  return news;
}

[[gnu::noinline]] Sample count_calls(const StormCall& call) {
  Trace trace;
  if (!has_looked_for_jobs && hash_python_frames(nullptr) == 0) look_for_jobs(trace);
  const uint64_t objects = hash_python_callables({"__call__", "forward", "_wrapped_call_impl"});
  const uint64_t key = mix(mix(trace.hash(), objects), reinterpret_cast<uintptr_t>(call.kernel));
  const Sample news = add_sample(key, {sampler.gap(), call.bytes, sampler.period()});
  if (news.calls == 0) return {};
  const StackFacts facts = facts_about(trace);
  // A worker whose jobs cannot be told apart is left out. So are the copies that XLA's threads make
  // for the program, because they were counted where it asked for them.
  const bool is_left_out = facts.worker_framework != nullptr ||
                           (call.work == Work::copy && facts.origin.is_asked_at_pjrt());
  return is_left_out && facts.origin.is_background ? Sample{} : news;
}

// Returns the calls that belong to a storm.
Sample count_for_storm(const StormCall& call) {
  const int job = current_job != nullptr && hash_python_frames(nullptr) == 0 ? current_job() : -1;
  const Sample news = job >= 0 ? count_jobs(job, call) : count_calls(call);
  return news.calls == 0 || driver::is_capturing(call.stream) ? Sample{} : news;
}

}  // namespace

void weigh_graph_against_storms() { thread_calls.all += calls_in_graph; }

void sample_for_storm(const StormCall& call) {
  const Undisturbed undisturbed;
  const Sample storm = call.is_tiny ? count_for_storm(call) : Sample{};
  thread_calls.all += sampler.gap();
  thread_calls.tiny += call.is_tiny ? sampler.gap() : 0;
  if (storm.calls > 0) {
    check({.kind = Kind::storm,
           .api = call.api,
           .device = driver::current_device().value_or(no_device),
           .bytes = storm.bytes,
           .work = call.work,
           .calls = storm.calls,
           .is_estimated = storm.period > 1});
  }
  // Under `fail` every call is sampled, so that a test's result rests on no estimate.
  const bool is_exact = settings().storm == WasteLevel::fail && settings().enforcing();
  watch::until_sample = is_exact ? 0 : static_cast<int>(sampler.next_gap());
}

}  // namespace guard
