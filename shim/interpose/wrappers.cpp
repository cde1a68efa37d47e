#include "shim/interpose/wrappers.hpp"

#include <tuple>

#include "shim/activity/budgets.hpp"
#include "shim/activity/launches.hpp"
#include "shim/activity/recording.hpp"
#include "shim/graphs/graphs.hpp"
#include "shim/interpose/proc_address.hpp"
#include "shim/interpose/screens.hpp"
#include "shim/lifecycle/first_call.hpp"
#include "shim/memory/allocation_hooks.hpp"
#include "shim/memory/arrays.hpp"
#include "shim/memory/nvml.hpp"
#include "shim/memory/pool_hooks.hpp"
#include "shim/memory/size_hooks.hpp"
#include "shim/memory/virtual_memory.hpp"
#include "shim/real/libraries.hpp"
#include "shim/startup/context_handles.hpp"
#include "shim/startup/context_stack.hpp"
#include "shim/startup/contexts.hpp"
#include "shim/startup/driver_start.hpp"
#include "shim/startup/init.hpp"
#include "shim/startup/primary_contexts.hpp"
#include "shim/transfers/copies.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace guard {
namespace {

constinit std::array<std::atomic<void*>, function_count> foreign_targets{};

std::atomic<void*>& foreign_target(Function function) {
  return foreign_targets[static_cast<size_t>(function)];
}

template <typename Result, typename... Wanted, typename... Arguments>
Result run_hook(Result (*hook)(Call&, Wanted...), Call& call, Arguments... arguments) {
  return [&]<size_t... at>(std::index_sequence<at...>) {
    return hook(call, std::get<at>(std::tuple(arguments...))...);
  }
  (std::index_sequence_for<Wanted...>());
}

template <Function function, typename Screen, auto hook, typename Pointer>
struct Wrapper;

template <Function function, typename Screen, auto hook, typename Result, typename... Arguments>
struct Wrapper<function, Screen, hook, Result (*)(Arguments...)> {
  using Pointer = Result (*)(Arguments...);

  // Both ways out are jumps, as the signatures are the same.
  [[gnu::flatten]] static Result direct(Arguments... arguments) {
    if (screens::passes<Screen>(arguments...)) [[likely]] {
      return reinterpret_cast<Pointer>(real::address_of(function))(arguments...);
    }
    return look_closer<Route::direct>(arguments...);
  }

  template <Route route>
  [[gnu::noinline]] static Result look_closer(Arguments... arguments) {
    void* target =
        route == Route::direct ? real::address_of(function) : foreign_target(function).load();
    Call call(function, route, __builtin_return_address(0), reinterpret_cast<Pointer>(target),
              arguments...);
    if (Screen::is_cuda && watch::any(watch::first_call | watch::driver_unready)) [[unlikely]] {
      note_call();
      if (const CUresult failure = make_driver_ready(call.name())) return Result(failure);
    }
    const Result result =
        watch::any(Screen::bits) ? run_hook(hook, call, arguments...) : static_cast<Result>(call());
    if (Screen::work == Work::none || result != 0 || !watch::any(watch::counting | watch::work)) {
      return result;
    }
    if (Screen::work == Work::allocation) spend(Measure::allocations, call.name());
    if (watch::any(watch::work)) note_work(Screen::work);
    return result;
  }

  static void* by(Route route) {
    return reinterpret_cast<void*>(route == Route::direct ? direct : look_closer<Route::foreign>);
  }
};

}  // namespace

void* wrapper_for(Function function, Route route) {
  using namespace hooks;
  switch (function) {
#define GUARD_HOOK(symbol, screen, hook) \
  case Function::of_##symbol:            \
    return Wrapper<Function::of_##symbol, screens::screen, hook, decltype(&::symbol)>::by(route);
#include "shim/interpose/entry_points.def"
    default: return nullptr;
  }
}

bool lead_to(Function function, void* target) {
  void* earlier = nullptr;
  return foreign_target(function).compare_exchange_strong(earlier, target) || earlier == target;
}

void drop_unloaded_targets() {
  for (auto& target : foreign_targets) {
    if (void* address = target.load(); address != nullptr && !module_at(address)) target = nullptr;
  }
}

}  // namespace guard
