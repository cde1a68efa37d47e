#include "shim/lifecycle/arrival.hpp"

#include <link.h>
#include <unistd.h>

#include <array>

#include "shim/host/at_load.hpp"
#include "shim/lifecycle/exit.hpp"
#include "shim/report/output.hpp"

namespace guard {
namespace {

// What follows `prefix`, or null.
GUARD_AT_LOAD const char* after(const char* text, const char* prefix) {
  while (*prefix != '\0' && *text == *prefix) ++text, ++prefix;
  return *prefix == '\0' ? text : nullptr;
}

// It starts from the folder that the program is about to leave.
GUARD_AT_LOAD bool is_relative_path(const char* entry) {
  const char* path = after(entry, "GUARD_LOG=");
  if (path == nullptr) path = after(entry, "GUARD_SUPPRESSIONS=");
  return path != nullptr && *path != '/';
}

GUARD_AT_LOAD bool may_set_a_hint(const char* entry) {
  return after(entry, "GUARD_CPU_ONLY=") || after(entry, "GUARD_PREALLOC_LIMIT=") ||
         after(entry, "GUARD_INIT=") || after(entry, "GUARD_CONTEXT=");
}

// A program that is linked to it makes no lookup at which to load the unwinder.
GUARD_AT_LOAD bool driver_is_loaded() {
  for (const link_map* module = _r_debug.r_map; module != nullptr; module = module->l_next) {
    for (const char* name = module->l_name; name != nullptr && *name != '\0'; ++name) {
      if (after(name, "libcuda.so")) return true;
    }
  }
  return false;
}

struct Copy {
  bool is_made = false;
  Arrival arrival{};
  std::array<char*, 32> entries{};
  std::array<char, 1024> text{};

  // False if there is no room.
  GUARD_AT_LOAD bool make() {
    size_t count = 0;
    size_t used = 0;
    bool hints = false;
    bool audits = false;
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      if (!after(*entry, "GUARD_") && !after(*entry, "CUDAGUARD_")) continue;
      const char* mode = after(*entry, "GUARD_MODE=audit");
      audits |= mode != nullptr && *mode == '\0';
      hints |= may_set_a_hint(*entry);
      arrival.is_urgent |= is_relative_path(*entry) || after(*entry, "CUDAGUARD_HINT_");
      if (count + 1 == entries.size()) return false;
      entries[count++] = text.data() + used;
      for (const char* letter = *entry; *letter != '\0'; ++letter) {
        if (used + 2 > text.size()) return false;
        text[used++] = *letter;
      }
      ++used;
    }
    arrival.is_urgent |= (hints && !audits) || (count > 0 && driver_is_loaded());
    arrival.environment = entries.data();
    return true;
  }
};
[[gnu::section(".data")]] constinit Copy copy;  // on a page that the loader has touched

}  // namespace

GUARD_AT_LOAD const Arrival& arrival() {
  if (copy.is_made) return copy.arrival;
  copy.is_made = true;
  if (!copy.make()) copy.arrival = {environ, true};
  note_standard_error();
  watch_for_exit();
  return copy.arrival;
}

}  // namespace guard
