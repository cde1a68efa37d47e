#include "shim/report/strict.hpp"

#include <cstdlib>

#include "shim/host/undisturbed.hpp"
#include "shim/process/configuration.hpp"
#include "shim/report/outcome.hpp"
#include "shim/report/output.hpp"
#include "shim/report/reporter.hpp"
#include "shim/report/text.hpp"

namespace guard {

void cannot_enforce(const std::string& message) {
  const Undisturbed undisturbed;
  if (warn_if_new(Topic::unenforced, message)) fail_if_strict();
}

void cannot_guard(const std::string& what) {
  if (!settings().checks_work()) return;
  cannot_enforce("this version cannot guard the program's " + what +
                 ", so no policy applies to them");
}

void fail_if_strict() {
  if (!settings().is_strict()) return;
  print_line(settings().given.contains("GUARD_STRICT")
                 ? "failed because of GUARD_STRICT and the warning above"
                 : "failed because of GUARD_STRICT and the warning above; a gate is strict unless "
                   "it has --no-strict or GUARD_STRICT=0");
  note_violation(Verdict::failed);
  if (settings().on_violation != OnViolation::abort || !settings().enforcing()) return;
  Reporter* reporter = open_reporter.load();
  if (reporter != nullptr && reporter->belongs_to_this_process()) reporter->close();
  std::abort();
}

}  // namespace guard
