#include "shim/pjrt/refusals.hpp"

#include <map>
#include <memory>

#include "policies/site.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/report/escaping.hpp"
#include "shim/report/project.hpp"
#include "shim/report/wording.hpp"
#include "shim/stack/trace.hpp"

namespace guard::pjrt {
namespace {

constexpr Words element_types = {"invalid",
                                 "bool",
                                 "int8",
                                 "int16",
                                 "int32",
                                 "int64",
                                 "uint8",
                                 "uint16",
                                 "uint32",
                                 "uint64",
                                 "float16",
                                 "float32",
                                 "float64",
                                 "bfloat16",
                                 "complex64",
                                 "complex128",
                                 "float8_e5m2",
                                 "float8_e4m3fn",
                                 "float8_e4m3b11fnuz",
                                 "float8_e5m2fnuz",
                                 "float8_e4m3fnuz",
                                 "int4",
                                 "uint4",
                                 "token",
                                 "int2",
                                 "uint2",
                                 "float8_e4m3",
                                 "float8_e3m4",
                                 "float8_e8m0fnu",
                                 "float4_e2m1fn"};

// The errors that we have made for an older plugin. Each is the address of its text.
using Sentinels = Locked<std::map<Error, std::unique_ptr<std::string>>>;

Error make_sentinel(const std::string& text) {
  auto kept = std::make_unique<std::string>(text);
  const auto error = reinterpret_cast<Error>(kept.get());
  Sentinels()->emplace(error, std::move(kept));
  return error;
}

}  // namespace

std::string describe_array(int element_type, List<int64_t> dimensions) {
  const bool is_known = static_cast<size_t>(element_type) < element_types.size();
  std::string text(is_known ? word_for(element_types, element_type) : "type");
  text += "[";
  for (size_t at = 0; at < dimensions.count; ++at) {
    text += (at > 0 ? "," : "") + std::to_string(dimensions.items[at]);
  }
  return text + "]";
}

std::string describe_array(Buffer buffer) {
  return describe_array(
      ask<int>(Slot::buffer_type, buffer).value_or(0),
      ask<List<int64_t>>(Slot::buffer_dimensions, buffer).value_or(List<int64_t>{}));
}

std::string describe_transfer(Direction direction, const std::string& array) {
  return guard::describe_transfer(direction) + " of " + array;
}

// The text starts as that of JAX's own guard does, because programs and tests look for those words.
std::string explain_refusal(const std::string& what) {
  const Undisturbed undisturbed;
  Trace trace;
  const Stack& stack = trace.stack();
  return "Disallowed " + what + " at " +
         printable(describe(find_site(stack), find_user_site(stack))) +
         "; cudaguard's message on standard error says why";
}

Error refusal(const std::string& what) {
  const std::string text = explain_refusal(what);
  if (!has(*real_table, Slot::set_event)) return make_sentinel(text);
  On<Event> event{{sizeof event}, nullptr};
  if (const Error failure = call(Slot::create_event, &event)) return failure;
  SetEvent outcome{{sizeof outcome}, event.subject, permission_denied, {text.data(), text.size()}};
  Error error = call(Slot::set_event, &outcome);
  if (error == nullptr) error = call(Slot::event_error, &event);
  destroy(Slot::destroy_event, event.subject);
  return error;
}

void destroy_error(On<Error>* arguments) {
  const bool is_ours = arguments->subject != nullptr && Sentinels()->erase(arguments->subject) > 0;
  if (!is_ours) call<void>(Slot::destroy_error, arguments);
}

void get_error_message(Question<Error, List<char>>* arguments) {
  if (!Sentinels()->contains(arguments->subject)) return call<void>(Slot::error_message, arguments);
  const auto* text = reinterpret_cast<const std::string*>(arguments->subject);
  arguments->answer = {text->data(), text->size()};
}

Error get_error_code(Question<Error, int>* arguments) {
  if (!Sentinels()->contains(arguments->subject)) return call(Slot::error_code, arguments);
  arguments->answer = permission_denied;
  return nullptr;
}

}  // namespace guard::pjrt
