// The exports that stand in for some of a shared runtime's functions.
#include <dlfcn.h>

#include <algorithm>
#include <tuple>

#include "policies/words.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/process/configuration.hpp"
#include "shim/startup/hooks.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

constexpr int symbol_not_found = 302;  // cudaErrorSharedObjectSymbolNotFound

bool is_of_version(const Module& module, int major) {
  const std::string_view name = module.soname();
  return major == 0 || !matches_any_glob({"libcudart*.so.*"}, name) ||
         name.find(".so." + std::to_string(major)) != std::string_view::npos;
}

// Returns the function to which the caller would have been linked. A process may hold several
// runtimes.
void* search(const char* name, int major, const void* caller) {
  start();
  is_watching_unloads = true;
  std::vector<void*> found;
  find_module([&](const Module& module) {
    void* address = module.find(name);
    if (address != nullptr && is_of_version(module, major)) found.push_back(address);
    return false;
  });
  if (found.size() < 2) return found.empty() ? nullptr : found[0];
  void* chosen = look_up_for(caller, RTLD_DEFAULT, name);
  if (chosen == nullptr) dlerror();
  return std::count(found.begin(), found.end(), chosen) > 0 ? chosen : found[0];
}

// These calls need no hook while nothing is deferred, so this binds the module directly to the
// runtime's function.
void step_aside(const Module& module, std::string_view name, void* target) {
  static std::atomic<bool> is_busy{false};  // two threads must not unseal one page at once
  if (is_busy.exchange(true)) return;
  module.for_each_reference({name}, [&](const Module::Reference& reference) {
    if (reference.name == name && is_ours(*reference.slot)) module.fill(reference.slot, target);
  });
  is_busy = false;
}

// Each of these functions takes at most five integers or pointers, which travel in registers.
using RuntimeFunction = int (*)(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
using Hook = bool (*)(const hooks::RuntimeCall&);

// Once the driver has started, only a choice of device and a wait can still be put off.
bool has_nothing_to_answer(Hook hook) {
  if (hook == hooks::answer_set_device || hook == hooks::answer_synchronise) return false;
  return driver_is_initialised() && !watch::any(watch::set_device_pending);
}

// Remembers the real function for each module that calls one of our exports.
class Targets {
 public:
  void* find(const char* name, int major, const void* caller) {
    const unsigned epoch = unload_epoch.load(std::memory_order_relaxed);
    const Answer* answer = known(caller, epoch);
    return answer != nullptr ? answer->target : learn(name, major, caller, epoch);
  }

  // Returns the real function if the call needs no hook, and null otherwise.
  void* shortcut(const void* caller, Hook hook) const {
    const Answer* answer = known(caller, unload_epoch.load(std::memory_order_relaxed));
    return answer != nullptr && (!answer->defers || has_nothing_to_answer(hook)) ? answer->target
                                                                                 : nullptr;
  }

 private:
  struct Answer {
    uintptr_t start;
    size_t size;
    unsigned epoch;
    bool defers;
    void* target;
    const Answer* older;

    bool covers(const void* caller) const {
      return reinterpret_cast<uintptr_t>(caller) - start < size;
    }
  };

  const Answer* known(const void* caller, unsigned epoch) const {
    const Answer* answer = newest_.load(std::memory_order_acquire);
    for (; answer != nullptr && answer->epoch == epoch; answer = answer->older) {
      if (answer->covers(caller)) return answer;
    }
    return nullptr;
  }

  [[gnu::noinline]] void* learn(const char* name, int major, const void* caller, unsigned epoch) {
    constexpr size_t page = 4096;
    const Undisturbed undisturbed;
    void* target = search(name, major, caller);
    if (target == nullptr) return nullptr;
    const auto module = module_at(caller);
    if (module && !settings().defers()) step_aside(*module, name, target);
    const auto code = module ? module->code() : std::span<const char>();
    auto* answer = new Answer{reinterpret_cast<uintptr_t>(code.data()),
                              code.size(),
                              epoch,
                              settings().defers(),
                              target,
                              newest_};
    // Generated code has no module.
    if (!answer->covers(caller)) {
      answer->start = reinterpret_cast<uintptr_t>(caller) & ~(page - 1);
      answer->size = page;
    }
    while (!newest_.compare_exchange_weak(answer->older, answer)) {
    }
    return target;
  }

  std::atomic<const Answer*> newest_{nullptr};
};

#define GUARD_RUNTIME(name, hook) constinit Targets targets_of_##name;
#include "shim/interpose/runtime_functions.def"

[[gnu::noinline]] int slow_path(std::array<uint64_t, 5> arguments, int major, const void* caller,
                                Targets& targets, const char* name, Hook hook) {
  void* real = targets.find(name, major, caller);
  if (real == nullptr) return symbol_not_found;
  if (settings().defers() && watch::any(watch::always)) {
    const Undisturbed undisturbed;
    const auto other = [&](Targets& others, const char* its_name) {
      return reinterpret_cast<int (*)(int*)>(others.find(its_name, major, caller));
    };
    if (hook({name, arguments, real, major,
              other(targets_of_cudaGetDeviceCount, "cudaGetDeviceCount"),
              other(targets_of_cudaGetDevice, "cudaGetDevice"),
              wrapper_for(Function::of_cuGetProcAddress_v2, Route::direct), run_first_call_once})) {
      return 0;
    }
  }
  return std::apply(reinterpret_cast<RuntimeFunction>(real), arguments);
}

}  // namespace

bool is_runtime_export(std::string_view name) {
#define GUARD_RUNTIME(exported, hook) \
  if (name == #exported) return true;
#include "shim/interpose/runtime_functions.def"
  return false;
}

// The assembly passes `major`, the version of the runtime that the caller was linked to, or 0.
// PyTorch asks for its device a dozen times in each operation, so the shortcut compiles to a jump.
#define GUARD_RUNTIME(name, hook)                                                                \
  extern "C" [[gnu::visibility("hidden")]] int guard_##name(uint64_t a, uint64_t b, uint64_t c,  \
                                                            uint64_t d, uint64_t e, int major) { \
    const void* caller = __builtin_return_address(0);                                            \
    if (void* real = targets_of_##name.shortcut(caller, hooks::hook)) {                          \
      return reinterpret_cast<RuntimeFunction>(real)(a, b, c, d, e);                             \
    }                                                                                            \
    return slow_path({a, b, c, d, e}, major, caller, targets_of_##name, #name, hooks::hook);     \
  }
#include "shim/interpose/runtime_functions.def"

}  // namespace guard
