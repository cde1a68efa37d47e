// The settings, and reading them from an environment.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/allowance.hpp"
#include "policies/devices.hpp"
#include "policies/values.hpp"

#define GUARD_TRANSFER_WORDS "allow log disallow log_explicit disallow_explicit"

namespace guard {

enum class Mode : uint8_t { enforce, audit, off };
enum class Level : uint8_t { allow, log, disallow, defer };
enum class TransferLevel : uint8_t { allow, log, disallow, log_explicit, disallow_explicit };
enum class Alarm : uint8_t { allow, log, fail };
enum class OnViolation : uint8_t { error, abort };

// One optional level for each Direction.
using DirectedLevels = std::array<std::optional<TransferLevel>, 3>;

using Variables = std::map<std::string, std::string, std::less<>>;

struct Settings {
  Mode mode = Mode::enforce;
  Level init = Level::allow;
  Level context = Level::allow;
  DeviceChoice devices;
  bool cpu_only = false;
  std::optional<Amount> memory_limit;
  std::string memory_group;
  std::optional<Amount> prealloc_limit;
  TransferLevel transfer = TransferLevel::allow;
  DirectedLevels directed_transfer;
  uint64_t transfer_min_size = 0;
  Alarm sync = Alarm::allow;
  Alarm storm = Alarm::allow;
  uint64_t storm_threshold = 1000;
  std::optional<Allowance> budget;
  std::string log;
  uint64_t log_interval_ms = 60'000;
  std::string suppressions;
  OnViolation on_violation = OnViolation::error;
  int exit_code = 0;
  bool verbose = false;

  // The text of each value that was given and could be read.
  Variables given;

  [[nodiscard]] bool enforcing() const { return mode == Mode::enforce; }
  [[nodiscard]] bool defers() const {
    return enforcing() && (init == Level::defer || context == Level::defer);
  }
};

// An allocation past this may be a preallocation: the cap, or in an audit a quarter of the device.
std::optional<Amount> preallocation_threshold(const Settings& settings);

struct Reading {
  Settings settings;
  std::vector<std::string> errors;    // one message for each bad value
  std::vector<std::string> warnings;  // one for each name that has no effect
};

Reading read_settings(const Variables& environment);

struct SettingDescription {
  std::string_view name;
  std::string_view type;
  std::string_view words;
  std::string_view fallback;
  std::string_view help;
};
std::vector<SettingDescription> describe_settings();

// Every setting that has a value, defaults included, in the table's order.
std::vector<std::pair<std::string_view, std::string>> values_in_force(const Settings& settings);

// The settings whose values differ between two environments.
std::vector<std::string_view> changed_settings(const Variables& before, const Variables& after);

}  // namespace guard
