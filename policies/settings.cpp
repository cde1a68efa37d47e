#include "policies/settings.hpp"

#include <algorithm>
#include <utility>

#include "policies/log_path.hpp"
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

// `Field` is an enum, or an optional one.
template <typename Field>
std::optional<ParseError> read_choice(std::string_view text, Field& field) {
  using Enum = typename decltype(std::optional(field))::value_type;
  size_t position = 0;
  auto parse_error = read_word(text, words_of<Enum>, position);
  if (!parse_error) field = static_cast<Enum>(position);
  return parse_error;
}

std::optional<ParseError> read_setting(std::string_view name, std::string_view text,
                                       Settings& settings) {
#define GUARD_SETTING(variable, field, type, ...) \
  if (name == #variable) return read_##type(text, settings.field);
#define GUARD_CHOICE(variable, field, type, ...) \
  if (name == #variable) return read_choice(text, settings.field);
#include "policies/settings.def"
  return {};
}

std::string_view value_in(const Variables& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::string_view() : unwrap(found->second);
}

// Words are alike if one is a prefix of the other, as with MEM and MEMORY, or LOGS and LOG.
bool are_alike(std::string_view one, std::string_view other) {
  return std::min(one.size(), other.size()) >= 3 &&
         (one.starts_with(other) || other.starts_with(one));
}

// Counts the words of a setting's name in `typed`. Other programs have GUARD_ variables too, so one
// shared word counts only if it is the setting's first.
size_t likeness(std::string_view known, std::string_view typed) {
  const std::string folded_known = fold(known.substr(known.find('_')));
  const std::string folded_typed = fold(typed.substr(typed.find('_')));
  const auto typed_words = split(folded_typed, '_');
  const auto is_typed = [&](std::string_view word) {
    return std::ranges::any_of(typed_words, [word](auto other) { return are_alike(word, other); });
  };
  const auto words = split(folded_known, '_');
  const auto shared = static_cast<size_t>(std::ranges::count_if(words, is_typed));
  return shared > 1 || is_typed(words[0]) ? shared : 0;
}

std::optional<std::string> explain_unknown(const std::string& name) {
  if (const auto near = closest(names, name); !near.empty()) return explain_misspelling(name, near);
  const auto score = [&](std::string_view known) { return likeness(known, name); };
  const std::string_view likely = *std::ranges::max_element(names, {}, score);
  return score(likely) > 0 ? std::optional(explain_misspelling(name, likely)) : std::nullopt;
}

}  // namespace

Settings::Settings() {
  for (const SettingDescription& setting : describe_settings()) {
    if (!setting.fallback.empty()) read_setting(setting.name, setting.fallback, *this);
  }
}

bool Settings::has_a_policy() const {
  bool any = cpu_only || !devices.is_all();
#define GUARD_SETTING(...)
#define GUARD_CHOICE(...)
#define GUARD_POLICY(variable, field, type, help) any |= field != type::allow;
#include "policies/settings.def"
  return any;
}

bool Settings::is_gate() const {
  const bool has_fail_level = sync == SyncLevel::fail || storm == WasteLevel::fail || budget;
  return mode != Mode::off && (exit_code != 0 || (enforcing() && has_fail_level));
}

std::optional<std::string_view> Settings::failing_setting() const {
  if (mode != Mode::off && exit_code != 0) return "GUARD_EXIT_CODE";
  if (!enforcing()) return std::nullopt;
  if (sync >= SyncLevel::fail) return "GUARD_SYNC";
  if (storm == WasteLevel::fail) return "GUARD_STORM";
  if (budget) return "GUARD_BUDGET";
  if (strict) return "GUARD_STRICT";
  // A transfer that cannot be refused fails the process instead.
  for (const auto& [name, value] : given) {
    if (name.starts_with("GUARD_TRANSFER") && fold(value).starts_with("disallow")) return name;
  }
  return std::nullopt;
}

bool Settings::needs_supervisor() const {
  return is_gate() || is_strict() || (enforcing() && sync == SyncLevel::disallow);
}

bool Settings::checks_work() const {
  const auto is_checked = [this](Direction direction) {
    return directed(direction).value_or(transfer) != TransferLevel::allow;
  };
  return std::ranges::any_of(directions, is_checked) || sync != SyncLevel::allow ||
         storm != WasteLevel::allow || budget || memory_limit || prealloc_limit;
}

bool Settings::forbids_gpu() const {
  const auto allows_no = [this](Measure measure) {
    return budget && (*budget)[static_cast<size_t>(measure)] == 0;
  };
  return cpu_only || init == Level::disallow || context == Level::disallow ||
         allows_no(Measure::launches) || allows_no(Measure::memory);
}

bool is_setting(std::string_view name) { return matches_any_glob(names, name); }

std::string explain_misspelling(const std::string& name, std::string_view meant) {
  return name + " is not a setting and has no effect; did you mean " + std::string(meant) + "?";
}

Reading read_settings(const Variables& environment) {
  Reading reading;
  Settings& settings = reading.settings;
  for (const auto& [name, typed] : environment) {
    const std::string text(unwrap(typed));
    if (text.empty()) continue;
    if (!is_setting(name)) {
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
  if (!settings.given.contains("GUARD_FOLLOW")) {
    settings.follow =
        settings.mode != Mode::off && (settings.has_a_policy() || settings.checks_work());
  }
  if (!settings.given.contains("GUARD_STRICT")) settings.strict = settings.is_gate();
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
    if (setting.name == "GUARD_FOLLOW" && settings.follow) value = "1";
    if (setting.name == "GUARD_STRICT") value = settings.strict ? "1" : "0";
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
