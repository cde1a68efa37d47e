#include "policies/origin.hpp"

#include <algorithm>

#include "policies/frameworks/all.hpp"
#include "policies/ownership.hpp"
#include "policies/site.hpp"
#include "policies/words.hpp"

namespace guard {
namespace {

// The frames of one framework that lie between the driver and the program.
struct Passage {
  const Framework* framework = nullptr;
  const Frame* entry = nullptr;  // the outermost
  bool is_within_explicit = false;
  bool is_replayed = false;
};

// Native frames beyond this one only called Python. One with no name may be it.
bool runs_python(const Frame& frame) {
  return is_interpreter(frame) &&
         (frame.function.empty() || listed("_PyEval_* PyEval_* _TAIL_CALL_*", frame.function));
}

// Through `framework` if that is known, else through the one nearest to the driver.
Passage passage_in(const std::vector<Frame>& frames, const Framework* framework) {
  Passage passage{framework};
  for (const Frame& frame : frames) {
    const bool is_programs = author_of(frame) == Author::program;
    if (frame.is_python() ? is_programs : runs_python(frame)) break;
    if (is_programs && passage.entry != nullptr) break;
    const Framework* here = framework_of(frame);
    if (here == nullptr || here->copies == Copies::none) continue;
    if (passage.framework == nullptr) passage.framework = here;
    if (here != passage.framework || listed(here->decorators, frame.function)) continue;
    if (listed(here->relays, frame.package_path)) continue;
    passage.entry = &frame;
    passage.is_replayed |= listed(here->unclassified_within, frame.function);
    passage.is_within_explicit |= listed(here->explicit_within, frame.function);
  }
  return passage;
}

const Framework* framework_with(std::string_view Framework::*functions, const Stack& stack) {
  for (const Framework* framework : frameworks::all) {
    const auto is_one = [&](const Frame& frame) {
      return listed(framework->*functions, frame.function);
    };
    if (std::any_of(stack.native.begin(), stack.native.end(), is_one)) return framework;
  }
  return nullptr;
}

}  // namespace

Origin find_origin(const Stack& stack) {
  if (const Framework* builder = framework_with(&Framework::pool_builders, stack)) {
    return {builder, Intent::internal, true};
  }
  const Passage native = passage_in(stack.native, nullptr);
  const Passage python = passage_in(stack.python, native.framework);
  const Framework* framework = python.framework;
  if (framework == nullptr) {
    if (!stack.python_is_unreadable) return {};
    return {.framework = &frameworks::unknown, .is_unclassified = true};
  }

  // The outermost entry decides, so a framework's own use of its explicit calls stays implicit.
  const Frame* entry = python.entry != nullptr ? python.entry : native.entry;
  Origin origin{framework};
  if (framework->copies == Copies::internal) origin.intent = Intent::internal;
  if (python.is_within_explicit ||
      (entry != nullptr && listed(framework->explicit_calls, entry->function))) {
    origin.intent = Intent::requested;
  }
  origin.needs_landmark = entry != nullptr && !entry->is_python() && !framework->bindings.empty();
  origin.is_unclassified =
      framework->copies == Copies::unclassified || native.is_replayed ||
      (stack.python_is_unreadable && framework->copies != Copies::internal) ||
      (origin.needs_landmark && !listed(framework->bindings, entry->package_path));
  origin.is_background = stack.python.empty() && author_of(find_site(stack)) != Author::program;
  return origin;
}

const Framework* find_employer(const Stack& stack) {
  return framework_with(&Framework::worker, stack);
}

}  // namespace guard
