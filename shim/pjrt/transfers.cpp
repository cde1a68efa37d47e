#include "shim/pjrt/transfers.hpp"

#include "policies/sizes.hpp"
#include "shim/activity/recording.hpp"
#include "shim/lifecycle/first_call.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/pjrt/refusal.hpp"
#include "shim/transfers/transfers.hpp"

namespace guard::hooks {
namespace {

using namespace pjrt;

// `describe` adds the call's copy to a Transfers.
template <typename Arguments, typename Describe>
Error make(Slot slot, std::string_view api, Arguments* arguments, Describe describe) {
  if (watch::any(watch::transfers) && arguments->head.size >= sizeof *arguments) {
    note_call();
    Transfers transfers;
    describe(transfers);
    if (!transfers.pass(api, Layer::pjrt)) return refusal();
  }
  const Error error = call(slot, arguments);
  // The driver sees the copy later, on a thread that has no line of the program's.
  if (watch::any(watch::recording) && error == nullptr) {
    note_call();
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

}  // namespace

Error buffer_from_host(FromHost* arguments) {
  return make(Slot::from_host, "PJRT_Client_BufferFromHostBuffer", arguments, [&](auto& transfers) {
    uint64_t bytes = bytes_per_element(arguments->element_type);
    for (size_t at = 0; at < arguments->dimensions.count; ++at) {
      bytes = product(bytes, arguments->dimensions.items[at]);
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

}  // namespace guard::hooks
