// dlsym, dlopen, dlmopen and dlclose.

#include <dlfcn.h>
#include <link.h>

#include "policies/words.hpp"
#include "shim/children/next.hpp"
#include "shim/host/libc.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/machine.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/real/libraries.hpp"
#include "shim/report/strict.hpp"

// Sanitizers call dlsym while they start, when their own checks and libc's functions would crash.
#define GUARD_BARE [[gnu::no_sanitize("address", "thread", "undefined")]]

namespace guard {
namespace {

Dlsym known_next_dlsym = nullptr;
GUARD_THREAD_LOCAL unsigned lookups_seen = 0;

GUARD_BARE Dlsym glibcs_dlsym() {
  return reinterpret_cast<Dlsym>(dlvsym(RTLD_NEXT, "dlsym", arch::oldest_glibc_version));
}

GUARD_BARE Dlsym next_dlsym() {
  Dlsym next = __atomic_load_n(&known_next_dlsym, __ATOMIC_RELAXED);
  if (next != nullptr) [[likely]] {
    return next;
  }
  // dlvsym skips another interposer's dlsym, so glibc's dlsym is then asked for the next one.
  next = reinterpret_cast<Dlsym>(is_glibc() ? glibcs_dlsym()(RTLD_NEXT, "dlsym")
                                            : next_definition("dlsym"));
  __atomic_store_n(&known_next_dlsym, next, __ATOMIC_RELAXED);
  return next;
}

GUARD_BARE bool begins(const char* name, const char* prefix) {
  while (*prefix != '\0' && *name == *prefix) ++name, ++prefix;
  return *prefix == '\0';
}

// Makes it seem that the caller's module makes the call. To the loader, code that is in no module
// is the program's.
template <typename First, typename Second>
void* call_as(const void* caller, void* (*function)(First, Second), First first, Second second) {
  auto module = module_at(caller);
  if (!module) module = find_module([](const Module&) { return true; });
  const auto landing =
      module ? arch::find_landing(module->code(), module->fini()) : arch::Landing{};
  if (landing.address == nullptr) return function(first, second);
  return guard_call_from((uintptr_t)first, (uintptr_t)second, reinterpret_cast<void*>(function),
                         landing);
}

Dlopen next_dlopen() { return GUARD_NEXT(dlopen); }

// An earlier preload's dlsym may go straight to glibc's. This wipes dlerror(), as dlopen will.
void warn_if_dlsym_bypasses_us() {
  const auto first = module_defining("dlsym");
  if (!first || first->is_ours()) return;
  const Undisturbed undisturbed;
  const unsigned before = lookups_seen;
  reinterpret_cast<Dlsym>(first->find("dlsym"))(RTLD_DEFAULT, "cuGuardProbe");
  dlerror();
  if (lookups_seen != before) return;
  cannot_enforce(std::string(first->path()) +
                 " answers dlsym without us, so most CUDA calls are not " +
                 "guarded; put libguard.so first in LD_PRELOAD");
}

void* open_deeply(const char* path, int flags) {
  std::vector<uintptr_t> loaded;
  find_module([&](const Module& module) { return loaded.push_back(module.base()), false; });
  void* handle = call_as(__builtin_return_address(0), next_dlopen(), path, flags);
  if (handle != nullptr) guard_deeply_bound(handle, loaded);
  return handle;
}

// Nsight Compute's preload answers for the driver with a handle to itself, which it takes to be the
// module that defines dlopen. Behind us, that is our library.
void* open_driver(const char* path, int flags) {
  void* handle = call_as(__builtin_return_address(0), next_dlopen(), path, flags);
  link_map* opened = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &opened) != 0) return handle;
  const auto next = module_at(reinterpret_cast<void*>(next_dlopen()));
  const bool is_mistaken = next && is_ours(opened->l_ld);
  return is_mistaken ? next_dlopen()(std::string(next->path()).c_str(), flags) : handle;
}

bool has_later_interposer() {
  const auto next = module_at(reinterpret_cast<void*>(next_dlopen()));
  return next && !matches_any_glob({"libc.so.*", "libdl.so.*"}, next->soname());
}

// On WSL2 the library that the program loads is a thin loader, which finds the real functions by
// dlsym. Its calls have been through our hooks already. And NVML asks the driver for its version,
// which does not make a monitor a CUDA program.
bool is_internal_lookup(const void* caller, std::string_view name) {
  const auto is_in = [caller](Library library) {
    const auto module = real::loaded(library);
    return module && module->contains(caller);
  };
  if (name.starts_with("nvml")) return is_in(Library::nvml);
  return is_in(Library::driver) || (!looks_like_guarded_name(name) && is_in(Library::nvml));
}

void* find_hooked(void* handle, const char* name) {
  ++lookups_seen;
  void* address = look_up_for(__builtin_return_address(0), handle, name);
  if (address == nullptr) return nullptr;
  const Undisturbed undisturbed;
  if (is_internal_lookup(__builtin_return_address(0), name)) return address;
  start();
  return replacement_for(name, address);
}

}  // namespace

void* look_up_for(const void* caller, void* handle, const char* name) {
  const bool depends_on_caller = handle == RTLD_DEFAULT || handle == RTLD_NEXT;
  return depends_on_caller ? call_as(caller, next_dlsym(), handle, name)
                           : next_dlsym()(handle, name);
}

void* look_up_past_exports(const Module& module, void* handle, const char* name) {
  void* address = call_as(module.code().data(), glibcs_dlsym(), handle, name);
  dlerror();
  return address;
}

}  // namespace guard

GUARD_BARE guard::Dlsym guard_choose_dlsym(void* /*handle*/, const char* name) {
  using guard::begins;
  const bool hooked =
      name != nullptr && ((begins(name, "cu") && name[2] >= 'A' && name[2] <= 'Z') ||
                          begins(name, "nvmlDeviceGet") || begins(name, "GetPjrtApi"));
  return hooked ? guard::find_hooked : guard::next_dlsym();
}

guard::Dlopen guard_choose_dlopen(const char* path, int flags) {
  using namespace guard;
  const bool is_driver = path != nullptr && base_name(path).starts_with("libcuda.so");
  if (is_driver && is_active() && has_a_policy()) warn_if_dlsym_bypasses_us();
  if (is_driver && !is_glibc() && (start(), has_a_policy())) {
    cannot_enforce("this program is not linked to glibc, so no policy applies to its CUDA calls");
  }
  if (is_driver && has_later_interposer()) return open_driver;
  const bool binds_deeply = path != nullptr && (flags & RTLD_DEEPBIND) != 0;
  return binds_deeply && is_active() ? open_deeply : next_dlopen();
}

void* guard_choose_dlmopen(long space, const char* path) {
  using namespace guard;
  if (space != LM_ID_BASE && path != nullptr && is_active() && has_a_policy()) {
    cannot_enforce(std::string(path) +
                   " is opened with dlmopen, so no policy applies to its CUDA calls");
  }
  return reinterpret_cast<void*>(GUARD_NEXT(dlmopen));
}

// The C++ runtime's unwinder calls this where glibc is too old to have _dl_find_object.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __real_dl_iterate_phdr(guard::ModuleVisitor visit, void* data);
extern "C" int __wrap_dl_iterate_phdr(guard::ModuleVisitor visit, void* data) {
  return guard::loader_may_be_locked() ? guard::list_modules(visit, data)
                                       : __real_dl_iterate_phdr(visit, data);
}
// NOLINTEND(bugprone-reserved-identifier)

GUARD_EXPORT int dlclose(void* handle) noexcept {
  using namespace guard;
  // A program that has nothing to do with CUDA gets no lock taken on its behalf.
  const bool was_watched = is_watching_unloads;
  const uint64_t unloaded = was_watched ? load_counts().unloaded : 0;
  const int result = close_library(GUARD_NEXT(dlclose), handle);
  if (was_watched ? load_counts().unloaded != unloaded : is_watching_unloads.load()) {
    ++unload_epoch;
    forget_linked();
    real::drop_unloaded();
    drop_unloaded_targets();
  }
  return result;
}
