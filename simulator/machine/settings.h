#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace cudasim {

// The levels of CUDASIM_VALUES, from the least that is computed to the most.
enum class Values { kUntracked, kNone, kSmall, kAuto, kAll };
inline constexpr const char* kValuesNames[] = {"", "none", "small", "auto", "all"};

// The CUDASIM_ variables, as they were at the first call into the library.
struct Settings {
  int devices = 1;
  uint64_t memory = uint64_t{16} << 30;
  std::string name = "Simulated H100";
  int major = 9;
  int minor = 0;
  uint64_t context_memory = 0;
  bool is_trial = false;  // whether this is one of the runs of `cudaguard fit`
  unsigned mig = 0;
  uint64_t kernel_time_us = 0;
  uint64_t block_time_ns = 0;
  Values values = Values::kUntracked;
  std::string record;
  std::vector<std::pair<std::string, int>> failures;
  bool valid = true;
};

const Settings& settings();

// The code that CUDASIM_FAIL gives this symbol, or 0.
int forced_failure(std::string_view symbol);

// The symbol without its version and per-thread suffixes.
constexpr std::string_view base_name(std::string_view symbol) {
  return symbol.substr(0, symbol.find('_'));
}

constexpr bool is_per_thread(std::string_view symbol) {
  return symbol.ends_with("_ptds") || symbol.ends_with("_ptsz");
}

// Removes and returns the first item of a comma-separated list.
std::string_view take_item(std::string_view& list);

// True if all of the text is a decimal number.
bool parse_number(std::string_view text, uint64_t& number);

}  // namespace cudasim
