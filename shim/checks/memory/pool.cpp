#include "shim/checks/memory/pool.hpp"

#include <sched.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "policies/sizes.hpp"
#include "shim/checks/memory/pools.hpp"
#include "shim/real/driver.hpp"
#include "shim/state/configuration.hpp"

namespace guard {

// The program cannot know that we are using its handle, so destroying the pool waits for this.
template <typename Use>
void Pool::use_handle(Use use) {
  std::unique_lock lock(mutex_);
  if (destroyed_) return;
  ++handle_users_;
  lock.unlock();
  use();
  lock.lock();
  --handle_users_;
}

CUresult Pool::draw(const Request& request) {
  Reservation reservation(request.api, device_);
  if (request.graph == 0) reservation.note_request(request.bytes);
  if (!reservation.passes_the_cap(request.bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

  const Promise promise{request.bytes, growth_for(request.bytes), request.graph};
  if (!set_aside(request, promise, reservation)) {
    settle(&promise);
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  const uint64_t foreseen = reservation.hand_over();
  std::unique_lock lock(mutex_);
  charged_ += foreseen;
  lock.unlock();

  const CUresult result = request.make();
  const uint64_t overrun = settle(&promise, result == CUDA_SUCCESS);
  if (result != CUDA_SUCCESS) return result;
  if (overrun > 0 && request.undo && settings().enforcing()) {
    trim_pools(device_);
    if (held_on(device_) > limits_on(device_).memory) {
      request.undo();
      trim();
      reservation.overdraw(request.bytes, foreseen + overrun);
      return CUDA_ERROR_OUT_OF_MEMORY;
    }
  }
  reservation.note_granted();
  return result;
}

// Idle bytes may not be free for this stream yet, so they are relied on only where room is short.
bool Pool::set_aside(const Request& request, const Promise& promise, Reservation& reservation) {
  const bool is_in_place = add(promise);
  if (reservation.try_resize(promise.growth) || is_in_place ||
      reservation.try_resize(growth_beyond_idle())) {
    return true;
  }
  settle(&promise);
  trim_pools(device_);
  add(promise);
  const uint64_t growth = growth_beyond_idle();
  return reservation.try_resize(growth) || reservation.overdraw(request.bytes, growth);
}

bool Pool::add(const Promise& promise) {
  const std::lock_guard lock(mutex_);
  const uint64_t graph = promised_ == 0 ? promise.graph : 0;
  promised_ += promise.bytes;
  promised_growth_ += promise.growth;
  return std::exchange(last_graph_, graph) == graph && graph != 0;
}

uint64_t Pool::settle(const Promise* ended, bool granted) {
  std::unique_lock lock(mutex_);
  std::optional<uint64_t> reserved;
  // An answer is stale if another thread has stored one since it was asked for.
  for (unsigned seen = refreshes_ + 1; seen != refreshes_;) {
    seen = refreshes_;
    lock.unlock();
    use_handle([&] { reserved = driver::reserved_by_pool(handle_, device_); });
    lock.lock();
  }
  if (ended != nullptr) {
    promised_ -= ended->bytes;
    promised_growth_ -= ended->growth;
    if (!granted) last_graph_ = 0;
  }
  if (!reserved || destroyed_) return 0;
  ++refreshes_;
  if (*reserved > 0) step_ = std::min(step_, *reserved & -*reserved);

  const Sum most = *reserved + promised_growth_;
  if (most < charged_) {
    refund(device_, std::exchange(charged_, most) - static_cast<uint64_t>(most));
    if (!granted) last_graph_ = 0;
  }

  // Unforeseen growth is left to a request in progress, which can undo it.
  const uint64_t growth = granted || promised_ == 0 ? rest(*reserved, charged_) : 0;
  if (growth == 0) return 0;
  charged_ += growth;
  if (try_charge(device_, growth, limits_on(device_).memory)) return 0;
  try_charge(device_, growth, unlimited);
  return growth;
}

void Pool::refresh() { settle(nullptr); }

void Pool::trim() {
  use_handle([this] {
    if (!settings().enforcing()) return;
    if (handle_ != nullptr) GUARD_REAL(cuMemPoolTrimTo, handle_, size_t{0});
    if (handle_ == nullptr) GUARD_REAL(cuDeviceGraphMemTrim, device_);
  });
  refresh();
}

uint64_t Pool::growth_for(uint64_t bytes) {
  const uint64_t limit = limits_on(device_).memory;
  const std::lock_guard lock(mutex_);
  // Under a limit that is smaller than a step, only trying can tell.
  return limit < step_ && bytes > 0 ? std::max(bytes, limit) : round_up(bytes, step_);
}

uint64_t Pool::growth_beyond_idle() {
  std::unique_lock lock(mutex_);
  // Read before the driver's figure, so that a request which ends meanwhile can only add to it.
  const auto promised = static_cast<uint64_t>(std::min<Sum>(promised_, UINT64_MAX));
  const uint64_t charged = charged_;
  lock.unlock();
  std::optional<uint64_t> used;
  use_handle([&] { used = driver::used_in_pool(handle_, device_); });
  return growth_for(rest(promised, rest(charged, used.value_or(charged))));
}

void Pool::add_allocations(int change) {
  const std::lock_guard lock(mutex_);
  allocations_ += change;
}

void Pool::set_destroyed(bool destroyed) {
  std::unique_lock lock(mutex_);
  destroyed_ = destroyed;
  while (destroyed && handle_users_ > 0) {
    lock.unlock();
    sched_yield();
    lock.lock();
  }
}

bool Pool::is_gone() {
  const std::lock_guard lock(mutex_);
  if (allocations_ > 0) return false;
  if (charged_ > 0) refund(device_, std::exchange(charged_, 0));
  return true;
}

}  // namespace guard
