// Classifies a copy as implicit, requested or internal. A passage is a run of one framework's
// frames with none of the program's between them. Its entry is the one that the program called.
//
// 1. A copy is internal if the passage next to it runs through a part of the framework that
//    handles no data of the program's, or if a kernel's launcher uploads it without waiting.
// 2. Otherwise that passage's entry decides, so a framework's own use of its explicit calls, as in
//    printing a tensor, stays implicit.
// 3. A passage that only continues an outer call leaves the decision to that call, if it is itself
//    a plain copy. It continues one when an override calls back into a private or nested function,
//    and when a dispatcher's handler carries out the operator that it was handed.
#include "policies/origin.hpp"

#include <algorithm>
#include <span>

#include "policies/frameworks/all.hpp"
#include "policies/ownership.hpp"
#include "policies/site.hpp"

namespace guard {
namespace {

using Frames = std::span<const Frame>;

bool is_in(Words code, const Frame* frame) {
  return frame != nullptr &&
         (matches_any_glob(code, frame->function) || matches_any_glob(code, frame->package_path));
}

// Generated code does the program's work, though its name may end in its generator's path.
bool is_programs(const Frame& frame) {
  return frame.path.starts_with("<eval") ||
         (author_of(frame) == Author::program && framework_of(frame) == nullptr);
}

struct Passage {
  const Framework* framework = nullptr;
  std::vector<const Frame*> frames;  // innermost first, without relays
  Frames rest;                       // the frames beyond it

  // Collects the frames of `known`, or if that is null, of the framework nearest to the driver.
  Passage(Frames stack, const Framework* known) : framework(known), rest(stack) {
    for (int nameless = 0; !rest.empty();) {
      const Frame& frame = rest.front();
      rest = rest.subspan(1);
      if (runs_python(frame, nameless)) break;
      if (is_programs(frame) && (frame.is_python() || !frames.empty())) break;
      const Framework* here = framework_of(frame);
      if (here == nullptr || here->copies == Copies::none) continue;
      if (framework == nullptr) framework = here;
      if (here == framework && !is_in(here->relays, &frame)) frames.push_back(&frame);
    }
  }

  [[nodiscard]] Passage next() const { return {rest, framework}; }

  [[nodiscard]] bool has(Words code) const {
    return std::any_of(frames.begin(), frames.end(), [&](auto* at) { return is_in(code, at); });
  }

  // A decorator's wrapper is a nested function, and says nothing about the call.
  [[nodiscard]] const Frame* entry() const {
    const auto is_named = [](const Frame* frame) { return !frame->is_nested; };
    const auto found = std::find_if(frames.rbegin(), frames.rend(), is_named);
    return found != frames.rend() ? *found : nullptr;
  }

  [[nodiscard]] bool is_explicit() const {
    return is_in(framework->explicit_calls, entry()) || has(framework->explicit_within);
  }

  // Whether the program called something other than the framework's public interface.
  [[nodiscard]] bool is_callback() const {
    if (frames.empty()) return true;
    const std::string& name = frames.back()->function;
    return frames.back()->is_nested || (name.starts_with('_') && !name.ends_with("__"));
  }
};

bool is_bookkeeping(const Passage& native, const Passage& python) {
  const Framework& framework = *python.framework;
  return native.has(framework.bookkeeping) || python.has(framework.bookkeeping) ||
         (!python.frames.empty() && is_in(framework.bookkeepers, python.frames.front()));
}

// Looks at the frame that called the copy operator, or CUDA itself. Device-independent code uploads
// the program's data, but code in a kernel library uploads only its kernel's parameters.
KernelUploads find_kernel_uploads(const Passage& native) {
  const Dispatcher& dispatcher = native.framework->dispatcher;
  const auto is_copy = [&](const Frame* frame) { return is_in(dispatcher.copy_operators, frame); };
  const auto caller = std::find_if(native.frames.rbegin(), native.frames.rend(), is_copy).base();
  if (caller == native.frames.end() ||
      !matches_any_glob(dispatcher.kernel_libraries, base_name((*caller)->path))) {
    return KernelUploads::none;
  }
  return caller == native.frames.begin() ? KernelUploads::all : KernelUploads::pinned;
}

// If a dispatch handler is running an operator, moves both passages out to that operator's caller.
bool leave_handler(Passage& native, Passage& python) {
  const Dispatcher& dispatcher = python.framework->dispatcher;
  if (python.frames.empty()) return false;
  const bool is_handlers = python.has(dispatcher.handlers) && native.is_explicit();
  if (!is_handlers && !native.has(dispatcher.replays)) return false;

  const Frames outward(python.frames.front(), python.rest.data() + python.rest.size());
  const auto is_handler = [&](const Frame& frame) { return is_in(dispatcher.handlers, &frame); };
  const auto handler = std::find_if(outward.begin(), outward.end(), is_handler);
  for (Passage outer = native; handler != outward.end() && !outer.rest.empty();) {
    outer = outer.next();
    if (!outer.has(dispatcher.operators) && !outer.has(dispatcher.replays)) continue;
    native = outer;
    python = Passage({handler + 1, outward.end()}, python.framework);
    return true;
  }
  return false;
}

bool continues_explicit_call(Passage python) {
  while (!python.is_explicit() && python.is_callback() && !python.rest.empty()) {
    python = python.next();
  }
  return python.is_explicit();
}

void classify(Passage native, Passage python, Origin& origin) {
  const Framework& framework = *origin.framework;
  const bool is_copy = native.has(framework.dispatcher.copy_operators);
  while (is_copy && leave_handler(native, python)) continue;

  if (python.is_explicit()) {
    origin.intent = Intent::requested;
  } else if (python.frames.empty() || continues_explicit_call(python)) {
    if (native.is_explicit()) origin.intent = Intent::requested;
    origin.needs_probe_symbol = !native.frames.empty() && framework.bindings.size() > 0;
  }
  // An operator that fetches a value by itself hides a transfer, however it was called.
  const bool is_read = !is_copy && origin.kernel_uploads == KernelUploads::all;
  origin.is_unclassified |=
      (native.has(framework.dispatcher.replays) && !is_read) ||
      (origin.needs_probe_symbol && !is_in(framework.bindings, native.entry()));
}

const SpecialFix* find_fix(std::span<const SpecialFix> fixes, const Passage& native,
                           const Passage& python) {
  const SpecialFix* found = nullptr;
  for (const SpecialFix& special : fixes) {
    if (native.has(special.calls) || python.has(special.calls)) found = &special;
  }
  return found;
}

const Framework* framework_with(Words Framework::*functions, const Stack& stack) {
  for (const Framework* framework : frameworks::all) {
    const auto is_one = [&](const Frame& frame) { return is_in(framework->*functions, &frame); };
    if (std::any_of(stack.native.begin(), stack.native.end(), is_one)) return framework;
  }
  return nullptr;
}

// A tuner calls Triton and the code that it has generated, so the search goes on past those.
const Framework* find_tuner(const Stack& stack) {
  for (const Frame& frame : stack.python) {
    if (is_generated(frame)) continue;
    if (is_programs(frame) && !is_tritons(frame)) break;
    for (const Framework* framework : frameworks::all) {
      if (is_in(framework->tuning, &frame)) return framework;
    }
  }
  return nullptr;
}

}  // namespace

Intent Origin::intent_of(const Operation& transfer) const {
  const bool is_kernels = kernel_uploads == KernelUploads::all ||
                          (kernel_uploads == KernelUploads::pinned && transfer.is_pinned);
  const bool is_upload = transfer.direction == Direction::host_to_device;
  return intent == Intent::implicit && is_upload && is_kernels ? Intent::internal : intent;
}

bool Origin::is_asked_at_pjrt() const {
  return framework != nullptr && framework->copies == Copies::through_pjrt &&
         special_wait_fix == nullptr;
}

Origin find_origin(const Stack& stack) {
  if (const Framework* builder = framework_with(&Framework::pool_builders, stack)) {
    return {builder, Intent::internal, true};
  }
  if (const Framework* tuner = find_tuner(stack)) {
    return {.framework = tuner, .intent = Intent::internal, .is_tuning = true};
  }
  Passage native(stack.native, nullptr);
  const Passage python(stack.python, native.framework);
  const Framework* framework = native.framework = python.framework;
  if (framework == nullptr) {
    if (!stack.python_is_unreadable) return {};
    return {.framework = &frameworks::unknown, .is_unclassified = true};
  }

  Origin origin{framework};
  if (framework->copies == Copies::internal) origin.intent = Intent::internal;
  origin.is_unclassified = framework->copies == Copies::unclassified ||
                           (stack.python_is_unreadable && framework->copies != Copies::internal);
  origin.is_background = stack.python.empty() && author_of(find_site(stack)) != Author::program;
  origin.kernel_uploads = find_kernel_uploads(native);
  origin.is_unkept_download = native.has(framework->unkept_downloads);
  origin.waits_stand_alone =
      !python.frames.empty() && is_in(framework->separate_waits, python.frames.back());
  origin.special_fix = find_fix(framework->special_fixes, native, python);
  origin.special_wait_fix = find_fix(framework->special_wait_fixes, native, python);
  origin.special_context_fix = find_fix(framework->special_context_fixes, native, python);
  if (const Frame* entry = python.entry() != nullptr ? python.entry() : native.entry()) {
    origin.is_synchronize = matches_any_glob({"*[sS]ynchronize*", "*barrier"}, entry->function);
    origin.entry_hash = std::hash<std::string>()(entry->function);
  }
  if (is_bookkeeping(native, python)) {
    origin.intent = Intent::internal;
  } else {
    classify(native, python, origin);
  }
  return origin;
}

const Framework* framework_cached_by(std::string_view module_path) {
  for (const Framework* framework : frameworks::all) {
    if (matches_any_glob(framework->cache_modules, base_name(module_path))) return framework;
  }
  return nullptr;
}

const Framework* find_worker_framework(const Stack& stack) {
  return framework_with(&Framework::worker, stack);
}

}  // namespace guard
