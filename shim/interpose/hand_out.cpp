#include "shim/interpose/hand_out.hpp"

#include "policies/words.hpp"
#include "shim/interpose/trampolines.hpp"
#include "shim/interpose/wrappers.hpp"
#include "shim/pjrt/table.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/libraries.hpp"

namespace guard {
namespace {

bool is_ours(const void* address) {
  const auto module = module_at(address);
  return module && module->contains(&unload_epoch);
}

void* by_trampoline(std::string_view symbol, void* address, Guarded guarded) {
  void* trampoline = trampoline_for(symbol, address, guarded);
  if (trampoline == nullptr) warn_of_unguarded(symbol);
  return trampoline != nullptr ? trampoline : address;
}

}  // namespace

void* hand_out(std::string_view symbol, void* address) {
  if (settings().mode == Mode::off) return address;
  if (symbol == "GetPjrtApi") return hooks::wrap_plugin(address);
  const auto function = function_named(symbol);
  const Library library = function ? library_of(*function) : Library::driver;
  real::bind(library);
  const bool is_real = function && address == real::address_of(*function);
  if (!is_real && is_ours(address)) return address;

  if (void* wrapper =
          function ? wrapper_for(*function, is_real ? Route::direct : Route::foreign) : nullptr) {
    if (is_real || lead_to(*function, address)) return wrapper;
    return by_trampoline(symbol, address, Guarded::no);
  }
  if (!function) {
    // Any library may name a function or a variable `cuFoo`.
    const auto driver = real::loaded(Library::driver);
    return driver && driver->contains(address) ? hand_out_unknown(symbol, address) : address;
  }
  return library == Library::driver && needs_trampolines()
             ? by_trampoline(symbol, address, Guarded::yes)
             : address;
}

void* hand_out_unknown(std::string_view name, void* address) {
  if (sounds_guarded(name)) return by_trampoline(name, address, Guarded::no);
  return needs_trampolines() ? by_trampoline(name, address, Guarded::yes) : address;
}

bool sounds_guarded(std::string_view symbol) {
  return listed(
      "cuMemcpy* cuMemAlloc* cuMemCreate* cuArrayCreate* cuArray3DCreate* cuMipmappedArrayCreate* "
      "cuCtxCreate* cuGreenCtxCreate* cuDevicePrimaryCtxRetain* cuInit* cuGetProcAddress*",
      symbol);
}

}  // namespace guard
