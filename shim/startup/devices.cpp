#include <utility>

#include "shim/check/caller.hpp"
#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/strict.hpp"
#include "shim/report/supervisor.hpp"
#include "shim/report/text.hpp"
#include "shim/startup/hooks.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

constexpr const char* inherited_variable = "CUDAGUARD_INHERITED_DEVICES";
const std::string* inherited_devices = nullptr;

AllowedDevices choose_among(int visible) {
  const Undisturbed undisturbed;
  const DeviceChoice& choice = settings().devices;
  if (!choice.names_cards()) return allowed_devices(choice, visible, find_variable);
  Cards cards{
      {}, visibility_at_start(), choice.inherited ? *inherited_devices : "", machines_uuids};
  for (int device = 0; device < visible; ++device) {
    cards.uuids.push_back(driver::uuid_of(device).value_or(""));
  }
  return allowed_cards(choice, cards);
}

// The result is computed on the first call, and cached for the process.
const AllowedDevices& allowed_among(int visible) {
  Locked<std::optional<AllowedDevices>> allowed;
  if (const auto& known = *allowed) return *known;
  allowed.unlock();  // the driver may call back
  AllowedDevices chosen = choose_among(visible);
  allowed.lock();
  if (const auto& known = *allowed) return *known;
  const AllowedDevices& found = allowed->emplace(std::move(chosen));
  if (const std::optional<ParseError>& parse_error = found.parse_error) {
    reject_settings({"GUARD_DEVICES=" + settings().given.find("GUARD_DEVICES")->second +
                     " cannot be used: " + parse_error->cause + "; " + parse_error->fix});
  } else if (!found.warning.empty()) {
    settings().devices.inherited ? cannot_enforce(found.warning) : warn(found.warning);
  }
  return found;
}

// If a program chooses no device, the runtime tries each in turn. After a refusal it would move on
// and silently run on an allowed device, so the rest of that search is refused too.
struct Refusal {
  int device = no_device;
  uint64_t search = 0;  // its site, if the runtime was searching
};
GUARD_THREAD_LOCAL Refusal last_refusal;

uint64_t site_of_runtimes_search() {
  const Undisturbed undisturbed;
  Caller caller;
  return runtime_chooses_device(caller.trace.stack()) ? caller.facts.site_hash : 0;
}

bool continues_refused_search(int device) {
  const Refusal last = std::exchange(last_refusal, {});
  if (last.search == 0 || device != last.device + 1 || site_of_runtimes_search() != last.search) {
    return false;
  }
  last_refusal = {device, last.search};
  return true;
}

// If the allowed devices come from a rank or from the job's cards, the message says so. A plain
// list may just be too narrow for the framework, so the message suggests a setting that works.
std::string explain_refusal(int device, const AllowedDevices& allowed) {
  if (!allowed.source.empty()) return ", and " + allowed.source;
  const Undisturbed undisturbed;
  const Framework* framework = Caller().facts.origin.framework;
  const std::string_view name = framework != nullptr ? framework->name : "";
  // XLA leaves out a card that it is refused, and runs on the rest.
  if (name == "XLA") return {};
  return "; " + setting_that_admits(device, allowed, name == "TensorFlow", visibility_at_start());
}

// Learns which card a device is. The background thread needs that, and must not call the driver
// itself, which may be shutting down.
void name_card(int device) {
  const Undisturbed undisturbed;
  Card& card = cards[device];
  driver::uuid_of(device).value_or("").copy(card.uuid.data(), card.uuid.size() - 1);
  card.number = number_on_host(device, find_variable("CUDA_VISIBLE_DEVICES"));
  card.is_named = true;
}

bool hides_devices() { return settings().enforcing() && settings().cpu_only; }

// NVML is asked first, as it has its own errors for a call that comes before nvmlInit.
NvmlResult find_nvml_device(Call& call, NvmlDevice* device, NvmlResult if_absent) {
  const auto result = static_cast<NvmlResult>(call());
  if (result != nvml_success || !hides_devices()) return result;
  *device = nullptr;
  return if_absent;
}

}  // namespace

void remember_inherited_devices() {
  if (!settings().devices.inherited) return;
  const auto recorded = find_variable(inherited_variable);
  // The CPU-only hint overwrites the user's value, which its mark variable keeps after a `|`.
  const auto mark = find_variable("CUDAGUARD_HINT_CUDA_VISIBLE_DEVICES");
  const std::string_view own = !mark ? find_variable("CUDA_VISIBLE_DEVICES").value_or("all")
                               : mark->starts_with('|') ? mark->substr(1)
                                                        : "all";
  inherited_devices = new std::string(recorded.value_or(own));
  if (!recorded) set_variable(inherited_variable, *inherited_devices);
}

bool is_allowed(int device, int visible) {
  // Only the driver knows which card has which number.
  if (settings().devices.names_cards() && !driver::device_count()) return false;
  return settings().devices.is_all() || allowed_among(visible).allows(device);
}

bool admit_device(std::string_view api, int device) {
  check_visibility(api);
  if (settings().devices.is_all()) return true;
  const int visible = driver::device_count().value_or(0);
  // The driver has its own error for no such device.
  if (device < 0 || device >= visible) return true;
  if (continues_refused_search(device)) return false;
  if (is_allowed(device, visible)) return true;
  const std::string remark = explain_refusal(device, allowed_among(visible));
  const Operation operation{.kind = Kind::device, .api = api, .device = device, .remark = remark};
  if (check(operation) != Verdict::refused) return true;
  last_refusal = {device, site_of_runtimes_search()};
  return false;
}

void note_context(int device) {
  static std::array<std::atomic<bool>, max_devices> has_context{};
  if (is_tracked(device)) {
    cards[device].has_context = true;
    if (has_context[device].exchange(true)) return;
    if (settings().reports_holders()) name_card(device);
  }
  count(Counter::contexts);
  tell_supervisor(Mark::context);
}

NvmlResult hooks::nvml_count_devices(Call& call, unsigned* count) {
  const auto result = static_cast<NvmlResult>(call());
  if (result == nvml_success && hides_devices()) *count = 0;
  return result;
}

NvmlResult hooks::nvml_device_by_index(Call& call, unsigned /*index*/, NvmlDevice* device) {
  return find_nvml_device(call, device, nvml_invalid_argument);
}

NvmlResult hooks::nvml_device_by_name(Call& call, const void* /*name*/, NvmlDevice* device) {
  return find_nvml_device(call, device, nvml_not_found);
}

}  // namespace guard
