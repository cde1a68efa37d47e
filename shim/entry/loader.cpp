// dlsym and dlclose.
#include <dlfcn.h>

#include <algorithm>

#include "shim/entry/hand_out.hpp"
#include "shim/entry/linked.hpp"
#include "shim/entry/machine.hpp"
#include "shim/entry/start.hpp"
#include "shim/entry/wrappers.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/real/libraries.hpp"

// Sanitizers call dlsym while they start, when their own checks and libc's functions would crash.
#define GUARD_BARE [[gnu::no_sanitize("address", "thread", "undefined")]]

namespace guard {
namespace {

Dlsym known_next_dlsym = nullptr;

GUARD_BARE Dlsym next_dlsym() {
  Dlsym next = __atomic_load_n(&known_next_dlsym, __ATOMIC_RELAXED);
  if (next != nullptr) [[likely]] {
    return next;
  }
  // The versioned lookup passes over another interposer, so ask its answer once more.
  next = reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
  next = reinterpret_cast<Dlsym>(next(RTLD_NEXT, "dlsym"));
  __atomic_store_n(&known_next_dlsym, next, __ATOMIC_RELAXED);
  return next;
}

GUARD_BARE bool begins(const char* name, const char* prefix) {
  while (*prefix != '\0' && *name == *prefix) ++name, ++prefix;
  return *prefix == '\0';
}

// These two handles mean different things to different callers.
void* look_up_for(const void* caller, void* handle, const char* name) {
  if (handle == RTLD_DEFAULT || handle == RTLD_NEXT) {
    const auto module = module_at(caller);
    const auto code = module ? module->code() : std::span<const char>();
    const auto found = std::find(code.begin(), code.end(), return_instruction);
    if (found != code.end()) return guard_call_from(handle, name, next_dlsym(), &*found);
  }
  return next_dlsym()(handle, name);
}

void* find_hooked(void* handle, const char* name) {
  void* address = look_up_for(__builtin_return_address(0), handle, name);
  if (address == nullptr) return nullptr;
  const Undisturbed undisturbed;
  start();
  prepare_for_stacks();  // a lookup that succeeds leaves no dlerror() to spoil
  return hand_out(name, address);
}

}  // namespace
}  // namespace guard

GUARD_BARE guard::Dlsym guard_choose_dlsym(const char* name) {
  using guard::begins;
  const bool hooked =
      name != nullptr && ((begins(name, "cu") && name[2] >= 'A' && name[2] <= 'Z') ||
                          begins(name, "nvmlDeviceGet") || begins(name, "GetPjrtApi"));
  return hooked ? guard::find_hooked : guard::next_dlsym();
}

GUARD_EXPORT int dlclose(void* handle) noexcept {
  using namespace guard;
  const auto next = reinterpret_cast<decltype(&dlclose)>(next_definition("dlclose"));
  const uint64_t unloaded = load_counts().unloaded;
  const int result = next(handle);
  if (load_counts().unloaded != unloaded) {
    ++unload_epoch;
    forget_linked();
    real::drop_unloaded();
    drop_unloaded_targets();
  }
  return result;
}
