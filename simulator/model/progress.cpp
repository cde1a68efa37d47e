#include "model/progress.h"

#include <algorithm>

namespace cudasim {

// The comparison is cyclic, as CU_STREAM_WAIT_VALUE_GEQ's is.
bool Gate::is_open() {
  has_opened =
      has_opened || static_cast<int32_t>(__atomic_load_n(word, __ATOMIC_ACQUIRE) - least) >= 0;
  return has_opened;
}

bool Mark::is_finished() const {
  return (time == Clock::time_point{} || time <= Clock::now()) &&
         std::ranges::all_of(gates, [](const auto& gate) { return gate->is_open(); });
}

}  // namespace cudasim
