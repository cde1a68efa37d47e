// NVML's view of the cards, under GUARD_CPU_ONLY and GUARD_MEMORY_LIMIT.
#pragma once

#include "shim/check/call.hpp"
#include "shim/real/nvml_api.hpp"

namespace guard::hooks {

NvmlResult count_cards(Call& call, unsigned* count);
NvmlResult card_by_index(Call& call, unsigned index, NvmlCard* card);
NvmlResult card_by_name(Call& call, const void* name, NvmlCard* card);
NvmlResult get_card_sizes(Call& call, NvmlCard card, NvmlSizes* sizes);
NvmlResult get_card_sizes_v2(Call& call, NvmlCard card, NvmlSizesV2* sizes);

}  // namespace guard::hooks
