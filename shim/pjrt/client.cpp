// Starting and ending XLA's client, which makes a context and a pool on each of its devices.
#include <algorithm>
#include <vector>

#include "policies/frameworks/jax.hpp"
#include "shim/check/caller.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/pjrt/hooks.hpp"
#include "shim/pjrt/memory.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/startup/init.hpp"

namespace guard::pjrt {
namespace {

using Options = std::vector<Option>;
using Clients = Locked<std::vector<Client>>;

Option* find(Options& options, std::string_view name) {
  const auto found = std::ranges::find_if(options, [name](const Option& option) {
    return std::string_view(option.name.items, option.name.count) == name;
  });
  return found != options.end() ? &*found : nullptr;
}

// Empty if XLA may have them all, or if they cannot be told yet.
std::vector<int64_t> allowed_devices() {
  if (!settings().enforcing() || settings().devices.is_all()) return {};
  run_first_call_once();
  const Undisturbed undisturbed;
  if (Caller().facts.suppressed[static_cast<size_t>(Kind::device)]) return {};
  const auto by_driver = driver::device_count();
  const int visible = by_driver ? *by_driver : count_without_driver().devices;
  std::vector<int64_t> devices;
  for (int device = 0; device < visible; ++device) {
    if (is_allowed(device, visible)) devices.push_back(device);
  }
  return std::ssize(devices) < visible ? devices : std::vector<int64_t>();
}

// A program that names its own devices keeps them, and is refused those that it may not use.
void keep_to(const std::vector<int64_t>& devices, Options& options) {
  constexpr std::string_view name = "visible_devices";
  if (devices.empty() || find(options, name) != nullptr) return;
  options.push_back({.head = {sizeof(Option)},
                     .name = {name.data(), name.size()},
                     .type = Option::Type::numbers,
                     .numbers = devices.data(),
                     .count = devices.size()});
}

// The policy "0.75+" reserves 75% and then grows to the whole card, but a pool that reserves
// nothing would stop at 75%. No hint can mend that: JAX rejects its two variables for the fraction
// together, and the program may yet set the other one.
void restore_capacity(Options& options) {
  constexpr std::string_view whole_card = "1.0";
  const std::string_view hint = *frameworks::jax.growth_switches.begin();
  if (!configuration().hint_plan.hints.contains(hint.substr(0, hint.find('=')))) return;
  const Option* preallocate = find(options, "preallocate");
  Option* policy = find(options, "memory_fraction_policy");
  if (preallocate == nullptr || preallocate->type != Option::Type::boolean ||
      preallocate->boolean || policy == nullptr || policy->type != Option::Type::text ||
      !std::string_view(policy->text, policy->count).ends_with('+')) {
    return;
  }
  policy->text = whole_card.data();
  policy->count = whole_card.size();
}

void read_pool(Device device) {
  struct {
    MemoryStatistics known;
    std::array<OptionalNumber, 32> rest;  // the plugin fills these too
  } statistics{};
  statistics.known.head.size = sizeof statistics;
  statistics.known.device = device;
  const Error error = read_memory_statistics(&statistics.known);
  destroy(Slot::destroy_error, error);
  const int number = place_of(device).value_or(no_device);
  if (error != nullptr || !is_tracked(number)) return;
  const int64_t used = statistics.known.bytes_in_use;
  cards[number].xla.bytes = used;
  cards[number].xla.peak = std::max(used, statistics.known.peak_bytes_in_use.value);
}

void read_pools() {
  const Clients clients;
  for (const Client client : *clients) {
    const auto devices = ask<List<Device>>(Slot::client_devices, client).value_or(List<Device>{});
    std::ranges::for_each(std::span(devices.items, devices.count), read_pool);
  }
}

}  // namespace

Error create_client(CreateClient* arguments) {
  if (arguments->head.size < sizeof *arguments) return call(Slot::create_client, arguments);
  const List<Option> given = arguments->options;
  Options options(given.items, given.items + given.count);
  const std::vector<int64_t> devices = allowed_devices();
  keep_to(devices, options);
  restore_capacity(options);

  arguments->options = {options.data(), options.size()};
  const Error error = call(Slot::create_client, arguments);
  arguments->options = given;
  if (error != nullptr) return error;

  Clients()->push_back(arguments->client);
  pool_reader = read_pools;
  return nullptr;
}

Error destroy_client(On<Client>* arguments) {
  std::erase(*Clients(), arguments->subject);
  return call(Slot::destroy_client, arguments);
}

}  // namespace guard::pjrt
