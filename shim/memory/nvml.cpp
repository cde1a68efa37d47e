#include "shim/memory/nvml.hpp"

#include "policies/sizes.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/pools.hpp"
#include "shim/memory/sizes.hpp"
#include "shim/real/libraries.hpp"

namespace guard::hooks {
namespace {

NvmlResult make(Call& call) { return static_cast<NvmlResult>(call()); }

bool hides_cards() { return settings().enforcing() && settings().cpu_only; }

// NVML is asked first, as it has its own errors for a call that comes before nvmlInit.
NvmlResult find_card(Call& call, NvmlCard* card, NvmlResult if_absent) {
  const NvmlResult result = make(call);
  if (result != nvml_success || !hides_cards()) return result;
  *card = nullptr;
  return if_absent;
}

// Returns whether it changed them.
bool show_limit(NvmlCard card, auto& sizes) {
  note_size_query();
  if (!shows_limit() || limited_total(sizes.total) == sizes.total) return false;
  const Undisturbed undisturbed;
  std::array<char, nvml_longest_uuid> uuid{};
  GUARD_REAL(nvmlDeviceGetUUID, card, uuid.data(), nvml_longest_uuid);
  refresh_pools();
  sizes.total = limited_total(sizes.total);
  sizes.free = std::min<uint64_t>(sizes.free, rest(sizes.total, held_on_card(uuid.data())));
  sizes.used = sizes.total - sizes.free;
  return true;
}

}  // namespace

NvmlResult count_cards(Call& call, unsigned* count) {
  const NvmlResult result = make(call);
  if (result == nvml_success && hides_cards()) *count = 0;
  return result;
}

NvmlResult card_by_index(Call& call, unsigned /*index*/, NvmlCard* card) {
  return find_card(call, card, nvml_invalid_argument);
}

NvmlResult card_by_name(Call& call, const void* /*name*/, NvmlCard* card) {
  return find_card(call, card, nvml_not_found);
}

NvmlResult get_card_sizes(Call& call, NvmlCard card, NvmlSizes* sizes) {
  const NvmlResult result = make(call);
  if (result == nvml_success) show_limit(card, *sizes);
  return result;
}

NvmlResult get_card_sizes_v2(Call& call, NvmlCard card, NvmlSizesV2* sizes) {
  const NvmlResult result = make(call);
  if (result == nvml_success && show_limit(card, *sizes)) sizes->reserved = 0;
  return result;
}

}  // namespace guard::hooks
