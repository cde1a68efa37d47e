#include "shim/pjrt/refusal.hpp"

#include "shim/pjrt/plugin.hpp"

namespace guard::hooks {
namespace {

using namespace pjrt;

constexpr char text[] = "cudaguard refused this transfer; its message on standard error says why";
constexpr List<char> message{text, sizeof text - 1};

Error mark() { return reinterpret_cast<Error>(text); }

}  // namespace

Error refusal() {
  if (!has(*real_table, Slot::set_event)) return mark();
  OnEvent event{{sizeof event}, nullptr};
  if (const Error failure = call(Slot::create_event, &event)) return failure;
  SetEvent outcome{{sizeof outcome}, event.event, permission_denied, message};
  Error error = call(Slot::set_event, &outcome);
  if (error == nullptr) error = call(Slot::event_error, &event);
  call(Slot::destroy_event, &event);
  return error;
}

void destroy_error(Question<Error, int>* arguments) {
  if (arguments->subject != mark()) call<void>(Slot::destroy_error, arguments);
}

void get_error_message(Question<Error, List<char>>* arguments) {
  if (arguments->subject != mark()) return call<void>(Slot::error_message, arguments);
  arguments->answer = message;
}

Error get_error_code(Question<Error, int>* arguments) {
  if (arguments->subject != mark()) return call(Slot::error_code, arguments);
  arguments->answer = permission_denied;
  return nullptr;
}

}  // namespace guard::hooks
