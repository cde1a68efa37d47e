#include "shim/lifecycle/lifecycle.hpp"

#include "shim/activity/budgets.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/files.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/limits.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/identity.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/strict.hpp"
#include "shim/report/supervisor.hpp"
#include "shim/report/text.hpp"
#include "shim/report/uncaught.hpp"
#include "shim/stack/interpreter.hpp"

namespace guard {
namespace {

void warn_of_settings() {
  for (const std::string& warning : configuration().reading.warnings) cannot_enforce(warning);
  for (const std::string& warning : configuration().hint_plan.warnings) warn(warning);
  for (const auto prefix : Words{"CUDAGUARD_", "CUDA_GUARD_"}) {
    for (const auto& [name, value] : variables_starting_with(prefix)) {
      const std::string meant = "GUARD_" + name.substr(prefix.size());
      if (is_setting(meant) && !value.empty()) cannot_enforce(explain_misspelling(name, meant));
    }
  }
  const Variables now = variables_starting_with("GUARD_");
  for (const std::string_view name : changed_settings(configuration().environment, now)) {
    cannot_enforce(std::string(name) +
                   " was changed after the program started, which is too late; " +
                   "set it before the program starts");
  }
}

// An audit survives a bad setting and ignores it. If the audit is also a gate, it must still fail.
void reject(const std::vector<std::string>& errors) {
  reject_settings(errors);
  if (!errors.empty()) fail_if_strict();
}

void say_what_is_in_force(int version) {
  std::string text = "cudaguard " GUARD_VERSION " with";
  for (const auto& [name, value] : values_in_force(settings())) {
    text += " " + std::string(name) + "=" + value;
  }
  say(text);
  const auto module = real::loaded(Library::driver);
  say(module ? "driver " + std::string(module->path()) + ", CUDA " +
                   std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10)
             : "no driver is loaded");
  for (const auto& [name, value] : configuration().hint_plan.hints) {
    say(std::string("hint ").append(name).append("=").append(value));
  }
}

void log_uncaught(const std::string& type, const Stack& stack) {
  if (Reporter* reporter = open_reporter.load()) reporter->note_uncaught(type, stack);
}

}  // namespace

void make_first_call() {
  struct FirstCall {};
  const Undisturbed undisturbed;
  // Ask for the version before taking the lock, because the driver may call back into a hook.
  const int driver_version = settings().verbose ? driver::version().value_or(0) : 0;
  const Locked<FirstCall> lock;
  if (!watch::any(watch::first_call)) return;

  tell_supervisor(Mark::cuda_call);
  if (loaded_suppressions.load() == nullptr) {
    warn_of_settings();
    std::vector<std::string> errors = configuration().reading.errors;
    run_with_a_free_descriptor([&] {
      loaded_suppressions = new Suppressions(read_suppressions(settings().suppressions, errors));
    });
    reject(errors);
    if (settings().verbose) say_what_is_in_force(driver_version);
  }
  if (const auto problem = join_group()) reject({*problem});
  if (!settings().log.empty()) {
    if (const auto problem = explain_bad_log(settings().log, find_log_path(settings().log).text)) {
      reject({*problem});
    }
  }
  readable_interpreter();  // Find Python now, so that even the first stack has Python frames.
  per_process<Reporter>().open();
  if (!settings().log.empty()) watch_for_uncaught(log_uncaught);
  if (const auto& limits = settings().budget) open_budget(Budget::Opener::setting, *limits);
  watch::set(watch::first_call, false);
}

}  // namespace guard
