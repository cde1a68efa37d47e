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
  through_pjrt,   // the same at the driver, but it can be judged on its way through PJRT
  internal,       // part of an algorithm, apart from `explicit_calls`
};

struct Framework {
  std::string_view name;
  Copies copies = Copies::none;

  // Its own frames.
  std::string_view packages = {};   // package-relative paths, of Python files and of modules
  std::string_view libraries = {};  // file names of modules

  // A transfer is explicit if the program entered the framework by one of these functions,
  // looking through its decorators, or if one of `explicit_within` is anywhere on the way.
  std::string_view explicit_calls = {};
  std::string_view decorators = {};
  std::string_view explicit_within = {};
  std::string_view relays = {};  // files whose functions only call what they are given

  // Functions that replay a program's operations, whose purpose then no longer shows.
  std::string_view unclassified_within = {};

  // Where explicit calls are native functions: the modules by which Python enters it, and the one
  // of them that has `landmark` in a symbol's name in every build that these lists fit.
  std::string_view bindings = {};
  std::string_view landmark_module = {};
  std::string_view landmark = {};

  // Threads that start in `worker` do the bidding of a thread that waits in `worker_awaited_in`.
  std::string_view worker = {};
  std::string_view worker_awaited_in = {};

  // How to repair an implicit transfer, in its own words.
  std::string_view upload_fix = {};
  std::string_view download_fix = {};
  std::string_view peer_fix = {};

  // Hints, as NAME=value.
  std::string_view cpu_only_hints = {};
  std::string_view deferral_hint = {};

  // Python that sets its own guard on downloads to `level`, unless the user has set that guard.
  std::string_view download_guard = {};

  // It preallocates unless one of these is set. The first is the hint.
  std::string_view growth_switches = {};

  // Or it preallocates in these functions.
  std::string_view pool_builders = {};
  std::string_view prealloc_fix = {};
};

}  // namespace guard
