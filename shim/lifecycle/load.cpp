#include "shim/lifecycle/load.hpp"

#include <pthread.h>

#include <algorithm>

#include "shim/check/scopes.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/machine.hpp"
#include "shim/lifecycle/arrival.hpp"
#include "shim/process/accounts.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/libraries.hpp"
#include "shim/report/reporter.hpp"
#include "shim/stack/unwinder.hpp"
#include "shim/startup/driver_start.hpp"
#include "shim/startup/placeholders.hpp"

namespace guard {
namespace {

unsigned watched_by(const Settings& settings) {
  if (settings.mode == Mode::off) return 0;
  unsigned bits = watch::always | watch::first_call | watched_directions({});
  if (!settings.log.empty()) bits |= watch::counting | watch::memory;
  if (settings.memory_limit || preallocation_threshold(settings)) bits |= watch::memory;
  if (settings.sync != Alarm::allow) bits |= watch::waits;
  if (settings.storm != Alarm::allow) bits |= watch::storms | watch::memory;
  if (settings.budget) bits |= watch::counting | watch::memory | watch::waits;
  if (settings.enforcing() && settings.context == Level::defer) bits |= watch::deferring;
  return bits;
}

void start_in_child() {
  open_fork_gate_in_child();
  ++fork_depth;
  open_reporter = nullptr;
  reset_counters_in_child();
  for (Account& account : accounts) account.reset_in_child();
  gaps::clear();
  note_fork();
  if (settings().mode != Mode::off) watch::set(watch::first_call, true);
}

// Opened with dlopen, it stands behind glibc and intercepts nothing. Of two copies, the first
// guards.
bool is_in_charge() {
  const auto first = find_module([](const Module& module) { return module.find("guard_active"); });
  return next_definition("setenv") != nullptr && (!first || first->contains(&unload_epoch));
}

void load() {
  const Undisturbed undisturbed;
  auto* loaded = new Configuration;
  loaded->environment = variables_starting_with("GUARD_", arrival().environment);
  loaded->reading = read_settings(loaded->environment);
  Settings& settings = loaded->reading.settings;
  if (!is_in_charge()) settings.mode = Mode::off;
  if (!settings.log.empty() || !settings.suppressions.empty()) loaded->folder = working_folder();

  loaded->violations_file =
      variables_starting_with("CUDAGUARD_", arrival().environment)["CUDAGUARD_VIOLATIONS"];

  if (settings.mode != Mode::off && arrival().is_urgent) {
    loaded->hinting = choose_hints(settings, variables_starting_with(hint_mark), find_variable);
  }
  for (const auto& [name, value] : loaded->hinting.changes) {
    value ? set_variable(name, *value) : unset_variable(name);
  }

  loaded_configuration.store(loaded, std::memory_order_release);
  watch::smallest_transfer = settings.transfer_min_size;
  watch::in_process = watched_by(settings);
  pthread_atfork(close_fork_gate, open_fork_gate, start_in_child);
}

[[gnu::constructor]] void on_load() {
  if (!arrival().is_urgent) return;
  start();
  // A linked program makes no lookup at which to do this.
  if (!settings().given.empty() && real::loaded(Library::driver)) prepare_for_stacks();
}

}  // namespace

void start() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
}

bool is_active() {
  start();
  return settings().mode != Mode::off;
}

void prepare_for_stacks() {
  if (settings().mode != Mode::off && !settings().given.empty()) load_unwinder();
}

}  // namespace guard

// A program built with ASan would otherwise abort, as its runtime is not the first library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
GUARD_EXPORT [[gnu::no_sanitize("address")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
