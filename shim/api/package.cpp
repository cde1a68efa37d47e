// The Python package calls these functions. Returned strings are JSON, freed with guard_free_text.
#include <cstring>

#include "policies/ownership.hpp"
#include "policies/words.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/recording.hpp"
#include "shim/check/check.hpp"
#include "shim/check/scopes.hpp"
#include "shim/host/environment.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/reserve.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/pjrt/memory.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/cells.hpp"
#include "shim/report/json.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/strict.hpp"
#include "shim/report/supervisor.hpp"
#include "shim/stack/python.hpp"
#include "shim/stack/python_tasks.hpp"

using namespace guard;

GUARD_EXPORT void guard_free_text(char* text) { std::free(text); }

GUARD_EXPORT char* guard_describe() {
  const std::string settings = json_array(describe_settings(), [](const auto& setting) {
    return Members()
        .text("name", setting.name)
        .text("type", setting.type)
        .raw("words", json_array(setting.words, json_string))
        .text("default", setting.fallback)
        .text("help", setting.help)
        .object();
  });
  return strdup(Members()
                    .text("version", GUARD_VERSION)
                    .raw("settings", settings)
                    .raw("directions", json_array(direction_words, json_string))
                    .object()
                    .c_str());
}

// Returns the settings, errors and warnings of a process that starts with this environment.
GUARD_EXPORT char* guard_read_settings(char** environment) {
  start();
  Reading reading = read_settings(variables_starting_with("GUARD_", environment));
  read_suppressions(reading.settings.suppressions, reading.errors);
  return strdup(Members()
                    .raw("errors", json_array(reading.errors, json_string))
                    .raw("warnings", json_array(reading.warnings, json_string))
                    .raw("values", to_json(reading.settings))
                    .object()
                    .c_str());
}

// Parses the `memory` argument of Python's budget().
GUARD_EXPORT char* guard_read_memory_budget(const char* text) {
  uint64_t bytes = 0;
  const auto parse_error = read_memory_budget(unwrap(text), bytes);
  const std::string error = parse_error ? parse_error->cause + "; " + parse_error->fix : "";
  return strdup(Members().number("bytes", bytes).text("error", error).object().c_str());
}

// Returns a file's path from its top-level package on, or null if the file is not installed.
GUARD_EXPORT char* guard_installed_path(const char* path) {
  std::vector<Frame> frames(1);
  frames[0].language = Frame::Language::python;
  frames[0].path = path;
  place_python_frames(frames);
  return strdup(is_installed(frames[0]) ? json_string(frames[0].package_path).c_str() : "null");
}

// Reads a time as the settings do. The answer is in milliseconds, or null if it is not a time.
GUARD_EXPORT char* guard_read_time(const char* text) {
  const auto milliseconds = parse_milliseconds(unwrap(text));
  return strdup(milliseconds ? std::to_string(*milliseconds).c_str() : "null");
}

GUARD_EXPORT Budget* guard_begin_python_budget() { return open_budget(Budget::Opener::python); }

GUARD_EXPORT void guard_add_cached_memory(Budget* budget, uint64_t bytes, int is_from_all_caches) {
  add_cached_memory(*budget, bytes, is_from_all_caches != 0);
}

GUARD_EXPORT void guard_take_pjrt_peaks(int on) { pjrt::take_peaks(on != 0); }

GUARD_EXPORT void guard_cannot_enforce(const char* message) { cannot_enforce(message); }

GUARD_EXPORT unsigned guard_end_python_budget(Budget* budget) { return close_budget(budget); }

// The simulator calls this on the thread that reads a value which it did not compute. `sizes` says
// whether the value decides a tensor's size. It may be inside a driver call, so none is made here.
GUARD_EXPORT void guard_report_uncomputed(const char* operation, int sizes) {
  if (!is_active() || open_reporter.load() == nullptr || is_short_of_memory()) return;
  const std::string_view name = operation != nullptr ? operation : "an unknown operation";
  note_uncomputed(name);
  check({.kind = Kind::uncomputed,
         .api = name,
         .is_informational = true,
         .decides_size = sizes != 0});
}

// Registers a notebook cell, so that findings can quote it. `text` is its source as Python ran it.
GUARD_EXPORT void guard_name_cell(const char* path, uint64_t number, const char* text) {
  Cell cell{number, {}};
  for (std::string_view rest = text; !rest.empty();) {
    const size_t end = std::min(rest.find('\n'), rest.size() - 1);
    cell.lines.emplace_back(trim(rest.substr(0, end + 1)));
    rest.remove_prefix(end + 1);
  }
  name_cell(path, std::move(cell));
}

GUARD_EXPORT char* guard_findings() {
  const Reporter* reporter = open_reporter.load();
  return strdup(reporter != nullptr ? reporter->sites().to_json().c_str() : "[]");
}

GUARD_EXPORT void guard_add_supervisor(const char* folder) { add_supervisor(folder); }

// Makes each site print its next refusal in full, even if it has been explained before.
GUARD_EXPORT void guard_explain_again() {
  if (const Reporter* reporter = open_reporter.load()) {
    reporter->sites().for_each([](SiteRecord& record) { record.explain_again(); });
  }
}

GUARD_EXPORT void guard_begin_recording() { begin_recording(); }

GUARD_EXPORT void guard_end_recording() { end_recording(); }

GUARD_EXPORT char* guard_take_recorded_work() { return strdup(take_recorded_work().c_str()); }

// These three tie scopes to asyncio tasks.
GUARD_EXPORT int guard_learn_task_variable(PythonObject context, PythonObject variable) {
  return learn_task_variable(context, variable) ? 1 : 0;
}

GUARD_EXPORT void guard_give_scope_to_task(uint64_t number) { give_scope_to_task(number); }

GUARD_EXPORT void guard_pop_task_scope(uint64_t number) { pop_task_scope(number); }
