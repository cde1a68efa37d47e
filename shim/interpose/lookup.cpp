#include "policies/words.hpp"
#include "shim/interpose/routes.hpp"
#include "shim/pjrt/hooks.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/libraries.hpp"

namespace guard {
namespace {

void* by_trampoline(std::string_view symbol, void* address, Guarded guarded) {
  void* trampoline = trampoline_for(symbol, address, guarded);
  if (trampoline == nullptr) warn_of_unguarded(symbol);
  return trampoline != nullptr ? trampoline : address;
}

// PyTorch asks about its device and context some twenty times in each operation, so a program that
// defers nothing calls those functions directly. GUARD_INIT still needs to see them, because in a
// forked child such a question is often the first call, and the last once it has failed.
bool can_skip_hook(Function function) {
  return is_only_for_deferral(function) && !needs_trampolines() && !settings().defers() &&
         settings().init == Level::allow;
}

// This is for a function of the driver's whose signature this build does not know.
void* replacement_for_unknown(std::string_view name, void* address) {
  if (looks_like_guarded_name(name)) return by_trampoline(name, address, Guarded::no);
  return needs_trampolines() ? by_trampoline(name, address, Guarded::yes) : address;
}

// Finds which version of `name` lies at an address. Only the driver knows which version it gives
// for a request.
template <typename Lookup>
std::optional<Function> identify(std::string_view name, const void* address, Lookup address_of) {
  std::optional<Function> found;
  for (auto index = static_cast<size_t>(first_function_from(name)); index < function_count;
       ++index) {
    const auto function = static_cast<Function>(index);
    const std::string_view symbol = name_of(function);
    if (!symbol.starts_with(name)) break;
    const bool is_a_version = symbol.size() == name.size() || symbol[name.size()] == '_';
    // A few functions have other names too: a request for cuGraphInstantiate may be answered with
    // cuGraphInstantiateWithFlags.
    if (address_of(function) == address && (is_a_version || !found)) found = function;
  }
  return found;
}

std::optional<Function> identify(const char* name, void* address, int version, cuuint64_t flags) {
  if (const auto function = identify(name, address, real::address_of)) return function;
  if (const auto module = module_at(address)) {
    const auto exported = [&](Function function) { return module->find(name_of(function)); };
    if (const auto function = identify(name, address, exported)) return function;
  }
  // The address is another interposer's, so ask the driver which version the request means.
  void* real = nullptr;
  GUARD_REAL(cuGetProcAddress, name, &real, version, flags);
  return real != nullptr ? identify(name, real, real::address_of) : std::nullopt;
}

}  // namespace

void* replacement_for(std::string_view symbol, void* address) {
  is_watching_unloads = true;
  if (settings().mode == Mode::off) return address;
  if (symbol == "GetPjrtApi") return pjrt::wrap_plugin(address);
  const auto function = function_named(symbol);
  const Library library = function ? library_of(*function) : Library::driver;
  real::bind(library);
  const bool is_real = function && address == real::address_of(*function);
  if (!is_real && (is_ours(address) || !is_code(address))) return address;
  if (function && can_skip_hook(*function)) return address;

  if (void* wrapper =
          function ? wrapper_for(*function, is_real ? Route::direct : Route::foreign) : nullptr) {
    if (is_real || set_foreign_target(*function, address)) return wrapper;
    return by_trampoline(symbol, address, Guarded::no);
  }
  if (!function) {
    // Any library may name a function or a variable `cuFoo`.
    const auto driver = real::loaded(Library::driver);
    return driver && driver->contains(address) ? replacement_for_unknown(symbol, address) : address;
  }
  return library == Library::driver && needs_trampolines()
             ? by_trampoline(symbol, address, Guarded::yes)
             : address;
}

bool looks_like_guarded_name(std::string_view symbol) {
  static constexpr Words families = {"cuInit*",          "cuGetProcAddress*",
                                     "cu*CtxCreate*",    "cuDevicePrimaryCtxRetain*",
                                     "cuMemAlloc*",      "cuMemCreate*",
                                     "cuMemPoolCreate*", "cu*Array*Create*",
                                     "cuMemcpy*",        "cu*Cpy*",
                                     "cuMemset*",        "cuLaunch*",
                                     "cuGraphLaunch*",   "cuGraphInstantiate*",
                                     "cu*Synchronize*"};
  return matches_any_glob(families, symbol) && !symbol.starts_with("cuLaunchHostFunc");
}

CUresult find_function(Call& call, const char* name, void** function, int version,
                       cuuint64_t flags) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS || name == nullptr || function == nullptr || *function == nullptr) {
    return result;
  }
  const auto known = identify(name, *function, version, flags);
  // Otherwise it is a version or a function that is newer than this build.
  *function = known ? replacement_for(name_of(*known), *function)
                    : replacement_for_unknown(name, *function);
  return result;
}

}  // namespace guard
