#include <algorithm>
#include <cerrno>
#include <tuple>

#include "shim/activity/budgets.hpp"
#include "shim/activity/launches.hpp"
#include "shim/activity/recording.hpp"
#include "shim/activity/waits.hpp"
#include "shim/graphs/graphs.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/stacks.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/interpose/screens.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/memory/allocations.hpp"
#include "shim/memory/exhaustion.hpp"
#include "shim/memory/holdings.hpp"
#include "shim/memory/sizes.hpp"
#include "shim/memory/stream_ordered.hpp"
#include "shim/memory/virtual_memory.hpp"
#include "shim/real/libraries.hpp"
#include "shim/report/shortage.hpp"
#include "shim/startup/hooks.hpp"
#include "shim/startup/init.hpp"
#include "shim/transfers/copies.hpp"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace guard {
namespace {

constinit std::array<std::atomic<void*>, function_count> foreign_targets{};

std::atomic<void*>& foreign_target(Function function) {
  return foreign_targets[static_cast<size_t>(function)];
}

// The hook for calls that only the wrapper has work for.
CUresult forward(Call& call) { return call(); }

// Between an argument and the 64-bit word that holds it.
template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_pointer_v<To> || std::is_pointer_v<From>) {
    return reinterpret_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

[[gnu::noinline]] CUresult provide_contexts(Function function, std::span<uint64_t> arguments) {
  const unsigned contexts = context_parameters(function);
  const std::string_view api = name_of(function);
  const bool needs_push = watch::any(watch::context_pending) && needs_current_context(api);
  if (!needs_push && contexts == 0) return CUDA_SUCCESS;
  return run_deferred({.api = api,
                       .current_context = needs_push,
                       .arguments = arguments,
                       .context_arguments = contexts});
}

// A hook may refuse its call or answer it, so contexts wait for the real call unless it needs one.
[[gnu::noinline]] CUresult prepare_for_hook(std::string_view api, bool hook_needs_context) {
  run_first_call_once();
  if (watch::any(watch::forked)) check_use_after_fork(api);
  Needs needs = needs_of(api);
  needs.current_context &= hook_needs_context;
  return run_deferred(needs);
}

template <typename Result, typename... Arguments>
class TypedCall final : public Call {
 public:
  using Pointer = Result (*)(Arguments...);

  TypedCall(Function function, const void* caller, void* target, Arguments... arguments)
      : Call(function, caller), target_(target), arguments_{convert<uint64_t>(arguments)...} {
    (note_handle(arguments), ...);
  }

  // The program sees errno as the real function left it, whatever the hook did.
  ~TypedCall() { errno_ = saved_errno_; }

  CUresult operator()() override {
    const bool is_plain = wait_ == Wait::none && !watch::any(watch::deferring);
    const CUresult result = is_plain ? invoke(Positions()) : invoke_deferred_or_timed();
    found_no_room_ = result == CUDA_ERROR_OUT_OF_MEMORY;
    return result;
  }

  [[nodiscard]] std::span<const uint64_t> arguments() const { return arguments_; }

  void substitute(const void* original, const void* changed) override {
    std::ranges::replace(arguments_, convert<uint64_t>(original), convert<uint64_t>(changed));
  }

 private:
  using Positions = std::index_sequence_for<Arguments...>;

  template <size_t... at>
  CUresult invoke(std::index_sequence<at...> /*positions*/) {
    const watch::Pause pause;
    errno_ = saved_errno_;
    const Result result = reinterpret_cast<Pointer>(target_)(convert<Arguments>(arguments_[at])...);
    saved_errno_ = errno_;
    return static_cast<CUresult>(result);
  }

  [[gnu::noinline]] CUresult invoke_deferred_or_timed() {
    if (watch::any(watch::deferring)) {
      if (const CUresult failure = provide_contexts(function_, arguments_)) return failure;
    }
    const int64_t began_ns = wait_ != Wait::none ? monotonic_ns() : 0;
    std::optional<WaitInProgress> waiting;
    if (wait_ == Wait::hidden) waiting.emplace(name());
    const CUresult result = invoke(Positions());
    waiting.reset();
    const bool has_waited = wait_ != Wait::none && result == CUDA_SUCCESS;
    return has_waited && !skips_for_lack_of_memory() ? check_wait(*this, wait_, began_ns) : result;
  }

  void note_handle(auto /*other*/) {}
  void note_handle(CUstream stream) { stream_ = stream; }
  void note_handle(CUevent event) { event_ = event; }

  int& errno_ = errno;
  int saved_errno_ = errno_;
  void* target_;
  std::array<uint64_t, sizeof...(Arguments)> arguments_;
};

template <typename Result, typename... Wanted, typename... Arguments>
Result run_hook(Result (*hook)(Call&, Wanted...), Call& call, Arguments... arguments) {
  return [&]<size_t... at>(std::index_sequence<at...>) {
    return hook(call, std::get<at>(std::tuple(arguments...))...);
  }
  (std::index_sequence_for<Wanted...>());
}

// Both routes and all versions of a function share this, which keeps the library small.
template <typename Screen, auto hook, typename Result, typename... Arguments>
[[gnu::noinline]] Result run_call(Function function, const void* caller, void* target,
                                  Arguments... arguments) {
  if (needs_spare_stack()) [[unlikely]] {
    Result result{};
    run_on_spare_stack([=, &result] {
      result = run_call<Screen, hook, Result>(function, caller, target, arguments...);
    });
    return result;
  }
  TypedCall<Result, Arguments...> call(function, caller, target, arguments...);
  constexpr unsigned unready = watch::first_call | watch::driver_unready |
                               (Screen::needs_context ? watch::context_pending : 0U);
  constexpr unsigned answerable =
      watch::driver_unready | watch::context_pending | (Screen::bits & watch::deferring);
  if (Screen::is_cuda && Screen::work == Work::none && watch::any(answerable)) [[unlikely]] {
    run_first_call_once();
    const auto answer = answer_while_deferred(function, call.arguments());
    if (answer) return static_cast<Result>(*answer);
  }
  if constexpr (Screen::changes_context) watch::knows_device = false;
  unsigned now = watch::now();
  if (Screen::is_cuda && (now & unready) != 0) [[unlikely]] {
    if (const CUresult failure = prepare_for_hook(call.name(), Screen::needs_context)) {
      return static_cast<Result>(failure);
    }
    now = watch::now();
  }
  const bool can_skip = Screen::work != Work::none && (now & Screen::bits & watch::deferring) == 0;
  if (can_skip && skips_for_lack_of_memory()) return static_cast<Result>(call());
  const Result result =
      (now & Screen::bits) != 0 ? run_hook(hook, call, arguments...) : static_cast<Result>(call());
  if (Screen::is_cuda && call.found_no_room()) [[unlikely]] {
    check_out_of_memory(call);
  }
  if (Screen::work == Work::none || result != 0 || !watch::any(watch::counting | watch::work)) {
    return result;
  }
  if (Screen::work == Work::allocation) spend(Measure::allocations, call.name());
  if (Screen::work == Work::allocation && (now & watch::logging) != 0) note_holders_if_peak(call);
  if (Screen::work != Work::allocation) hooks::note_use_of_memory();
  if (watch::any(watch::recording)) note_work(Screen::work);
  return result;
}

template <Function function, typename Screen, auto hook, typename Pointer>
struct Wrapper;

template <Function function, typename Screen, auto hook, typename Result, typename... Arguments>
struct Wrapper<function, Screen, hook, Result (*)(Arguments...)> {
  using Pointer = Result (*)(Arguments...);

  // The signatures are the same, so both calls compile to jumps and this needs no stack frame.
  [[gnu::flatten]] static Result direct(Arguments... arguments) {
    if (screens::allows<Screen>(arguments...)) [[likely]] {
      return reinterpret_cast<Pointer>(real::address_of(function))(arguments...);
    }
    return slow_path<Route::direct>(arguments...);
  }

  template <Route route>
  [[gnu::noinline]] static Result slow_path(Arguments... arguments) {
    void* target =
        route == Route::direct ? real::address_of(function) : foreign_target(function).load();
    return run_call<Screen, hook, Result>(function, __builtin_return_address(0), target,
                                          arguments...);
  }

  // `asked` is this function or its per-thread form.
  static void* by(Route route, Function asked) {
    using PerThread = Wrapper<per_thread_form(function), Screen, hook, Pointer>;
    if (asked != function) return PerThread::by(route, per_thread_form(function));
    return reinterpret_cast<void*>(route == Route::direct ? direct : slow_path<Route::foreign>);
  }
};

Function plain_form(Function function) {
  return function_named(plain_name(name_of(function))).value_or(function);
}

}  // namespace

void* wrapper_for(Function function, Route route) {
  using namespace hooks;
  switch (plain_form(function)) {
#define GUARD_HOOK(symbol, screen, hook)                                                   \
  case Function::of_##symbol:                                                              \
    return Wrapper<Function::of_##symbol, screens::screen, hook, decltype(&::symbol)>::by( \
        route, function);
#include "shim/interpose/entry_points.def"
    default: return nullptr;
  }
}

bool is_only_for_deferral(Function function) {
  const Function plain = plain_form(function);
#define GUARD_HOOK(symbol, screen, hook) \
  if (plain == Function::of_##symbol) return std::is_same_v<screens::screen, screens::Handles>;
#include "shim/interpose/entry_points.def"
  return false;
}

bool set_foreign_target(Function function, void* target) {
  void* earlier = nullptr;
  return foreign_target(function).compare_exchange_strong(earlier, target) || earlier == target;
}

void drop_unloaded_targets() {
  for (auto& target : foreign_targets) {
    if (void* address = target.load(); address != nullptr && !module_at(address)) target = nullptr;
  }
}

}  // namespace guard
