#include "shim/checks/memory/pool.hpp"

#include <algorithm>
#include <utility>

#include "policies/sizes.hpp"
#include "shim/checks/memory/pools.hpp"
#include "shim/real/driver.hpp"
#include "shim/state/configuration.hpp"

namespace guard {

// While one stands, the pool's charge is not lowered.
class Pool::Promise {
 public:
  Promise(Pool& pool, uint64_t bytes) : pool_(pool), bytes_(bytes) {
    const std::lock_guard lock(pool_.mutex_);
    pool_.promised_ += bytes_;
  }
  ~Promise() {
    const std::lock_guard lock(pool_.mutex_);
    pool_.promised_ -= bytes_;
  }
  Promise(const Promise&) = delete;
  Promise& operator=(const Promise&) = delete;

 private:
  Pool& pool_;
  uint64_t bytes_;
};

CUresult Pool::draw(const Request& request) {
  Reservation reservation(request.api, device_);
  if (request.graph == nullptr) reservation.note_request(request.bytes);
  if (!reservation.passes_the_cap(request.bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

  // Idle bytes may not be free for this stream yet, so they are relied on only where room is short.
  std::optional<Promise> promise(std::in_place, *this, request.bytes);
  if (!reservation.try_resize(growth_for(request.bytes)) && !is_in_place(request.graph) &&
      !reservation.try_resize(growth_beyond_idle())) {
    promise.reset();
    trim_pools(device_);
    promise.emplace(*this, request.bytes);
    const uint64_t growth = growth_beyond_idle();
    if (!reservation.try_resize(growth) && !reservation.overdraw(request.bytes, growth)) {
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
  }

  const CUresult result = request.make();
  const uint64_t overrun = refresh_from(reservation);
  reservation.resize(0);
  promise.reset();
  if (result != CUDA_SUCCESS) return result;
  if (overrun > 0 && request.undo && settings().enforcing()) {
    trim_pools(device_);
    if (held_on(device_) > limits_on(device_).memory) {
      request.undo();
      trim();
      reservation.overdraw(request.bytes, overrun);
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
  }
  const std::lock_guard lock(mutex_);
  last_graph_ = request.graph;
  return result;
}

// Returns the growth if the limit had no room for it.
uint64_t Pool::refresh_from(Reservation& reservation) {
  std::unique_lock lock(mutex_);
  std::optional<uint64_t> reserved;
  // An answer is stale if another thread has stored one since it was asked for.
  for (unsigned seen = refreshes_ + 1; seen != refreshes_ && !destroyed_;) {
    seen = refreshes_;
    lock.unlock();
    reserved = driver::reserved_by_pool(handle_, device_);
    lock.lock();
  }
  if (!reserved || destroyed_) return 0;
  ++refreshes_;
  if (*reserved > 0) step_ = std::min(step_, *reserved & -*reserved);
  if (*reserved < charged_ && promised_ == 0) {
    refund(device_, std::exchange(charged_, *reserved) - *reserved);
    last_graph_ = nullptr;
  }
  const uint64_t growth = rest(*reserved, charged_);
  const bool fits = reservation.try_resize(growth);
  reservation.resize(growth);
  charged_ += reservation.keep();
  return fits ? 0 : growth;
}

void Pool::refresh() {
  Reservation none({}, device_);
  refresh_from(none);
}

void Pool::trim() {
  if (settings().enforcing() && handle_ != nullptr) GUARD_REAL(cuMemPoolTrimTo, handle_, size_t{0});
  if (settings().enforcing() && handle_ == nullptr) GUARD_REAL(cuDeviceGraphMemTrim, device_);
  refresh();
}

bool Pool::is_in_place(const void* graph) {
  const std::lock_guard lock(mutex_);
  return graph != nullptr && graph == last_graph_;
}

uint64_t Pool::growth_for(uint64_t bytes) {
  const uint64_t limit = limits_on(device_).memory;
  const std::lock_guard lock(mutex_);
  // Under a limit that is smaller than a step, only trying can tell.
  return limit < step_ && bytes > 0 ? std::max(bytes, limit) : round_up(bytes, step_);
}

uint64_t Pool::growth_beyond_idle() {
  std::unique_lock lock(mutex_);
  // Read before the driver's figure, so that a request which ends meanwhile is in one or both.
  const auto promised = static_cast<uint64_t>(std::min<decltype(promised_)>(promised_, UINT64_MAX));
  lock.unlock();
  const uint64_t used = driver::used_in_pool(handle_, device_).value_or(UINT64_MAX);
  lock.lock();
  const uint64_t idle = rest(charged_, used);
  lock.unlock();
  return growth_for(rest(promised, idle));
}

void Pool::add_allocations(int change) {
  const std::lock_guard lock(mutex_);
  allocations_ += change;
}

void Pool::set_destroyed(bool destroyed) {
  const std::lock_guard lock(mutex_);
  destroyed_ = destroyed;
}

bool Pool::is_gone() {
  const std::lock_guard lock(mutex_);
  if (allocations_ > 0) return false;
  if (charged_ > 0) refund(device_, std::exchange(charged_, 0));
  return true;
}

}  // namespace guard
