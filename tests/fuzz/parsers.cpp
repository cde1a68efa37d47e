// libFuzzer's target for all that users type: settings, visible devices and suppressions.
#include <cstdlib>

#include "policies/hints.hpp"
#include "policies/suppressions.hpp"
#include "tests/unit/stacks.hpp"

using namespace guard;

namespace {

void read_as_setting(const std::string& name, const std::string& text) {
  const Reading reading = read_settings({{name, text}});
  // A value is unset, or taken, or refused by name.
  const bool is_refused = reading.errors.size() == 1 && reading.errors[0].starts_with(name + "=");
  if (!unwrap(text).empty() && reading.settings.given.contains(name) == is_refused) std::abort();
  allowed_devices(reading.settings.devices, 2, [&](auto) { return std::string_view(text); });
}

}  // namespace

// The first byte chooses the parser.
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const std::vector<SettingDescription> settings = describe_settings();
  if (size == 0) return 0;
  const size_t choice = static_cast<unsigned char>(data[0]) % (settings.size() + 8);
  const std::string text(data + 1, size - 1);
  if (choice < settings.size()) {
    read_as_setting(std::string(settings[choice].name), text);
  } else if (choice == settings.size()) {
    read_settings({{"GUARD_" + text, "1"}});
    if (count_visible(text, {"GPU-aa", "GPU-ab"}).value_or(0) > 2) std::abort();
  } else {
    Suppressions suppressions;
    suppressions.read(text);
    static_cast<void>(
        suppressions.match({{script("/app/train.py", "step")}, {native(text, text)}}));
  }
  return 0;
}
