// The exports that stand in for three of a shared runtime's functions.
#include <dlfcn.h>

#include <algorithm>

#include "policies/words.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/machine.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/process/configuration.hpp"
#include "shim/startup/hooks.hpp"

namespace guard {
namespace {

constexpr int symbol_not_found = 302;  // cudaErrorSharedObjectSymbolNotFound

bool is_of_version(const Module& module, int major) {
  const std::string_view name = module.soname();
  return major == 0 || !matches_any_glob({"libcudart*.so.*"}, name) ||
         name.find(".so." + std::to_string(major)) != std::string_view::npos;
}

// What the caller would have been linked to. A process may hold several runtimes.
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

// While nothing is deferred we have no part in these calls, so the module's later ones skip us.
void step_aside(const Module& module, std::string_view name, void* target) {
  static std::atomic<bool> is_busy{false};  // two threads must not unseal one page at once
  if (is_busy.exchange(true)) return;
  for (const Module::Slot& slot : module.slots()) {
    if (slot.name != name) continue;
    const auto bound_to = module_at(*slot.place);
    if (bound_to && bound_to->contains(&unload_epoch)) module.fill(slot, target);
  }
  is_busy = false;
}

// Remembers an answer for each module that calls.
class Targets {
 public:
  template <typename Argument>
  auto find(const char* name, int major, const void* caller) {
    const unsigned epoch = unload_epoch.load(std::memory_order_relaxed);
    const Answer* answer = known(caller, epoch);
    return reinterpret_cast<int (*)(Argument)>(
        answer != nullptr ? answer->target : learn(name, major, caller, epoch));
  }

  // Null unless the call can go straight through.
  void* shortcut(const void* caller) const {
    const Answer* answer = known(caller, unload_epoch.load(std::memory_order_relaxed));
    return answer != nullptr && !answer->defers ? answer->target : nullptr;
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

constinit Targets counters;

template <auto answer, typename Argument>
[[gnu::noinline]] int slow_path(Argument argument, int major, const void* caller, Targets& targets,
                                const char* name) {
  const auto real = targets.find<Argument>(name, major, caller);
  if (real == nullptr) return symbol_not_found;
  if (settings().defers() && watch::any(watch::always)) {
    const Undisturbed undisturbed;
    if (answer(
            {major, counters.find<int*>("cudaGetDeviceCount", major, caller), run_first_call_once},
            argument))
      return 0;
  }
  return real(argument);
}

// PyTorch asks for its device a dozen times in each operation, so both calls compile to jumps.
template <auto answer, typename Argument>
int call(Targets& targets, const char* name, int major, const void* caller, Argument argument) {
  if (void* real = targets.shortcut(caller))
    return reinterpret_cast<int (*)(Argument)>(real)(argument);
  return slow_path<answer>(argument, major, caller, targets, name);
}

}  // namespace
}  // namespace guard

using namespace guard;

int guard_cudaGetDeviceCount(int* count, int major) {
  return call<hooks::answer_device_count>(counters, "cudaGetDeviceCount", major,
                                          __builtin_return_address(0), count);
}

int guard_cudaGetDevice(int* device, int major) {
  static constinit Targets targets;
  return call<hooks::answer_get_device>(targets, "cudaGetDevice", major,
                                        __builtin_return_address(0), device);
}

int guard_cudaSetDevice(int device, int major) {
  static constinit Targets targets;
  return call<hooks::answer_set_device>(targets, "cudaSetDevice", major,
                                        __builtin_return_address(0), device);
}
