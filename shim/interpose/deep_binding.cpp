
#include <dlfcn.h>

#include <algorithm>
#include <unordered_set>

#include "policies/words.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/strict.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

constexpr Words provided_by = {"libc.so*", "libdl.so*", "libcuda.so*", "libnvidia-ml.so*"};

// Returns the library and all its dependencies, in the order in which the library searches them.
std::vector<Module> search_list(void* handle) {
  link_map* map = nullptr;
  const auto root =
      dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 ? module_at(map->l_ld) : std::nullopt;
  std::vector<Module> modules;
  if (root) modules.push_back(*root);
  for (size_t at = 0; at < modules.size(); ++at) {
    for (const std::string_view name : modules[at].needed()) {
      const auto is_it = [name](const Module& module) {
        return module.soname() == name || module.path() == name || base_name(module.path()) == name;
      };
      if (std::any_of(modules.begin(), modules.end(), is_it)) continue;
      if (const auto module = find_module(is_it)) modules.push_back(*module);
    }
  }
  return modules;
}

// Returns null unless we export the name, and it would have led to glibc's or NVIDIA's function.
void* replacement_for_import(std::string_view name, const std::vector<Module>& modules) {
  const bool is_loaders = matches_any_glob({"dlsym", "dlopen", "dlmopen", "dlclose"}, name);
  if (!is_loaders && !function_named(name) && !looks_like_guarded_name(name)) return nullptr;
  for (const Module& module : modules) {
    void* address = module.find(name);
    if (address == nullptr) continue;
    if (!matches_any_glob(provided_by, module.soname())) return nullptr;
    const auto self = module_at(&unload_epoch);
    return is_loaders && self ? self->find(name) : replacement_for(name, address);
  }
  return nullptr;
}

// Says whether one of the module's constructors has looked up a hooked function and kept its
// address.
[[gnu::no_sanitize("address", "thread")]] bool keeps_real_function(const Module& module) {
  constexpr size_t max_words = 1 << 20;
  std::unordered_set<void*> hooked;
  for (size_t index = 0; index < function_count; ++index) {
    const auto function = static_cast<Function>(index);
    if (wrapper_for(function, Route::direct) != nullptr) hooked.insert(real::address_of(function));
  }
  for (void* word : module.data().first(std::min(module.data().size(), max_words))) {
    if (word != nullptr && hooked.contains(word)) return true;
  }
  return false;
}

}  // namespace

void guard_deeply_bound(void* handle, std::span<const uintptr_t> loaded_before) {
  const Undisturbed undisturbed;
  const std::vector<Module> modules = search_list(handle);
  const bool is_watched = has_a_policy() && real::bind(Library::driver);
  bool escaped = false;
  bool is_new = false;
  for (const Module& module : modules) {
    if (std::count(loaded_before.begin(), loaded_before.end(), module.base()) > 0) continue;
    if (matches_any_glob(provided_by, module.soname())) continue;
    is_new = true;
    module.for_each_reference({"dl", "cu", "nvml"}, [&](const Module::Reference& reference) {
      if (void* ours = replacement_for_import(reference.name, modules)) {
        escaped |= !module.fill(reference.slot, ours);
      }
    });
    escaped = escaped || (is_watched && keeps_real_function(module));
  }
  if (!is_watched || !is_new) return;
  if (escaped || (!driver_is_initialised() && driver::device_count())) {
    cannot_enforce(
        std::string(modules[0].path()) + " is opened with RTLD_DEEPBIND and reached the driver " +
        "while it loaded, so no policy applies to those calls, nor to functions that it kept");
  }
}

}  // namespace guard
