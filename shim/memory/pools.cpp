#include "shim/memory/pools.hpp"

#include <sched.h>

#include <algorithm>

#include "policies/sizes.hpp"
#include "shim/activity/budgets.hpp"
#include "shim/host/locked.hpp"
#include "shim/memory/limits.hpp"
#include "shim/memory/queued.hpp"
#include "shim/process/configuration.hpp"
#include "shim/process/watch.hpp"
#include "shim/real/driver.hpp"

namespace guard {
namespace {

// A process has only a few pools, so a linear search is enough.
struct Pools {
  std::vector<std::shared_ptr<Pool>> all;
  uint32_t next_id = first_pool_id;

  template <typename Predicate>
  std::shared_ptr<Pool> find(Predicate wanted) {
    const auto found = std::ranges::find_if(all, [&](const auto& pool) { return wanted(*pool); });
    return found != all.end() ? *found : nullptr;
  }
};

std::vector<std::shared_ptr<Pool>> all_pools() { return Locked<Pools>()->all; }

// The driver releases a destroyed pool's memory once the host has synchronised with its last free.
void close_destroyed_pools() {
  auto empty = all_pools();
  std::erase_if(empty, [](const auto& pool) {
    return !pool->is_destroyed() || !pool->with_balance(std::mem_fn(&PoolBalance::is_empty)) ||
           (watch::any(watch::memory) && is_queued_elsewhere(pool->device));
  });
  if (empty.empty() || !finish_queued(0)) return;
  const Locked<Pools> pools;
  for (const auto& pool : empty) {
    refund(pool->device, pool->with_balance(std::mem_fn(&PoolBalance::close)).value_or(0));
    std::erase(pools->all, pool);
  }
}

}  // namespace

// The program may destroy the pool while the guard uses its handle, so destroy_pool waits for this.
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
  if (handle != nullptr) use_handle([&] { used = driver::used_in_pool(handle); });
  if (handle == nullptr) with_leftovers([&](const GraphLeftovers& left) { used = left.bytes(); });
  return used;
}

bool Pool::tracks_steps() const {
  return !settings().enforcing() && limits_on(device).memory != unlimited;
}

uint64_t Pool::add_to_steps(uint64_t address, uint64_t bytes) {
  if (!tracks_steps()) return 0;
  const std::lock_guard lock(mutex_);
  const uint64_t before = steps_.bytes();
  steps_.add(address, bytes);
  return steps_.bytes() - before;
}

void Pool::remove_allocation(uint64_t address, uint64_t bytes) {
  const bool is_in_steps = address != 0 && tracks_steps();
  const std::lock_guard lock(mutex_);
  balance_.remove_live(bytes);
  if (is_in_steps) steps_.remove(address, bytes);
}

Pool::Admission Pool::begin_request(const PoolRequest& request, uint64_t limit) {
  std::unique_lock lock(mutex_);
  uint64_t growth = 0;
  if (limit != unlimited && !balance_.holds_memory_of(request.graph)) {
    const PoolBalance::Total ended_before = balance_.ended();
    lock.unlock();
    std::optional<uint64_t> used = ask_used();
    const uint64_t beside = request.graph != 0 ? graph_bytes_beside(device, request.stream) : 0;
    lock.lock();
    // A graph that frees its leftovers at each launch uses their memory again.
    if (used)
      used = saturating_add(saturating_sub(*used, leftovers_.bytes_of(request.graph)), beside);
    growth = balance_.growth_needed(request.bytes, used, ended_before, limit);
  }
  if (growth > 0 && !limits_on(device).try_charge(growth, limit)) return {false, growth};
  balance_.begin_request(request.bytes, growth, request.graph);
  return {true, growth};
}

uint64_t Pool::reconcile(std::optional<uint64_t> ended_bytes, bool granted) {
  const Limits& limits = limits_on(device);
  std::unique_lock lock(mutex_);
  std::optional<uint64_t> reserved;
  const bool is_read = watch::any(watch::memory);
  if (is_read && !watch::any(watch::pools)) watch::set(watch::pools, true);
  for (unsigned seen = balance_.version() + 1; is_read && seen != balance_.version();) {
    seen = balance_.version();
    lock.unlock();
    use_handle([&] { reserved = driver::reserved_by_pool(handle, device); });
    lock.lock();
  }
  if (ended_bytes) balance_.end_request(*ended_bytes, granted);
  if (!reserved || destroyed_) return 0;

  const auto adjustment = balance_.reconcile(*reserved, granted);
  if (adjustment.refund > 0) refund(device, adjustment.refund);
  if (adjustment.charge == 0 || limits.try_charge(adjustment.charge, limits.memory)) return 0;
  limits.try_charge(adjustment.charge, unlimited);
  return adjustment.charge;
}

void Pool::shrink(const std::function<void()>& make) {
  begin_request({}, unlimited);
  make();
  end_request(0, false);
}

uint64_t Pool::trim() {
  if (settings().enforcing()) {
    shrink([this] { use_handle([this] { driver::trim_pool(handle, device); }); });
    return 0;
  }
  refresh();
  const std::optional<uint64_t> used = ask_used();
  const std::lock_guard lock(mutex_);
  return used ? balance_.idle(std::max(*used, steps_.bytes())) : 0;
}

uint64_t Pool::growth_once_trimmed(const PoolRequest& request) {
  const uint64_t used = ask_used().value_or(0);
  const std::lock_guard lock(mutex_);
  return balance_.growth_once_trimmed(saturating_sub(used, leftovers_.bytes_of(request.graph)),
                                      std::max(used, steps_.bytes()), request.bytes);
}

std::shared_ptr<Pool> find_pool(CUmemoryPool handle) {
  return Locked<Pools>()->find([&](const Pool& pool) {
    return !pool.is_destroyed() && handle != nullptr && pool.handle == handle;
  });
}

std::shared_ptr<Pool> find_or_add_pool(CUmemoryPool handle, int device) {
  const Locked<Pools> pools;
  const auto same = [&](const Pool& pool) {
    return !pool.is_destroyed() && pool.handle == handle && pool.device == device;
  };
  if (auto pool = pools->find(same)) return pool;
  if (watch::any(watch::memory)) watch::set(watch::pools, true);
  return pools->all.emplace_back(std::make_shared<Pool>(handle, device, pools->next_id++));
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
  const CUresult result = call();
  if (result != CUDA_SUCCESS) pool->set_destroyed(false);
  remove_from_pool({.bytes = 1, .owner = pool->id});
  return result;
}

void remove_from_pool(const Charge& allocation) {
  Locked<Pools> pools;
  const auto pool = pools->find([&](const Pool& one) { return one.id == allocation.owner; });
  const bool any_destroyed = std::ranges::any_of(pools->all, &Pool::is_destroyed);
  pools.unlock();
  if (pool) pool->remove_allocation(allocation.address, allocation.bytes);
  if (any_destroyed) close_destroyed_pools();
}

bool release_graph_allocation(uint64_t address, std::optional<CUstream> stream) {
  for (const auto& pool : all_pools()) {
    uint64_t bytes = 0;
    pool->with_leftovers([&](GraphLeftovers& left) { bytes = left.remove(address); });
    if (bytes == 0) continue;
    if (stream) mark_queued(pool->device, *stream);
    note_freed(bytes);
    return true;
  }
  return false;
}

void refresh_pools() {
  close_destroyed_pools();
  for (const auto& pool : all_pools()) pool->refresh();
}

uint64_t trim_pools(int device) {
  uint64_t untrimmed = 0;
  for (const auto& pool : all_pools()) {
    if (pool->device == device && !pool->is_destroyed()) untrimmed += pool->trim();
  }
  return untrimmed;
}

bool make_room(int device, const std::function<bool()>& fits) {
  constexpr int64_t longest_wait_ns = 5'000'000'000;
  for (const int64_t patience_ns : {int64_t{0}, longest_wait_ns}) {
    const bool all_finished = finish_queued(patience_ns);
    close_destroyed_pools();
    trim_pools(device);
    if (fits()) return true;
    if (all_finished) break;
  }
  return false;
}

}  // namespace guard
