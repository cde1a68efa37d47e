// Holding a process to GUARD_MEMORY_LIMIT.
#pragma once

#include <optional>
#include <string_view>

#include "shim/state/ledger.hpp"

namespace guard {

// `unlimited` if there is no limit.
uint64_t limit_on(int device);

// Bytes that are set aside before the driver is asked for them, and given back unless kept.
class Reservation {
 public:
  Reservation(std::string_view api, int device) : api_(api), device_(device) {}
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  // Makes it this large. False, with a finding, if the limit refuses that.
  bool resize(uint64_t bytes);

  // Sets the size that the driver really took, whatever the limit.
  void correct(uint64_t bytes);

  // The driver granted them. The caller now owes the refund.
  uint64_t keep();

 private:
  std::string_view api_;
  int device_;
  uint64_t bytes_ = 0;
};

void refund(int device, uint64_t bytes);

bool shows_limit();

// The device's size and free bytes as the limit makes them look.
struct Sizes {
  uint64_t free;
  uint64_t total;
};
Sizes as_limited(int device, Sizes real);

}  // namespace guard
