#include "shim/memory/reservation.hpp"

#include "policies/sizes.hpp"
#include "shim/check/check.hpp"
#include "shim/host/environment.hpp"
#include "shim/memory/pools.hpp"
#include "shim/process/accounts.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"

namespace guard {

bool Reservation::reserve_slowly(uint64_t bytes) {
  if (!check_preallocation(bytes)) return false;
  const uint64_t limit = limits_on(device_).memory;
  const uint64_t taken = footprint(bytes);
  const auto fits = [&] { return resize_within(taken, limit); };
  if (fits()) return true;
  if (taken <= limit) {
    const bool has_room = settings().enforcing()
                              ? make_room(device_, fits)
                              : resize_within(taken, saturating_add(limit, trim_pools(device_)));
    if (has_room) return true;
  }
  const bool is_rounding = taken > bytes && saturating_add(held_on(device_), bytes) <= limit;
  if (!report_over_limit(bytes, bytes, is_rounding ? "; the driver takes blocks of 2 MiB" : "")) {
    return false;
  }
  resize(taken);
  return true;
}

bool Reservation::check_preallocation(uint64_t requested) const {
  const uint64_t cap = limits_on(device_).preallocation;
  if (requested <= cap) return true;
  const auto preallocating = frameworks_set_to_preallocate(find_variable);
  return check({.kind = Kind::prealloc,
                .api = api_,
                .device = device_,
                .bytes = requested,
                .follows_size_query = watch::any(watch::size_queried),
                .preallocating = preallocating}) != Verdict::refused;
}

bool Reservation::resize_within(uint64_t bytes, uint64_t limit) {
  if (bytes > bytes_ && !limits_on(device_).try_charge(bytes - bytes_, limit)) return false;
  if (bytes < bytes_) refund(device_, bytes_ - bytes);
  bytes_ = bytes;
  return true;
}

bool Reservation::report_over_limit(uint64_t requested, uint64_t needed,
                                    std::string_view remark) const {
  const Operation allocation{.kind = Kind::memory,
                             .api = api_,
                             .device = device_,
                             .bytes = requested,
                             .needed = needed,
                             .held = saturating_sub(held_on(device_), bytes_),
                             .limit = limits_on(device_).memory,
                             .remark = remark};
  if (allocation.limit == unlimited) return true;
  if (settings().enforcing() && hold_back(allocation)) return false;
  return check(allocation) != Verdict::refused;
}

}  // namespace guard
