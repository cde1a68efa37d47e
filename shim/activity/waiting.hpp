#pragma once

#include "shim/report/ongoing_waits.hpp"

namespace guard {

// Held round a call that waits, so that the log's heartbeat can name it if it lasts.
class WaitInProgress {
 public:
  // `api` is a literal.
  explicit WaitInProgress(std::string_view api);
  ~WaitInProgress() { OngoingWaits::end(slot_); }
  WaitInProgress(const WaitInProgress&) = delete;
  WaitInProgress& operator=(const WaitInProgress&) = delete;

 private:
  OngoingWaits::Slot* slot_ = nullptr;
};

}  // namespace guard
