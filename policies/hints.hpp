// Hints: a framework's own variables, which the guard sets to get a quiet result.
#pragma once

#include "policies/settings.hpp"

namespace guard {

// Beside each hint stands a variable with this prefix, by which a child tells the hint from the
// user's own choice. It holds the hint, then `|` and the value that the hint replaced, if any.
inline constexpr std::string_view hint_mark = "CUDAGUARD_HINT_";

struct Hinting {
  std::map<std::string, std::optional<std::string>> changes;  // no value: unset it
  Variables hints;
  std::vector<std::string> warnings;
};

// Takes back the inherited hints that `marks` name, then gives those that `settings` call for.
// A setting that gives a hint must be in `may_set_a_hint`, or it is read too late.
Hinting choose_hints(const Settings& settings, const Variables& marks, const Lookup& environment);

// Their names, separated by blanks.
std::string frameworks_set_to_preallocate(const Lookup& environment);

}  // namespace guard
