#include "shim/transfers/transfers.hpp"
#include "policies/sizes.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/activity/recording.hpp"
#include "shim/activity/storms.hpp"
#include "shim/check/caller.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/lifecycle/lifecycle.hpp"
#include "shim/pjrt/executions.hpp"
#include "shim/pjrt/exhaustion.hpp"
#include "shim/pjrt/hooks.hpp"
#include "shim/pjrt/jax_hooks.hpp"
#include "shim/pjrt/plugin.hpp"
#include "shim/pjrt/refusals.hpp"

namespace guard::pjrt {
namespace {

struct Copied {
  std::optional<Place> to, from;
  uint64_t bytes;
};

// `measure` gives what the call copies, and `name` its type and shape.
template <typename Arguments, typename Size, typename Name>
Error make(Slot slot, std::string_view api, Arguments* arguments, Size measure, Name name) {
  if (watch::any(watch::transfers) && arguments->head.size >= sizeof *arguments &&
      !jax::download_is_judged()) {
    run_first_call_once();
    const auto [to, from, bytes] = measure();
    const Direction direction = from == host ? Direction::host_to_device
                                : to == host ? Direction::device_to_host
                                             : Direction::device_to_device;
    const jax::OwnScope scope(direction);
    Transfers transfers;
    transfers.add(to, from, bytes);
    if (!transfers.pass(api, Layer::pjrt)) {
      return refusal(describe_transfer(direction, name()));
    }
  }
  const Error error = call(slot, arguments);
  if (arguments->head.size < sizeof *arguments) return error;
  if (error != nullptr) {
    check_for_exhaustion(api, measure().to.value_or(no_device), error);
    return error;
  }
  // The driver sees the copy later, on a thread that has no line of the program's.
  if (is_sample_due()) {
    run_first_call_once();
    sample_for_storm(copy_of(measure().bytes, api));
  }
  if (watch::any(watch::recording | watch::budgets)) {
    run_first_call_once();
    note_work(Work::copy);
    const auto [to, from, bytes] = measure();
    Transfers made;
    made.add(to, from, bytes);
    if (watch::any(watch::budgets) && !made.empty()) spend_from_budgets(Measure::transfers, api, 1);
  }
  return nullptr;
}

template <typename Target>
Error copy(Slot slot, std::string_view api, Copy<Target>* arguments) {
  const auto measure = [&] {
    return Copied{place_of(arguments->target), place_of(arguments->source),
                  size_of(arguments->source).value_or(0)};
  };
  return make(slot, api, arguments, measure, [&] { return describe_array(arguments->source); });
}

}  // namespace

bool is_spent_at_pjrt() {
  const Undisturbed undisturbed;
  return Caller().facts.origin.is_asked_at_pjrt();
}

Error buffer_from_host(FromHost* arguments) {
  const auto measure = [&] {
    uint64_t bytes = bytes_per_element(arguments->element_type);
    for (size_t at = 0; at < arguments->dimensions.count; ++at) {
      bytes = saturating_multiply(bytes, arguments->dimensions.items[at]);
    }
    const Memory memory = arguments->memory;
    return Copied{memory != nullptr ? place_of(memory) : place_of(arguments->device), host, bytes};
  };
  return make(Slot::from_host, "PJRT_Client_BufferFromHostBuffer", arguments, measure,
              [&] { return describe_array(arguments->element_type, arguments->dimensions); });
}

Error buffer_to_host(ToHost* arguments) {
  const bool asks_for_size =
      arguments->head.size >= sizeof *arguments && arguments->target == nullptr;
  if (asks_for_size) return call(Slot::to_host, arguments);
  warn_if_unfit();
  just_downloaded = arguments->source;
  const auto measure = [&] { return Copied{host, place_of(arguments->source), arguments->bytes}; };
  return make(Slot::to_host, "PJRT_Buffer_ToHostBuffer", arguments, measure,
              [&] { return describe_array(arguments->source); });
}

Error copy_buffer_to_device(Copy<Device>* arguments) {
  return copy(Slot::copy_to_device, "PJRT_Buffer_CopyToDevice", arguments);
}

Error copy_buffer_to_memory(Copy<Memory>* arguments) {
  return copy(Slot::copy_to_memory, "PJRT_Buffer_CopyToMemory", arguments);
}

}  // namespace guard::pjrt
