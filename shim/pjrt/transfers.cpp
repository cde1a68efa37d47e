#include "shim/transfers/transfers.hpp"
#include "policies/sizes.hpp"
#include "shim/activity/recording.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/pjrt/hooks.hpp"
#include "shim/pjrt/plugin.hpp"

namespace guard::hooks {
namespace {

using namespace pjrt;

// `describe` adds the call's copy to a Transfers.
template <typename Arguments, typename Describe>
Error make(Slot slot, std::string_view api, Arguments* arguments, Describe describe) {
  if (watch::any(watch::transfers) && arguments->head.size >= sizeof *arguments) {
    run_first_call_once();
    Transfers transfers;
    describe(transfers);
    if (!transfers.pass(api, Layer::pjrt)) return refusal();
  }
  const Error error = call(slot, arguments);
  // The driver sees the copy later, on a thread that has no line of the program's.
  if (watch::any(watch::recording) && error == nullptr) {
    run_first_call_once();
    note_work(Work::copy);
  }
  return error;
}

template <typename Target>
Error copy(Slot slot, std::string_view api, Copy<Target>* arguments) {
  return make(slot, api, arguments, [&](Transfers& transfers) {
    transfers.add(place_of(arguments->target), place_of(arguments->source),
                  size_of(arguments->source).value_or(0));
  });
}

constexpr char text[] = "cudaguard refused this transfer; its message on standard error says why";
constexpr List<char> message{text, sizeof text - 1};

Error sentinel() { return reinterpret_cast<Error>(text); }

}  // namespace

Error buffer_from_host(FromHost* arguments) {
  return make(Slot::from_host, "PJRT_Client_BufferFromHostBuffer", arguments, [&](auto& transfers) {
    uint64_t bytes = bytes_per_element(arguments->element_type);
    for (size_t at = 0; at < arguments->dimensions.count; ++at) {
      bytes = saturating_multiply(bytes, arguments->dimensions.items[at]);
    }
    const Memory memory = arguments->memory;
    transfers.add(memory != nullptr ? place_of(memory) : place_of(arguments->device), host, bytes);
  });
}

Error buffer_to_host(ToHost* arguments) {
  const bool asks_for_size =
      arguments->head.size >= sizeof *arguments && arguments->target == nullptr;
  if (asks_for_size) return call(Slot::to_host, arguments);
  return make(Slot::to_host, "PJRT_Buffer_ToHostBuffer", arguments, [&](Transfers& transfers) {
    transfers.add(host, place_of(arguments->source), arguments->bytes);
  });
}

Error copy_buffer_to_device(Copy<Device>* arguments) {
  return copy(Slot::copy_to_device, "PJRT_Buffer_CopyToDevice", arguments);
}

Error copy_buffer_to_memory(Copy<Memory>* arguments) {
  return copy(Slot::copy_to_memory, "PJRT_Buffer_CopyToMemory", arguments);
}

Error refusal() {
  if (!has(*real_table, Slot::set_event)) return sentinel();
  OnEvent event{{sizeof event}, nullptr};
  if (const Error failure = call(Slot::create_event, &event)) return failure;
  SetEvent outcome{{sizeof outcome}, event.event, permission_denied, message};
  Error error = call(Slot::set_event, &outcome);
  if (error == nullptr) error = call(Slot::event_error, &event);
  call(Slot::destroy_event, &event);
  return error;
}

void destroy_error(Question<Error, int>* arguments) {
  if (arguments->subject != sentinel()) call<void>(Slot::destroy_error, arguments);
}

void get_error_message(Question<Error, List<char>>* arguments) {
  if (arguments->subject != sentinel()) return call<void>(Slot::error_message, arguments);
  arguments->answer = message;
}

Error get_error_code(Question<Error, int>* arguments) {
  if (arguments->subject != sentinel()) return call(Slot::error_code, arguments);
  arguments->answer = permission_denied;
  return nullptr;
}

}  // namespace guard::hooks
