// libFuzzer's target for all that users type: settings, visible devices and suppressions.
#include <cstdlib>

#include "policies/hints.hpp"
#include "policies/suppressions.hpp"
#include "tests/unit/stacks.hpp"

using namespace guard;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string text(data, size);
  for (const SettingDescription& setting : describe_settings()) {
    const std::string name(setting.name);
    const Reading reading = read_settings({{name, text}});
    // A value is unset, or taken, or refused by name.
    const bool is_refused = reading.errors.size() == 1 && reading.errors[0].starts_with(name + "=");
    if (!unwrap(text).empty() && reading.settings.given.contains(name) == is_refused) std::abort();
    allowed_devices(reading.settings.devices, 2, [&](auto) { return std::string_view(text); });
  }
  read_settings({{"GUARD_" + text, "1"}});
  if (count_visible(text, {"GPU-aa", "GPU-ab"}).value_or(0) > 2) std::abort();

  Suppressions suppressions;
  suppressions.read(text);
  static_cast<void>(suppressions.match({{script("/app/train.py", "step")}, {native(text, text)}}));
  return 0;
}
