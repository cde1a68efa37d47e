#include "policies/settings.hpp"

#include <utility>

#include "policies/words.hpp"

namespace guard {
namespace {

constexpr Words names = {
#define GUARD_SETTING(variable, ...) #variable,
#define GUARD_CHOICE GUARD_SETTING
#include "policies/settings.def"
};

constexpr Words policies = {
#define GUARD_SETTING(...)
#define GUARD_CHOICE(...)
#define GUARD_POLICY(variable, ...) #variable,
#include "policies/settings.def"
};

template <typename Enum>
std::optional<ParseError> read_word(std::string_view text, Words words, Enum& value) {
  size_t position = 0;
  auto parse_error = guard::read_word(text, words, position);
  if (!parse_error) value = static_cast<Enum>(position);
  return parse_error;
}

template <typename Enum>
std::optional<ParseError> read_word(std::string_view text, Words words,
                                    std::optional<Enum>& value) {
  Enum word{};
  auto parse_error = read_word(text, words, word);
  if (!parse_error) value = word;
  return parse_error;
}

std::optional<ParseError> read_setting(std::string_view name, std::string_view text,
                                       Settings& settings) {
#define GUARD_SETTING(variable, field, type, ...) \
  if (name == #variable) return read_##type(text, settings.field);
#define GUARD_CHOICE(variable, field, type, ...) \
  if (name == #variable) return read_word(text, words_of<type>, settings.field);
#include "policies/settings.def"
  return {};
}

std::string_view value_in(const Variables& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string_view() : unwrap(found->second);
}

std::optional<std::string> explain_unknown(const std::string& name) {
  std::string_view likely = closest(names, name);
  for (const std::string_view known : names) {
    // A name cut short, such as GUARD_MEMORY, or drawn out, such as GUARD_LOG_FILE.
    const bool related =
        known.starts_with(name + "_") || name.starts_with(std::string(known) + "_");
    if (likely.empty() && related) likely = known;
  }
  if (likely.empty()) return std::nullopt;
  return name + " is not a setting and has no effect; did you mean " + std::string(likely) + "?";
}

}  // namespace

Settings::Settings() {
#define GUARD_SETTING(variable, field, type, fallback, help) \
  if (*(fallback) != 0) read_##type(fallback, field);
#define GUARD_CHOICE(variable, field, type, fallback, help) \
  if (*(fallback) != 0) read_word(fallback, words_of<type>, field);
#include "policies/settings.def"
}

bool Settings::has_a_policy() const {
  bool any = cpu_only || !devices.is_all();
#define GUARD_SETTING(...)
#define GUARD_CHOICE(...)
#define GUARD_POLICY(variable, field, type, help) any |= field != type::allow;
#include "policies/settings.def"
  return any;
}

Reading read_settings(const Variables& environment) {
  Reading reading;
  Settings& settings = reading.settings;
  for (const auto& [name, typed] : environment) {
    const std::string text(unwrap(typed));
    if (text.empty()) continue;
    if (!matches_any_glob(names, name)) {
      if (auto warning = explain_unknown(name)) reading.warnings.push_back(*warning);
    } else if (const auto parse_error = read_setting(name, text, settings)) {
      std::string& error = reading.errors.emplace_back(name);
      error += "=" + text + " cannot be used: " + parse_error->cause + "; " + parse_error->fix;
    } else {
      settings.given[name] = text;
    }
  }
  if (!settings.memory_group.empty() && !settings.memory_limit) {
    const std::string group = "GUARD_MEMORY_GROUP=" + std::exchange(settings.memory_group, {});
    settings.given.erase("GUARD_MEMORY_GROUP");
    if (reading.errors.empty()) {
      reading.errors.push_back(
          group + " cannot be used: there is no limit to share; set GUARD_MEMORY_LIMIT too");
    }
  }
  if (settings.mode == Mode::audit) {
    for (const std::string_view name : policies) {
      if (!settings.given.contains(name)) read_setting(name, "log", settings);
    }
  }
  return reading;
}

std::vector<SettingDescription> describe_settings() {
  return {
#define GUARD_SETTING(variable, field, type, fallback, help) {#variable, #type, {}, fallback, help},
#define GUARD_CHOICE(variable, field, type, fallback, help) \
  {#variable, "word", words_of<type>, fallback, help},
#include "policies/settings.def"
  };
}

std::vector<std::pair<std::string_view, std::string>> values_in_force(const Settings& settings) {
  std::vector<std::pair<std::string_view, std::string>> values;
  for (const SettingDescription& setting : describe_settings()) {
    const bool audited = settings.mode == Mode::audit && matches_any_glob(policies, setting.name);
    std::string value(audited ? "log" : setting.fallback);
    if (const auto given = settings.given.find(setting.name); given != settings.given.end()) {
      value = std::empty(setting.words) ? given->second : fold(given->second);
    }
    if (!value.empty()) values.emplace_back(setting.name, value);
  }
  return values;
}

std::vector<std::string_view> changed_settings(const Variables& before, const Variables& after) {
  std::vector<std::string_view> changed(names.begin(), names.end());
  std::erase_if(changed,
                [&](auto name) { return value_in(before, name) == value_in(after, name); });
  return changed;
}

}  // namespace guard
