#include "shim/startup/inventory.hpp"

#include <dlfcn.h>

#include <climits>
#include <cstdlib>

#include "policies/words.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/real/libraries.hpp"

namespace guard {
namespace {

constexpr std::string_view no_answer = "NVML cannot count the devices";

template <typename... Arguments>
NvmlResult ask(const Module& nvml, std::string_view name, Arguments... arguments) {
  const auto function = reinterpret_cast<NvmlResult (*)(Arguments...)>(nvml.find(name));
  return function != nullptr ? function(arguments...) : nvml_function_not_found;
}

// A forward-compatible or half-upgraded driver library may refuse to start.
bool is_of_another_release(std::string_view release) {
  const auto driver = real::loaded(Library::driver);
  std::array<char, PATH_MAX> path{};
  if (!driver || realpath(std::string(driver->path()).c_str(), path.data()) == nullptr)
    return false;
  const std::string_view name = base_name(path.data());
  return listed("libcuda.so.*.*", name) && !name.ends_with(release);
}

std::string_view fill(const Module& nvml, Inventory& found) {
  unsigned count = 0;
  std::array<char, nvml_longest_uuid> text{};
  if (ask(nvml, "nvmlDeviceGetCount_v2", &count) != nvml_success || count == 0 ||
      ask(nvml, "nvmlSystemGetCudaDriverVersion_v2", &found.cuda_version) != nvml_success) {
    return no_answer;
  }
  if (ask(nvml, "nvmlSystemGetDriverVersion", text.data(), nvml_longest_uuid) == nvml_success &&
      is_of_another_release(text.data())) {
    return "the driver's library is of another release than NVML";
  }
  for (unsigned index = 0; index < count; ++index) {
    NvmlCard card = nullptr;
    unsigned split_up = 0;
    unsigned pending = 0;
    if (ask(nvml, "nvmlDeviceGetHandleByIndex_v2", index, &card) != nvml_success ||
        ask(nvml, "nvmlDeviceGetUUID", card, text.data(), nvml_longest_uuid) != nvml_success) {
      return no_answer;
    }
    ask(nvml, "nvmlDeviceGetMigMode", card, &split_up, &pending);
    if (split_up != 0) return "only the driver can count devices under MIG";
    found.uuids.emplace_back(text.data());
  }
  return {};
}

Inventory take_inventory() {
  const Undisturbed undisturbed;
  Inventory found;
  found.doubt = no_answer;
  if (dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL) == nullptr) dlerror();
  const auto nvml = real::loaded(Library::nvml);
  if (!nvml || ask(*nvml, "nvmlInit_v2") != nvml_success) return found;
  found.doubt = fill(*nvml, found);
  ask(*nvml, "nvmlShutdown");
  return found;
}

}  // namespace

const Inventory& inventory() {
  static std::atomic<const Inventory*> known{nullptr};
  const Inventory* earlier = known.load();
  if (earlier != nullptr) return *earlier;
  const auto* fresh = new Inventory(take_inventory());
  if (known.compare_exchange_strong(earlier, fresh)) return *fresh;
  delete fresh;
  return *earlier;
}

}  // namespace guard
