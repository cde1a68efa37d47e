#include <pthread.h>

#include "shim/activity/launches.hpp"
#include "shim/check/scopes.hpp"
#include "shim/children/following.hpp"
#include "shim/children/next.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/libc.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/processes.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/memory/holdings.hpp"
#include "shim/memory/limits.hpp"
#include "shim/process/cards.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/counters.hpp"
#include "shim/process/watch.hpp"
#include "shim/report/carrier.hpp"
#include "shim/report/endings.hpp"
#include "shim/report/identity.hpp"
#include "shim/report/log_descriptor.hpp"
#include "shim/report/outcome.hpp"
#include "shim/report/output.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/supervisor.hpp"
#include "shim/startup/deferral.hpp"
#include "shim/startup/init.hpp"

namespace guard {
namespace {

void start_in_child() {
  inherit_modules();
  open_fork_gate_in_child();
  ++fork_depth;
  open_reporter = nullptr;
  memorys_owner = getpid();
  reset_outcome_in_child();
  reset_counters_in_child();
  for (Account& account : accounts) account.reset_in_child();
  pinned_account.reset_in_child();
  for (Card& card : cards) std::construct_at(&card);
  change_pending_contexts([](PendingContexts& stack) { stack = {}; });
  note_fork();
  if (settings().mode == Mode::off) return;
  note_forked_worker();
  watch::set(watch::first_call, true);
}

// Returns false under musl, if another copy of the library was loaded first, or if it was opened
// with dlopen, which puts it after glibc where it intercepts nothing.
bool is_in_charge() {
  const auto first = module_defining("guard_active");
  return is_glibc() && next_definition("setenv") != nullptr && (!first || first->is_ours());
}

// `cudaguard audit` with no --log makes this folder. A rank on another host does not have it.
void use_commands_log(const std::string& supervisors_folder, Settings& settings) {
  if (supervisors_folder.empty() || !settings.log.empty() || settings.mode != Mode::audit) return;
  if (!file_exists(supervisors_folder + "/logs")) return;
  for (const char letter : supervisors_folder) settings.log.append(letter == '%' ? 2 : 1, letter);
  settings.log += "/logs/%p.jsonl";
}

void load() {
  const Undisturbed undisturbed;
  memorys_owner = getpid();
  note_redirection(STDOUT_FILENO);
  note_redirection(STDERR_FILENO);
  if (is_glibc()) watch_for_exit();
  find_next_functions();
  auto* loaded = new Configuration;
  loaded->environment = variables_starting_with("GUARD_");
  loaded->reading = read_settings(loaded->environment);
  Settings& settings = loaded->reading.settings;
  if (!is_in_charge()) settings.mode = Mode::off;
  if (settings.mode != Mode::off) use_commands_log(find_supervisor(), settings);
  if (!settings.log.empty() || !settings.suppressions.empty()) loaded->folder = working_folder();

  if (settings.mode != Mode::off) {
    loaded->hint_plan = choose_hints(settings, variables_starting_with(hint_mark), find_variable);
  }
  for (const auto& [name, value] : loaded->hint_plan.changes) {
    value ? set_variable(name, *value) : unset_variable(name);
  }

  loaded_configuration.store(loaded, std::memory_order_release);
  prepare_for_endings();
  if (settings.mode != Mode::off) {
    pin_log_descriptor();
    remember_inherited_devices();
    begin_following();
    watch_transfers();
    watch_activity();
    watch_memory();
    watch_holdings();
    watch_startup();
    watch::set(watch::always | watch::first_call, true);
  }
  if (is_glibc()) pthread_atfork(close_fork_gate, open_fork_gate, start_in_child);
}

[[gnu::constructor]] void on_load(int count, char** arguments) {
  start();
  // Only glibc passes the arguments, and under any other C library the mode is `off`.
  if (settings().mode == Mode::off) return;
  const std::vector<std::string_view> words(arguments, arguments + count);
  note_worker(words);
  if (watch::any(watch::logging)) note_script(words);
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

}  // namespace guard

// A program built with ASan would otherwise abort, as its runtime is not the first library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
GUARD_EXPORT [[gnu::no_sanitize("address")]] const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}
