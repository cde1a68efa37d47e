#include "shim/memory/pools.hpp"

#include <algorithm>

#include "shim/host/per_process.hpp"
#include "shim/process/watch.hpp"

namespace guard {
namespace {

struct Entry {
  CUmemoryPool handle;
  bool is_listed;  // false once it is destroyed, when the driver may reuse its handle
  std::shared_ptr<Pool> pool;
};

// A process has a handful.
struct Pools {
  std::mutex mutex;
  std::vector<Entry> entries;
  Owner last_id = 0;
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

void let_go(Owner id, uint64_t bytes) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  const auto pool = pools.find([id](const Entry& entry) { return entry.pool->id() == id; });
  if (pool) pool->let_go(bytes);
  std::erase_if(pools.entries, [](const Entry& e) { return !e.is_listed && e.pool->is_gone(); });
}

void set_listed(const Pool& pool, bool is_listed) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  for (Entry& entry : pools.entries) {
    if (entry.pool.get() == &pool) entry.is_listed = is_listed;
  }
}

}  // namespace

std::shared_ptr<Pool> find_pool(CUmemoryPool handle) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  return pools.find(
      [&](const Entry& e) { return e.is_listed && handle != nullptr && e.handle == handle; });
}

std::shared_ptr<Pool> note_pool(CUmemoryPool handle, int device) {
  auto& pools = per_process<Pools>();
  const std::lock_guard lock(pools.mutex);
  const auto same = [&](const Entry& entry) {
    return entry.is_listed && entry.handle == handle && entry.pool->device() == device;
  };
  if (auto pool = pools.find(same)) return pool;
  watch::set(watch::pools, true);
  pools.entries.push_back({handle, true, std::make_shared<Pool>(handle, device, ++pools.last_id)});
  return pools.entries.back().pool;
}

CUresult destroy_pool(Call& call, CUmemoryPool handle) {
  const auto pool = find_pool(handle);
  if (!pool) return call();
  // Held like an allocation, so that it cannot go before the driver has agreed.
  pool->hold(1);
  // What it holds now stays charged until its last allocation is freed.
  if (limits_on(pool->device()).memory != unlimited) {
    pool->trim();
  } else {
    pool->refresh();
  }
  pool->set_destroyed(true);
  set_listed(*pool, false);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) {
    pool->set_destroyed(false);
    set_listed(*pool, true);
  }
  let_go(pool->id(), 1);
  return result;
}

void record_pooled(uint64_t address, uint64_t bytes, const Pool& pool) {
  if (address == 0) return;
  // Its context has just ended on another thread. Left there, it would be taken for this one.
  if (const auto ended = per_process<Ledger>().take(address)) refund(ended->device, ended->bytes);
  const auto stale =
      per_process<Pools>().allocations.add({address, bytes, pool.id(), pool.device()});
  if (stale) let_go(stale->owner, stale->bytes);
}

CUresult release_pooled(Call& call, uint64_t address) {
  Ledger& allocations = per_process<Pools>().allocations;
  const auto allocation = allocations.take(address);
  const CUresult result = call();
  if (allocation && result == CUDA_SUCCESS) let_go(allocation->owner, allocation->bytes);
  if (allocation && result != CUDA_SUCCESS) allocations.add(*allocation);
  return result;
}

void refresh_pools() {
  for (const Entry& entry : per_process<Pools>().copy()) entry.pool->refresh();
}

uint64_t trim_pools(int device) {
  uint64_t untrimmed = 0;
  for (const Entry& entry : per_process<Pools>().copy()) {
    if (entry.pool->device() == device && entry.is_listed) untrimmed += entry.pool->trim();
  }
  return untrimmed;
}

}  // namespace guard
