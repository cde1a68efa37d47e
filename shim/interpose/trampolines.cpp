#include "shim/interpose/trampolines.hpp"

#include <string>

#include "shim/host/undisturbed.hpp"
#include "shim/lifecycle/first_call.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/text.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/driver_start.hpp"

namespace guard {
namespace {

struct Trampoline {
  std::string name;
  void* target;
  unsigned contexts;
  std::atomic<bool> owes_warning;
};

constinit std::array<std::atomic<Trampoline*>, GUARD_TRAMPOLINE_COUNT> trampolines{};

}  // namespace

bool has_a_policy() {
  return watch::any(watch::transfers | watch::memory | watch::waits) || settings().cpu_only ||
         settings().init != Level::allow || settings().context != Level::allow ||
         !settings().devices.is_all();
}

bool needs_trampolines() {
  return !configuration().reading.errors.empty() || (watch::in_process & watch::deferring) != 0 ||
         defers_start();
}

void* trampoline_for(std::string_view name, void* target, Guarded guarded) {
  const auto function = function_named(name);
  auto* fresh =
      new Trampoline{std::string(name), target, function ? context_parameters(*function) : 0,
                     guarded == Guarded::no};
  for (size_t index = 0; index < trampolines.size(); ++index) {
    Trampoline* taken = trampolines[index].load();
    if (taken == nullptr && trampolines[index].compare_exchange_strong(taken, fresh)) {
      return guard_trampolines[index];
    }
    if (taken->target == target) {
      delete fresh;
      return guard_trampolines[index];
    }
  }
  delete fresh;
  return nullptr;
}

Onward prepare_trampoline(size_t index, Registers& registers) {
  Trampoline& trampoline = *trampolines[index].load(std::memory_order_acquire);
  if (watch::any(watch::first_call) || (trampoline.owes_warning && has_a_policy())) {
    const Undisturbed undisturbed;
    note_call();
    if (has_a_policy() && trampoline.owes_warning.exchange(false))
      warn_of_unguarded(trampoline.name);
  }
  if (const CUresult failure = make_driver_ready(trampoline.name)) return {nullptr, failure};
  if (!watch::any(watch::deferring)) return {trampoline.target, CUDA_SUCCESS};
  const CUresult result = provide_contexts(trampoline.name, trampoline.contexts, registers);
  return {result == CUDA_SUCCESS ? trampoline.target : nullptr, result};
}

void warn_of_unguarded(std::string_view name) {
  if (has_a_policy()) {
    warn("this version cannot guard the program's calls of " + std::string(name) +
         ", so no policy applies to them");
  }
}

}  // namespace guard
