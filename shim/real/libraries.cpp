#include "shim/real/libraries.hpp"

#include "policies/words.hpp"

namespace guard::real {
namespace {

// Where the bound driver is loaded, or 0.
std::atomic<uintptr_t> bound_base{0};

bool is_driver(const Module& module) {
  return module.soname() == "libcuda.so.1" || base_name(module.path()) == "libcuda.so.1" ||
         base_name(module.path()) == "libcuda.so";
}

}  // namespace

constinit std::array<std::atomic<void*>, function_count> addresses{};

std::optional<Module> loaded_driver() { return find_module(is_driver); }

bool bind() {
  if (bound_base.load(std::memory_order_acquire) != 0) return true;
  const auto module = loaded_driver();
  if (!module) return false;
  // Threads that race here store the same values.
  for (size_t index = 0; index < function_count; ++index) {
    addresses[index].store(module->find(name_of(static_cast<Function>(index))));
  }
  bound_base.store(module->base(), std::memory_order_release);
  return true;
}

void drop_unloaded() {
  const uintptr_t base = bound_base.load();
  const auto module = loaded_driver();
  if (base == 0 || (module && module->base() == base)) return;
  bound_base.store(0);
  for (auto& address : addresses) address.store(nullptr);
}

}  // namespace guard::real
