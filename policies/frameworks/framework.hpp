// What the guard knows about one framework. In a list, `*` matches anything.
#pragma once

#include <cstdint>
#include <string_view>

#include "policies/words.hpp"

namespace guard {

enum class Copies : uint8_t {
  none,           // it only passes calls on, so its frames say nothing about a copy
  classified,     // `explicit_calls` tells explicit from implicit
  unclassified,   // we cannot tell which is which, so none is refused
  fatal_to_fail,  // it aborts the process when a copy fails, so none is refused
  through_pjrt,   // it aborts too, but its copies can be judged at PJRT
  internal,       // its copies are its own, apart from `explicit_calls`
};

// For a framework whose every operation passes a dispatcher in native code.
struct Dispatcher {
  Words operators = {};
  Words copy_operators = {};    // those that only copy, with the functions on their way
  Words kernel_libraries = {};  // the modules that launch its kernels
  Words replays = {};           // run an operator by name, so that its purpose no longer shows
  Words handlers = {};          // Python functions to which it hands an operator
  Words backward_nodes = {};    // the functions that run one node of a backward pass
  Words plain_reads = {};  // operators and files that only move a value which the program named
};

// For a finding through one of `calls`, where the framework's usual fix cannot be followed.
struct SpecialFix {
  Words calls;
  Word fix;
  bool is_for_uploads = false;    // it does not apply to a download through the same calls
  bool works_in_library = false;  // the user can follow it even if a library makes the call
};

// origin.cpp states the rule that these lists serve. Where a list is of code, a pattern matches a
// function's name or a package-relative path.
struct Framework {
  std::string_view name;
  Copies copies = Copies::none;

  // These identify the framework's own frames.
  Words packages = {};       // package-relative paths, of Python files and of modules
  Words libraries = {};      // file names of modules
  bool holds_sites = false;  // its frames can be sites, as any library's can

  Words explicit_calls = {};   // explicit if the program enters the framework by one of these
  Words explicit_within = {};  // or if one of these is anywhere on the way
  Words relays = {};           // code that only calls what it is given

  Words bookkeeping = {};  // code in which, and beneath which, every copy is its own
  Words bookkeepers = {};  // code whose direct copies are its own, though it runs the program's
  Words tuning = {};  // code that compiles and times kernels, whose waits and storms are its own
  Dispatcher dispatcher = {};

  // If explicit calls are native functions, Python enters through the `bindings` modules. A build
  // has the symbols to classify copies only if one in `probe_modules` contains `probe_symbol`.
  Words bindings = {};
  Words probe_modules = {};
  std::string_view probe_symbol = {};

  // Threads that start in `worker` work for a thread that waits in `worker_awaited_in`.
  Words worker = {};
  Words worker_awaited_in = {};

  // The symbol of an `int()` that numbers the job which the calling worker is on.
  std::string_view worker_job_symbol = {};

  // These give the advice for an implicit transfer, in terms of the framework's own API.
  std::string_view upload_fix = {};
  std::string_view download_fix = {};
  std::string_view peer_fix = {};
  std::initializer_list<SpecialFix> special_fixes = {};

  // How to avoid the wait in an upload, and in a download that the program asked for.
  std::string_view upload_wait_fix = {};
  std::string_view download_wait_fix = {};
  std::initializer_list<SpecialFix> special_wait_fixes = {};

  // For a context on a device that the program did not mean to use.
  std::initializer_list<SpecialFix> special_context_fixes = {};

  // Set these if the framework uses a context as soon as it has retained it.
  std::string_view why_not_deferred = {};
  std::string_view deferral_fix = {};

  // Hints, as NAME=value.
  Words cpu_only_hints = {};
  Words deferral_hints = {};

  // Code whose download can fail at PJRT, because the array does not keep the result.
  Words unkept_downloads = {};

  // If the program calls into these files, each wait counts. Any other call counts as one wait.
  Words separate_waits = {};

  // The framework preallocates unless one of these is set. The guard sets the first as a hint.
  Words growth_switches = {};

  // A framework with no such switch preallocates in these functions.
  Words pool_builders = {};
  std::string_view prealloc_fix = {};

  // These modules hold its caching allocator. List them only if _caches.py can read that cache.
  Words cache_modules = {};
};

}  // namespace guard
