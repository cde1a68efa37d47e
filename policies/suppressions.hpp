// Rules that let known sites through.
#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <vector>

#include "policies/frames.hpp"
#include "policies/operation.hpp"
#include "policies/words.hpp"

namespace guard {

// The bits are indexed by Kind.
using KindSet = std::bitset<kind_words.size()>;

class Suppressions {
 public:
  // Adds the rules of a file, and returns an error message for each line that is not a valid rule.
  std::vector<std::string> read(std::string_view text);

  [[nodiscard]] bool empty() const { return rules_.empty(); }

  // Returns the kinds that are let through at this stack. Where the frames or their names are not
  // known, a rule that might have matched counts as a match.
  [[nodiscard]] KindSet match(const Stack& stack) const;

 private:
  struct Rule {
    KindSet kinds;
    bool under = false;
    std::string pattern;
    std::string any_function = {};  // This is the pattern for the same file, with `*` as function.
    std::string unqualified = {};   // This is the pattern without the class, if it names one.
    std::optional<uint64_t> position = {};

    [[nodiscard]] bool matches(const Frame& frame) const;
  };

  std::optional<std::string> add_rule(std::string_view line);

  std::vector<Rule> rules_;
};

}  // namespace guard
