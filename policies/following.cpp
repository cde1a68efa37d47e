#include "policies/following.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "policies/words.hpp"

namespace guard {
namespace {

constexpr std::string_view preload = "LD_PRELOAD=";
constexpr std::string_view search_path = "LD_LIBRARY_PATH=";
constexpr Words passed_on = {"CUDASIM_*", "CUDAGUARD_KEEP_*", "CUDAGUARD_RUN_*",
                             "CUDAGUARD_INHERITED_DEVICES"};

std::string from_folder(const std::string& name, std::string_view value, std::string_view folder) {
  const std::string_view path = unwrap(value);
  const bool is_path = name == "GUARD_LOG" || name == "GUARD_SUPPRESSIONS";
  if (!is_path || path.empty() || folder.empty() || path.starts_with('/') || path.starts_with("~/"))
    return std::string(value);
  std::string whole;
  for (const char letter : folder)
    whole.append(letter == '%' && name == "GUARD_LOG" ? 2 : 1, letter);
  return whole.append("/").append(path);
}

std::span<char* const> entries_of(char* const* environment) {
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return {environment, count};
}

bool begins(const char* entry, std::string_view start) {
  return entry[0] == start[0] && std::strncmp(entry, start.data(), start.size()) == 0;
}

// Looks up the name of `entry` in `environment`. As in the dynamic loader, the last duplicate wins.
std::optional<std::string_view> value_for(char* const* environment, std::string_view entry) {
  const std::string_view start = entry.substr(0, entry.find('=') + 1);
  std::optional<std::string_view> value;
  for (const char* other : entries_of(environment)) {
    if (begins(other, start)) value = other + start.size();
  }
  return value;
}

template <typename Predicate>
bool any_item(std::string_view list, std::string_view separators, Predicate wanted) {
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find_first_of(separators));
    if (!item.empty() && wanted(item)) return true;
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  return false;
}

// Another installation's copy counts. A relative path does not, as the child may run elsewhere.
bool preloads_it(std::string_view list, std::string_view path) {
  return any_item(list, " :", [path](std::string_view item) {
    return item == path || (item.starts_with('/') && base_name(item) == base_name(path));
  });
}

bool searches(std::string_view list, std::string_view folder) {
  return any_item(list, ":;", [folder](std::string_view item) { return item == folder; });
}

}  // namespace

Inheritance choose_inheritance(std::string library, const Variables& own, const Variables& hints,
                               std::string_view folder) {
  Inheritance chosen;
  chosen.library = std::move(library);
  for (const auto& [name, value] : own) {
    if (!is_identifier(name)) continue;
    const std::string start = name + "=";
    if (name.starts_with("GUARD_") && is_setting(name)) {
      chosen.entries.push_back(start + from_folder(name, value, folder));
      chosen.settings_as_given.push_back(start + value);
    } else if (matches_any_glob(passed_on, name)) {
      chosen.entries.push_back(start + value);
    }
    if (!name.starts_with(keep_mark) || name == keep_mark) continue;
    const std::string kept = start.substr(keep_mark.size());
    if (kept == preload || kept == search_path) {
      auto& items = kept == preload ? chosen.preloads : chosen.library_folders;
      for (const std::string_view item : split(value, ':')) items.emplace_back(item);
    } else {
      chosen.entries.push_back(kept + value);
    }
  }
  for (const auto& [name, value] : hints) {
    const std::string entry = std::string(name).append("=").append(value);
    chosen.hints.push_back({entry, std::string(hint_mark) + entry});
  }
  return chosen;
}

bool opts_out(char* const* environment) {
  const std::string_view value = unwrap(value_for(environment, "GUARD_FOLLOW=").value_or(""));
  const auto same = [](unsigned char typed, char letter) { return std::tolower(typed) == letter; };
  return std::ranges::any_of(
      false_words, [&](std::string_view word) { return std::ranges::equal(value, word, same); });
}

// Writes an environment as far as there is room. With no room, it measures how much is needed.
class ChildEnvironment::Writer {
 public:
  Writer() = default;
  Writer(std::span<char*> entries, std::span<char> letters)
      : entry_room_(entries), letter_room_(letters) {}

  void keep(const char* entry) {
    if (entries < entry_room_.size()) entry_room_[entries] = const_cast<char*>(entry);
    ++entries;
  }
  void add(const char* entry) {
    keep(entry);
    has_added = true;
  }

  void begin_list(std::string_view start) {
    add(letters < letter_room_.size() ? &letter_room_[letters] : "");
    append(start);
    is_first_item_ = true;
  }
  void item(std::string_view text) {
    if (!is_first_item_) append(":");
    append(text);
    is_first_item_ = false;
  }
  void end_list() { append({&terminator, 1}); }

  static constexpr char terminator = '\0';
  size_t entries = 0;
  size_t letters = 0;
  bool has_added = false;

 private:
  void append(std::string_view text) {
    if (letters + text.size() <= letter_room_.size())
      text.copy(&letter_room_[letters], text.size());
    letters += text.size();
  }

  std::span<char*> entry_room_;
  std::span<char> letter_room_;
  bool is_first_item_ = true;
};

ChildEnvironment::ChildEnvironment(const Inheritance& inheritance, char* const* given,
                                   bool can_load_preloads)
    : inheritance_(inheritance), given_(given), can_load_preloads_(can_load_preloads) {
  Writer counter;
  compose(counter);
  differs_ = counter.has_added;
  entries_ = counter.entries;
  letters_ = counter.letters;
}

size_t ChildEnvironment::words_needed() const { return entries_ + letters_ / sizeof(char*) + 2; }

char* const* ChildEnvironment::write(std::span<char*> room) const {
  std::ranges::fill(room.first(words_needed()), nullptr);
  Writer writer(room.first(entries_), {reinterpret_cast<char*>(&room[entries_ + 1]), letters_});
  compose(writer);
  return room.data();
}

bool ChildEnvironment::has_right_preloads(std::string_view given) const {
  const auto is_there = [given](const std::string& path) { return preloads_it(given, path); };
  if (!can_load_preloads_) return std::ranges::none_of(inheritance_.preloads, is_there);
  return is_there(inheritance_.library) && std::ranges::all_of(inheritance_.preloads, is_there);
}

void ChildEnvironment::compose_preloads(Writer& writer, std::string_view given) const {
  const std::string& library = inheritance_.library;
  const bool adds_library = can_load_preloads_ && !preloads_it(given, library);
  writer.begin_list(preload);
  if (adds_library) writer.item(library);
  any_item(given, " :", [&](std::string_view item) {
    const bool is_replaced = adds_library && base_name(item) == base_name(library);
    const bool would_break = !can_load_preloads_ && std::ranges::count(inheritance_.preloads, item);
    if (!is_replaced && !would_break) writer.item(item);
    return false;
  });
  for (const std::string& path : inheritance_.preloads) {
    if (can_load_preloads_ && !preloads_it(given, path)) writer.item(path);
  }
  writer.end_list();
}

bool ChildEnvironment::has_other_settings() const {
  return std::ranges::any_of(entries_of(given_), [this](const char* entry) {
    return begins(entry, "GUARD_") &&
           std::ranges::count(inheritance_.settings_as_given, entry) == 0;
  });
}

void ChildEnvironment::compose(Writer& writer) const {
  const std::string_view preloads = value_for(given_, preload).value_or("");
  const std::string_view folders = value_for(given_, search_path).value_or("");
  const auto is_searched = [folders](const std::string& one) { return searches(folders, one); };
  const bool keeps_preloads = has_right_preloads(preloads);
  const bool keeps_folders = std::ranges::all_of(inheritance_.library_folders, is_searched);

  for (const char* entry : entries_of(given_)) {
    const bool is_replaced = (!keeps_preloads && begins(entry, preload)) ||
                             (!keeps_folders && begins(entry, search_path));
    if (!is_replaced) writer.keep(entry);
  }
  if (!keeps_preloads) compose_preloads(writer, preloads);
  if (!keeps_folders) {
    writer.begin_list(search_path);
    for (const std::string& folder : inheritance_.library_folders) {
      if (!is_searched(folder)) writer.item(folder);
    }
    if (!folders.empty()) writer.item(folders);
    writer.end_list();
  }
  for (const std::string& entry : inheritance_.entries) {
    if (!value_for(given_, entry)) writer.add(entry.c_str());
  }
  // A guarded child sets its own hints. Pass ours on in case it cannot, or does not see them.
  for (const auto& [entry, mark] : inheritance_.hints) {
    if (value_for(given_, entry) || has_other_settings()) continue;
    writer.add(entry.c_str());
    if (!value_for(given_, mark)) writer.add(mark.c_str());
  }
}

}  // namespace guard
