#include "shim/checks/memory.hpp"

#include <algorithm>
#include <utility>

#include "policies/sizes.hpp"
#include "shim/checks/check.hpp"
#include "shim/real/driver.hpp"
#include "shim/state/accounts.hpp"
#include "shim/state/configuration.hpp"
#include "shim/state/counters.hpp"

namespace guard {

uint64_t limit_on(int device) {
  const auto& amount = settings().memory_limit;
  if (!amount) return unlimited;
  return amount->of(amount->share ? driver::total_memory(device).value_or(0) : 0);
}

Reservation::~Reservation() {
  if (bytes_ > 0) refund(device_, bytes_);
}

bool Reservation::resize(uint64_t bytes) {
  Account& account = accounts[device_];
  const uint64_t limit = limit_on(device_);
  if (bytes > bytes_ && account.try_charge(bytes - bytes_, limit)) bytes_ = bytes;
  if (bytes > bytes_ && limit != unlimited) {
    const Operation allocation{.kind = Kind::memory,
                               .api = api_,
                               .device = device_,
                               .bytes = bytes,
                               .held = account.held() - bytes_,
                               .limit = limit};
    if (check(allocation) == Verdict::refused) return false;
  }
  correct(bytes);
  return true;
}

void Reservation::correct(uint64_t bytes) {
  if (bytes < bytes_) refund(device_, bytes_ - bytes);
  if (bytes > bytes_ && !accounts[device_].try_charge(bytes - bytes_, unlimited)) return;
  bytes_ = bytes;
}

uint64_t Reservation::keep() {
  accounts[device_].note_peak();
  count(Counter::allocations);
  return std::exchange(bytes_, 0);
}

void refund(int device, uint64_t bytes) { accounts[device].refund(bytes); }

bool shows_limit() { return settings().enforcing() && settings().memory_limit; }

Sizes as_limited(int device, Sizes real) {
  if (!is_tracked(device)) return real;
  const uint64_t total = std::min(real.total, limit_on(device));
  return {std::min(real.free, rest(total, accounts[device].held())), total};
}

}  // namespace guard
