// What the guard knows about one framework. Lists are blank-separated; `*` matches anything.
#pragma once

#include <cstdint>
#include <string_view>

namespace guard {

enum class Copies : uint8_t {
  none,           // it only passes calls on, so its frames say nothing about a copy
  classified,     // `explicit_calls` tells explicit from implicit
  unclassified,   // we cannot tell which is which, so none is refused
  fatal_to_fail,  // it aborts the process when a copy fails, so none is refused
  internal,       // part of an algorithm, apart from `explicit_calls`
};

struct Framework {
  std::string_view name;
  Copies copies = Copies::none;

  // Its own frames.
  std::string_view packages = {};   // package-relative paths, of Python files and of modules
  std::string_view libraries = {};  // file names of modules

  // A transfer is explicit if the program entered the framework by one of these functions,
  // looking through its decorators.
  std::string_view explicit_calls = {};
  std::string_view decorators = {};

  // How to repair an implicit transfer, in its own words.
  std::string_view upload_fix = {};
  std::string_view download_fix = {};

  // Hints, as NAME=value.
  std::string_view cpu_only_hints = {};

  // It preallocates unless one of these is set. The first is the hint.
  std::string_view growth_switches = {};

  // Or it preallocates in these functions.
  std::string_view pool_builders = {};
  std::string_view prealloc_fix = {};
};

}  // namespace guard
