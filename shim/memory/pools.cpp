#include "shim/memory/pools.hpp"

#include <sched.h>

#include <algorithm>

#include "policies/sizes.hpp"
#include "shim/host/per_process.hpp"
#include "shim/memory/ledger.hpp"
#include "shim/memory/limits.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"

namespace guard {
namespace {

struct Entry {
  bool is_alive;  // false once it is destroyed, when the driver may reuse its handle
  std::shared_ptr<Pool> pool;
};

// A process has a handful.
struct Pools {
  std::mutex mutex;
  std::vector<Entry> entries;
  uint32_t last_id = 0;
  Ledger allocations;

  template <typename Predicate>
  std::shared_ptr<Pool> find(Predicate wanted) {
    const auto found = std::find_if(entries.begin(), entries.end(), wanted);
    return found != entries.end() ? found->pool : nullptr;
  }

  std::vector<Entry> copy() {
    const std::lock_guard lock(mutex);
    return entries;
  }
};

void remove_live(uint32_t id, uint64_t bytes) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  const auto pool = pools.find([id](const Entry& entry) { return entry.pool->id == id; });
  if (pool) pool->with_balance([bytes](PoolBalance& balance) { balance.remove_live(bytes); });
  std::erase_if(pools.entries, [](const Entry& entry) {
    if (entry.is_alive) return false;
    const auto last =
        entry.pool->with_balance([](PoolBalance& balance) { return balance.close(); });
    if (last) refund(entry.pool->device, *last);
    return last.has_value();
  });
}

void set_alive(const Pool& pool, bool is_alive) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  for (Entry& entry : pools.entries) {
    if (entry.pool.get() == &pool) entry.is_alive = is_alive;
  }
}

uint64_t new_bytes(const PoolRequest& request) {
  return saturating_sub(request.bytes, request.reused ? request.reused() : 0);
}

}  // namespace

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

void Pool::set_destroyed(bool destroyed) {
  std::unique_lock lock(mutex_);
  destroyed_ = destroyed;
  while (destroyed && handle_users_ > 0) {
    lock.unlock();
    sched_yield();
    lock.lock();
  }
}

std::optional<uint64_t> Pool::ask_used() {
  std::optional<uint64_t> used;
  use_handle([&] { used = driver::used_in_pool(handle, device); });
  return used;
}

Pool::Admission Pool::begin_request(const PoolRequest& request, uint64_t limit) {
  std::unique_lock lock(mutex_);
  uint64_t growth = 0;
  if (limit != unlimited && !balance_.holds_memory_of(request.graph)) {
    const PoolBalance::Total ended_before = balance_.ended();
    lock.unlock();
    const std::optional<uint64_t> used = ask_used();
    const uint64_t bytes = new_bytes(request);
    lock.lock();
    growth = balance_.growth_needed(bytes, used, ended_before, limit);
  }
  if (growth > 0 && !try_charge(device, growth, limit)) return {false, growth};
  balance_.begin_request(request.bytes, growth, request.graph);
  return {true, growth};
}

uint64_t Pool::reconcile(std::optional<uint64_t> ended_bytes, bool granted) {
  const uint64_t limit = limits_on(device).memory;
  std::unique_lock lock(mutex_);
  std::optional<uint64_t> reserved;
  for (unsigned seen = balance_.version() + 1; seen != balance_.version();) {
    seen = balance_.version();
    lock.unlock();
    use_handle([&] { reserved = driver::reserved_by_pool(handle, device); });
    lock.lock();
  }
  if (ended_bytes) balance_.end_request(*ended_bytes, granted);
  if (!reserved || destroyed_) return 0;

  const auto adjustment = balance_.reconcile(*reserved, granted);
  if (adjustment.refund > 0) refund(device, adjustment.refund);
  if (adjustment.charge == 0 || try_charge(device, adjustment.charge, limit)) return 0;
  try_charge(device, adjustment.charge, unlimited);
  return adjustment.charge;
}

void Pool::shrink(const std::function<void()>& make) {
  begin_request({}, unlimited);
  make();
  end_request(0, false);
}

uint64_t Pool::trim() {
  if (settings().enforcing()) {
    shrink([this] {
      use_handle([this] {
        if (handle != nullptr) GUARD_REAL(cuMemPoolTrimTo, handle, size_t{0});
        if (handle == nullptr) GUARD_REAL(cuDeviceGraphMemTrim, device);
      });
    });
    return 0;
  }
  refresh();
  const std::optional<uint64_t> used = ask_used();
  const std::lock_guard lock(mutex_);
  return used ? balance_.idle(*used) : 0;
}

uint64_t Pool::growth_once_trimmed(const PoolRequest& request) {
  const uint64_t used = ask_used().value_or(0);
  const uint64_t bytes = new_bytes(request);
  const std::lock_guard lock(mutex_);
  return balance_.growth_once_trimmed(used, bytes);
}

std::shared_ptr<Pool> find_pool(CUmemoryPool handle) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  return pools.find(
      [&](const Entry& e) { return e.is_alive && handle != nullptr && e.pool->handle == handle; });
}

std::shared_ptr<Pool> find_or_add_pool(CUmemoryPool handle, int device) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  const auto same = [&](const Entry& entry) {
    return entry.is_alive && entry.pool->handle == handle && entry.pool->device == device;
  };
  if (auto pool = pools.find(same)) return pool;
  watch::set(watch::pools, true);
  pools.entries.push_back({true, std::make_shared<Pool>(handle, device, ++pools.last_id)});
  return pools.entries.back().pool;
}

CUresult destroy_pool(Call& call, CUmemoryPool handle) {
  const auto pool = find_pool(handle);
  if (!pool) return call();
  // One live byte keeps the pool in the list until the driver has answered.
  pool->with_balance([](PoolBalance& balance) { balance.add_live(1); });
  // What it holds now stays charged until its last allocation is freed.
  if (limits_on(pool->device).memory != unlimited) {
    pool->trim();
  } else {
    pool->refresh();
  }
  pool->set_destroyed(true);
  set_alive(*pool, false);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) {
    pool->set_destroyed(false);
    set_alive(*pool, true);
  }
  remove_live(pool->id, 1);
  return result;
}

void record_pooled(uint64_t address, uint64_t bytes, const Pool& pool) {
  if (address == 0) return;
  // The address may still be charged to a context that another thread is destroying.
  if (const auto ended = per_process<Ledger>().take(address)) refund(ended->device, ended->bytes);
  const auto stale = per_process<Pools>().allocations.add({address, bytes, pool.id, pool.device});
  if (stale) remove_live(stale->owner, stale->bytes);
}

CUresult release_pooled(Call& call, uint64_t address) {
  Ledger& allocations = per_process<Pools>().allocations;
  const auto allocation = allocations.take(address);
  const CUresult result = call();
  if (allocation && result == CUDA_SUCCESS) remove_live(allocation->owner, allocation->bytes);
  if (allocation && result != CUDA_SUCCESS) allocations.add(*allocation);
  return result;
}

void refresh_pools() {
  for (const Entry& entry : per_process<Pools>().copy()) entry.pool->refresh();
}

uint64_t trim_pools(int device) {
  uint64_t untrimmed = 0;
  for (const Entry& entry : per_process<Pools>().copy()) {
    if (entry.pool->device == device && entry.is_alive) untrimmed += entry.pool->trim();
  }
  return untrimmed;
}

}  // namespace guard
