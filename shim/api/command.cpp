// The `cudaguard` command and the pytest plugin call these functions to learn about a whole run.
// Each returned string is JSON, and the caller frees it with guard_free_text.
#include <cstring>

#include "shim/children/programs.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/modules.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/report/endings.hpp"
#include "shim/report/identity.hpp"
#include "shim/report/log_descriptor.hpp"
#include "shim/report/log_file.hpp"
#include "shim/stack/libunwind.hpp"

using namespace guard;

// Returns what the settings in this environment ask of a run.
GUARD_EXPORT char* guard_describe_run(char** environment) {
  start();
  const Settings settings = read_settings(variables_starting_with("GUARD_", environment)).settings;
  const std::string log = settings.log.empty() ? "" : find_log_path(settings.log).text;
  Members variables;
  if (const std::string pin = describe_pin(log); !pin.empty()) variables.text(pin_variable, pin);
  return strdup(Members()
                    .number("exit_code", settings.exit_code)
                    .flag("is_audit", settings.mode == Mode::audit)
                    .flag("is_strict", settings.is_strict())
                    .flag("can_fail", settings.needs_supervisor())
                    .flag("forbids_gpu", settings.forbids_gpu())
                    .flag("checks_work", settings.checks_work())
                    .text("log_pattern", settings.log)
                    .text("log", log)
                    .raw("log_variables", variables.object())
                    .text("log_error", explain_bad_log(settings.log, log).value_or(""))
                    .object()
                    .c_str());
}

// Returns why the loader would not preload the library into this program, if it would not.
GUARD_EXPORT char* guard_describe_program(const char* path) {
  const Escape escape = escape_of(path);
  return strdup(Members()
                    .text("reason", describe(escape))
                    .flag("can_load_driver", can_load_driver(escape))
                    .flag("is_privileged", is_privileged(escape))
                    .object()
                    .c_str());
}

// Appends a `run_end` line to the log. `members` is a JSON object without its braces.
GUARD_EXPORT void guard_log_run_end(const char* pattern, const char* members) {
  start();
  const LogPath path = find_log_path(pattern);
  make_folders_for(path);
  append_event(path.text.c_str(), "run_end", members);
}

GUARD_EXPORT int guard_has_libunwind() { return has_loaded_libunwind() ? 1 : 0; }
