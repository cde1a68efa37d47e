#include "shim/pjrt/jax_hooks.hpp"

#include <algorithm>
#include <utility>

#include "policies/frameworks/jax.hpp"
#include "shim/activity/waits.hpp"
#include "shim/check/caller.hpp"
#include "shim/check/scopes.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/python_code.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/pjrt/executions.hpp"
#include "shim/pjrt/exhaustion.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/pjrt/refusals.hpp"
#include "shim/process/cards.hpp"
#include "shim/transfers/transfers.hpp"

namespace guard::jax {
namespace {

using python::none;
using python::Object;
using python::parse;

constexpr const char* source =
#include "shim/pjrt/jax_hooks.inc"
    ;

constexpr char read_api[] = "jax.Array._value";
constexpr unsigned waits_or_their_count = watch::waits | watch::counting;

std::atomic<bool> has_tried_hooks{false};

// JAX's methods call each other, and only the outermost hook judges the call.
enum class Inside : uint8_t { nothing, hook, judged_download };
GUARD_THREAD_LOCAL Inside inside = Inside::nothing;

GUARD_THREAD_LOCAL std::array<bool, directions.size()> allowed_by_own_scope{};

bool is_watching(unsigned bits) { return inside == Inside::nothing && watch::any(bits); }

// A finding keeps the name of its function, so the name must outlive Python's string.
std::string_view lasting(std::string_view api) {
  for (const Word name : Words{read_api, "jax.effects_barrier"}) {
    if (name == api) return name;
  }
  return "jax.block_until_ready";
}

// Returns null, with an exception set, if there is no string.
const char* text_of(const python::Owned& string) {
  return string ? python::call<"PyUnicode_AsUTF8", const char*>(string.get()) : nullptr;
}

// One call of a JAX method, as jax_hooks.py describes it.
struct MethodCall {
  Object hooks = nullptr;  // the instance of Hooks
  Object method = nullptr;
  Object subject = nullptr;
  int is_explicit_get = 0;
  int is_explicit_put = 0;
  Object downloads = nullptr;      // a tuple of (device, bytes, abstract value)
  const char* waits_in = nullptr;  // the name for its wait, or null if it does not wait
  int device = 0;
  bool is_continued = false;  // The program's call into JAX has already waited for another array.
};

python::Owned error_type(const MethodCall& call) {
  return python::Owned(python::call<"PyObject_GetAttrString">(call.hooks, "error"));
}

// Raises JAX's own error, and returns null.
Object refuse(const MethodCall& call, const std::string& what) {
  const std::string text = "PERMISSION_DENIED: " + pjrt::explain_refusal(what);
  return python::call<"PyErr_Format">(error_type(call).get(), "%s", text.c_str());
}

// Returns false, with an exception set, if a download is refused.
bool check_downloads(const MethodCall& call, ptrdiff_t count, Caller* caller) {
  for (ptrdiff_t at = 0; at < count; ++at) {
    int device = 0;
    unsigned long long bytes = 0;
    Object aval = nullptr;
    if (!parse(python::call<"PyTuple_GetItem">(call.downloads, at), "iKO", &device, &bytes,
               &aval)) {
      python::clear_error();  // A size that is not a number is JAX's to reject.
      continue;
    }
    Transfers transfers;
    transfers.add(host, device, bytes);
    if (transfers.pass("PJRT_Buffer_ToHostBuffer", Layer::above_pjrt, caller)) continue;
    const python::Owned name(
        python::call<"PyObject_CallMethod">(call.hooks, "describe", "(O)", aval));
    if (const char* array = text_of(name)) {
      refuse(call, pjrt::describe_transfer(Direction::device_to_host, array));
    }
    return false;
  }
  return true;
}

// A compiled function's error surfaces when its result is read. The exception stays set.
void check_error(const MethodCall& call, std::string_view api) {
  Object type = nullptr;
  Object value = nullptr;
  Object traceback = nullptr;
  python::call<"PyErr_Fetch", int>(&type, &value, &traceback);
  if (python::call<"PyErr_GivenExceptionMatches", int>(type, error_type(call).get()) != 0) {
    const python::Owned message(python::call<"PyObject_Str">(value));
    const python::Owned plain(message ? python::call<"PyObject_ASCII">(message.get()) : nullptr);
    if (const char* text = text_of(plain)) pjrt::check_for_exhaustion(api, call.device, text);
  }
  python::call<"PyErr_Restore", int>(type, value, traceback);
}

// Judges a wait that has just ended.
Verdict check_wait(const MethodCall& call, Caller& caller, std::string_view api, int64_t began_ns) {
  const int64_t length_ns = monotonic_ns() - began_ns;
  const Undisturbed undisturbed;
  const bool is_meant = caller.scope.is_explicit || caller.facts.origin.intent == Intent::requested;
  const Operation wait{.kind = Kind::sync,
                       .api = api,
                       .device = call.device,
                       .direction = Direction::device_to_host,
                       .wait_ns = static_cast<uint64_t>(length_ns),
                       .is_hidden = api == read_api && !is_meant,
                       .is_for_transfer = api == read_api,
                       .calls = call.is_continued ? 0U : 1U};
  if (wait.calls > 0) spend_wait(api);
  // Waiting for an older result costs nothing while a newer one keeps the device busy.
  const auto drained = pjrt::is_executing() ? std::nullopt : std::optional(all_streams);
  return report_wait(caller, wait, began_ns, drained);
}

Object run(const MethodCall& call, Inside state) {
  const Inside outer = std::exchange(inside, std::max(inside, state));
  const Object result =
      python::call<"PyObject_CallFunctionObjArgs">(call.method, call.subject, Object{});
  inside = outer;
  return result;
}

// call(the fields of a MethodCall) -> the method's result
Object call_method(Object /*self*/, Object arguments) {
  MethodCall call;
  if (!parse(arguments, "OOO(pp)O|zi", &call.hooks, &call.method, &call.subject,
             &call.is_explicit_get, &call.is_explicit_put, &call.downloads, &call.waits_in,
             &call.device)) {
    return nullptr;
  }
  const ptrdiff_t downloads =
      is_watching(watch::downloads) ? python::call<"PyTuple_Size", ptrdiff_t>(call.downloads) : 0;
  const bool is_timed = call.waits_in != nullptr && is_watching(waits_or_their_count);
  std::optional<Caller> caller;  // One walk of the stack serves the downloads and the wait.
  if (downloads > 0 || is_timed) {
    run_first_call_once();
    const OwnScope scope(Direction::device_to_host,
                         call.is_explicit_get + call.is_explicit_put > 0);
    if (is_timed) {
      const Undisturbed undisturbed;
      caller.emplace();
    }
    if (!check_downloads(call, downloads, caller ? &*caller : nullptr)) return nullptr;
  }
  const Inside state = downloads > 0 ? Inside::judged_download : Inside::hook;
  if (!caller) return run(call, state);

  if (!caller->facts.origin.waits_stand_alone) {
    const python::Owned answer(python::call<"PyObject_CallMethod">(call.hooks, "has_waited", ""));
    if (!answer) return nullptr;
    call.is_continued = python::call<"PyObject_IsTrue", int>(answer.get()) == 1;
  }
  const std::string_view api = lasting(call.waits_in);
  const int64_t began_ns = monotonic_ns();
  std::optional<WaitInProgress> waiting(std::in_place, api, &*caller);
  pjrt::just_downloaded = nullptr;
  python::Owned result(run(call, state));
  waiting.reset();
  if (!result) {
    check_error(call, api);
  } else if (check_wait(call, *caller, api, began_ns) == Verdict::refused) {
    result.reset();
    return refuse(call, "wait in " + std::string(api));
  }
  return result.release();
}

// note_own_scope(direction, allows)
Object note_own_scope(Object /*self*/, Object arguments) {
  unsigned direction = 0;
  int allows = 0;
  if (!parse(arguments, "Ip", &direction, &allows)) return nullptr;
  if (direction < directions.size()) allowed_by_own_scope[direction] = allows != 0;
  return none();
}

// read_pools()
Object read_pools(Object /*self*/, Object /*arguments*/) {
  read_pool_use();
  return none();
}

constexpr python::Function functions[] = {
    {"call", call_method}, {"note_own_scope", note_own_scope}, {"read_pools", read_pools}};

bool is_imported() {
  const Object modules = python::call<"PyImport_GetModuleDict">();
  return python::call<"PyDict_GetItemString">(modules, "jax") != nullptr;
}

int install_once(void* /*nothing*/) {
  if (!is_imported() || has_tried_hooks.exchange(true)) return 0;
  pjrt::has_unfit_jax = !python::install_module(frameworks::jax_hooks_file, source, functions);
  return 0;
}

}  // namespace

void install_hooks() {
  if (!has_tried_hooks) python::run_with_gil(install_once);
}

bool download_is_judged() { return inside == Inside::judged_download; }

OwnScope::OwnScope(Direction direction, bool is_explicit)
    : is_open_(is_explicit || allowed_by_own_scope[static_cast<size_t>(direction)]) {
  if (is_open_) push_scope(Scope{.levels = {}, .is_explicit = true}.inside(current_scope()));
}

OwnScope::~OwnScope() {
  if (is_open_) pop_scope();
}

}  // namespace guard::jax
