// The waits that have not ended, so that the log can say where a process is stuck.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "shim/report/places.hpp"

namespace guard {

// It takes no lock and no heap.
class OngoingWaits {
 public:
  struct Wait {
    const NamedLine* place;  // may be null
    const char* api;
    int64_t began_ns;
  };

  // Null if too many threads are waiting already.
  struct Slot;
  Slot* begin(const Wait& wait);
  static void end(Slot* slot);

  // The oldest that began by then. A wait at a user's line goes before a library's own thread's.
  [[nodiscard]] std::optional<Wait> oldest(int64_t begun_by_ns) const;

  struct alignas(64) Slot {
    std::atomic<bool> is_taken{false};
    std::atomic<const NamedLine*> place{nullptr};
    std::atomic<const char*> api{nullptr};
    std::atomic<int64_t> began_ns{0};  // written last and cleared first
  };

 private:
  std::array<Slot, 128> slots_;
};

}  // namespace guard
