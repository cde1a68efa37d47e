// The exports that stand in for three of a shared runtime's functions.
#include <dlfcn.h>

#include <algorithm>

#include "policies/words.hpp"
#include "shim/entry/loader.hpp"
#include "shim/entry/machine.hpp"
#include "shim/entry/start.hpp"
#include "shim/hooks/runtime/devices.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/state/configuration.hpp"

namespace guard {
namespace {

constexpr int symbol_not_found = 302;  // cudaErrorSharedObjectSymbolNotFound

bool is_of_version(const Module& module, int major) {
  const std::string_view name = module.soname();
  return major == 0 || !listed("libcudart*.so.*", name) ||
         name.find(".so." + std::to_string(major)) != std::string_view::npos;
}

// What the caller would have been linked to. A process may hold several runtimes.
[[gnu::noinline]] void* search(const char* name, int major, const void* caller) {
  const Undisturbed undisturbed;
  start();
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

// Remembers an answer for each place that calls. A torn entry fails its check, and is looked up
// anew.
class Targets {
 public:
  template <typename Argument>
  auto find(const char* name, int major, const void* caller) {
    const auto place = reinterpret_cast<uintptr_t>(caller);
    Entry& entry = entries_[(place * 0x9e3779b97f4a7c15) >> 58];
    const uintptr_t key = place + (uintptr_t{unload_epoch.load(std::memory_order_relaxed)} << 48);
    uintptr_t target = entry.target.load(std::memory_order_acquire);
    if (target == 0 || entry.check.load(std::memory_order_relaxed) != (key ^ target)) {
      target = reinterpret_cast<uintptr_t>(search(name, major, caller));
      entry.check = key ^ target;
      entry.target = target;
    }
    return reinterpret_cast<int (*)(Argument)>(target);
  }

 private:
  struct Entry {
    std::atomic<uintptr_t> target;
    std::atomic<uintptr_t> check;
  };
  std::array<Entry, 64> entries_{};
};

constinit Targets counters;

template <auto answer, typename Argument>
int call(Targets& targets, const char* name, int major, const void* caller, Argument argument) {
  const auto real = targets.find<Argument>(name, major, caller);
  if (real == nullptr) return symbol_not_found;
  const bool defers = settings().init == Level::defer || settings().context == Level::defer;
  if (defers && settings().enforcing()) {
    const Undisturbed undisturbed;
    if (answer({major, counters.find<int*>("cudaGetDeviceCount", major, caller)}, argument))
      return 0;
  }
  return real(argument);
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
