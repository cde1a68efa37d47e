#include "shim/memory/pool.hpp"

#include <sched.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "shim/memory/pools.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/text.hpp"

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

std::optional<uint64_t> Pool::ask_used() {
  std::optional<uint64_t> used;
  use_handle([&] { used = driver::used_in_pool(handle_, device_); });
  return used;
}

CUresult Pool::draw(const Request& request) {
  const Reservation reservation(request.api, device_);
  if (request.graph == 0) reservation.note_request(request.bytes);
  if (!reservation.passes_the_cap(request.bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

  const uint64_t limit = limits_on(device_).memory;
  const CUresult result = settings().enforcing() && limit != unlimited
                              ? draw_within(request, reservation, limit)
                              : draw_freely(request, reservation, limit);
  if (result == CUDA_SUCCESS) reservation.note_granted();
  return result;
}

CUresult Pool::draw_within(const Request& request, const Reservation& reservation, uint64_t limit) {
  Admission admission = admit(request, limit);
  if (!admission.fits) {
    trim_pools(device_);
    admission = admit(request, limit);
  }
  uint64_t overrun = 0;
  if (admission.fits) {
    const CUresult result = request.make();
    overrun = settle(request.bytes, result == CUDA_SUCCESS);
    if (result != CUDA_SUCCESS || overrun == 0 || make_up_for_overrun(request, reservation))
      return result;
  }
  reservation.may_overdraw(request.bytes, admission.growth + overrun);
  return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult Pool::draw_freely(const Request& request, const Reservation& reservation, uint64_t limit) {
  const uint64_t growth = limit != unlimited ? growth_once_trimmed(request) : 0;
  const bool is_foreseen = growth > 0 && !would_fit(growth);
  if (is_foreseen) reservation.may_overdraw(request.bytes, growth);
  admit(request, unlimited);
  const CUresult result = request.make();
  const uint64_t overrun = settle(request.bytes, result == CUDA_SUCCESS);
  if (overrun > 0 && !is_foreseen && request.undo && !would_fit(0)) {
    reservation.may_overdraw(request.bytes, overrun);
  }
  return result;
}

bool Pool::would_fit(uint64_t growth) const {
  const uint64_t limit = limits_on(device_).memory;
  if (sum(held_on(device_), growth) <= limit) return true;
  const uint64_t idle = trim_pools(device_);
  return sum(rest(held_on(device_), idle), growth) <= limit;
}

uint64_t Pool::growth_once_trimmed(const Request& request) {
  const uint64_t used = ask_used().value_or(0);
  const uint64_t bytes = request.new_bytes();
  const std::lock_guard lock(mutex_);
  return round_up(sum(used, bytes), step_) - round_up(used, step_);
}

Pool::Admission Pool::admit(const Request& request, uint64_t limit) {
  std::unique_lock lock(mutex_);
  const bool is_in_place = request.graph != 0 && request.graph == last_graph_ && in_progress_ == 0;
  uint64_t growth = 0;
  if (limit != unlimited && !is_in_place) {
    // Read before the driver's figure, so that a request which ends meanwhile is in one or both.
    const Sum ended = ended_;
    lock.unlock();
    const std::optional<uint64_t> used = ask_used();
    const uint64_t bytes = request.new_bytes();
    lock.lock();
    // One that is in both would count twice, so among other requests our own count is used.
    const Sum wanted = bytes + (admitted_ == ended || is_for_graphs()
                                    ? used.value_or(charged_) + (admitted_ - ended)
                                    : live_ + (admitted_ - ended_));
    if (wanted > charged_) growth = growth_for(wanted - charged_, limit);
  }
  if (growth > 0 && !try_charge(device_, growth, limit)) return {false, growth};
  charged_ += growth;
  admitted_ += request.bytes;
  last_graph_ = in_progress_++ == 0 ? request.graph : 0;
  return {true, growth};
}

uint64_t Pool::settle(std::optional<uint64_t> ended, bool granted) {
  const uint64_t limit = limits_on(device_).memory;
  std::unique_lock lock(mutex_);
  std::optional<uint64_t> reserved;
  // An answer is stale if another thread has stored one since it was asked for.
  for (unsigned seen = refreshes_ + 1; seen != refreshes_;) {
    seen = refreshes_;
    lock.unlock();
    use_handle([&] { reserved = driver::reserved_by_pool(handle_, device_); });
    lock.lock();
  }
  if (ended) {
    ended_ += *ended;
    --in_progress_;
    ++refreshes_;
    if (granted && !is_for_graphs()) live_ += *ended;
    if (!granted) last_graph_ = 0;
  }
  if (!reserved || destroyed_) return 0;
  if (*reserved > 0) step_ = std::min(step_, *reserved & -*reserved);

  // Another thread may have taken the idle bytes that a request in progress counts on.
  const Sum wanted =
      (is_for_graphs() ? *reserved : std::min(live_, *reserved)) + (admitted_ - ended_);
  const uint64_t most = std::max(*reserved, growth_for(wanted, unlimited));
  if (most < charged_) {
    ++refreshes_;
    refund(device_, std::exchange(charged_, most) - most);
    if (!granted) last_graph_ = 0;
  }

  // Unforeseen growth is left to a request in progress, which can undo it.
  const uint64_t growth = granted || in_progress_ == 0 ? rest(*reserved, charged_) : 0;
  if (growth == 0) return 0;
  ++refreshes_;
  charged_ += growth;
  if (try_charge(device_, growth, limit)) return 0;
  try_charge(device_, growth, unlimited);
  return growth;
}

bool Pool::make_up_for_overrun(const Request& request, const Reservation& reservation) {
  if (!request.undo) {
    reservation.note_granted();  // before a trim hides the peak
    warn("a graph took more memory than foreseen, and has passed GUARD_MEMORY_LIMIT");
  }
  trim_pools(device_);
  if (!request.undo || held_on(device_) <= limits_on(device_).memory) return true;
  request.undo();
  let_go(request.bytes);
  trim();
  return false;
}

uint64_t Pool::growth_for(Sum bytes, uint64_t limit) const {
  const auto capped = static_cast<uint64_t>(std::min<Sum>(bytes, UINT64_MAX));
  // Under a limit that is smaller than a step, only trying can tell.
  return limit < step_ ? std::max(capped, limit) : round_up(capped, step_);
}

void Pool::refresh() { settle(std::nullopt, false); }

void Pool::shrink(const std::function<void()>& make) {
  admit({}, unlimited);
  make();
  settle(0, false);
}

uint64_t Pool::trim() {
  if (settings().enforcing()) {
    shrink([this] {
      use_handle([this] {
        if (!is_for_graphs()) GUARD_REAL(cuMemPoolTrimTo, handle_, size_t{0});
        if (is_for_graphs()) GUARD_REAL(cuDeviceGraphMemTrim, device_);
      });
    });
    return 0;
  }
  refresh();
  const std::optional<uint64_t> used = ask_used();
  const std::lock_guard lock(mutex_);
  return used ? rest(charged_, round_up(*used, step_)) : 0;
}

void Pool::hold(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  live_ += bytes;
}

void Pool::let_go(uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  live_ -= bytes;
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
  if (live_ > 0) return false;
  if (charged_ > 0) refund(device_, std::exchange(charged_, 0));
  return true;
}

}  // namespace guard
