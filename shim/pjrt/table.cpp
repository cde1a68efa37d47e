#include <cstring>

#include "policies/words.hpp"
#include "shim/activity/waits.hpp"
#include "shim/host/modules.hpp"
#include "shim/pjrt/executions.hpp"
#include "shim/pjrt/hooks.hpp"
#include "shim/pjrt/jax_hooks.hpp"
#include "shim/pjrt/memory.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/pjrt/refusals.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/text.hpp"
#include "shim/transfers/transfers.hpp"

namespace guard::pjrt {
namespace {

using GetTable = const Table* (*)();

std::atomic<void*> real_getter{nullptr};

const Table* with_hooks(const Table* real) {
  if (real == nullptr) return nullptr;
  if (real->major_version != 0 || !has(*real, Slot::copy_to_memory)) {
    if (!settings().given.empty()) {
      warn("PJRT " + std::to_string(real->major_version) + "." +
           std::to_string(real->minor_version) + " is not known, so XLA's transfers have no site");
    }
    return real;
  }
  auto* functions = new void*[real->head.size / sizeof(void*) + 1];
  std::memcpy(functions, real, real->head.size);
  const auto hook = [functions](Slot slot, auto* function) {
    functions[static_cast<size_t>(slot)] = reinterpret_cast<void*>(function);
  };
  hook(Slot::create_client, create_client);
  hook(Slot::destroy_client, destroy_client);
  hook(Slot::execute, execute);
  hook(Slot::destroy_loaded_executable, destroy_loaded_executable);
  hook(Slot::destroy_buffer, destroy_buffer);
  hook(Slot::from_host, buffer_from_host);
  hook(Slot::to_host, buffer_to_host);
  hook(Slot::copy_to_device, copy_buffer_to_device);
  hook(Slot::copy_to_memory, copy_buffer_to_memory);
  hook(Slot::memory_statistics, read_memory_statistics);
  if (has(*real, Slot::clear_memory_statistics)) {
    hook(Slot::clear_memory_statistics, clear_memory_statistics);
  }
  hook(Slot::destroy_error, destroy_error);
  hook(Slot::error_message, get_error_message);
  hook(Slot::error_code, get_error_code);
  real_table = real;
  copy_filter = is_spent_at_pjrt;
  wait_filter = take_over_wait;
  return reinterpret_cast<const Table*>(functions);
}

const Table* get_hooked_table() {
  static const Table* const table = with_hooks(reinterpret_cast<GetTable>(real_getter.load())());
  jax::install_hooks();
  return table;
}

}  // namespace

void* wrap_plugin(void* get_table) {
  const auto module = module_at(get_table);
  if (!module || !matches_any_glob({"*cuda*", "*gpu*"}, base_name(module->path())))
    return get_table;
  void* earlier = nullptr;
  const bool is_ours =
      real_getter.compare_exchange_strong(earlier, get_table) || earlier == get_table;
  return is_ours ? reinterpret_cast<void*>(get_hooked_table) : get_table;
}

}  // namespace guard::pjrt
