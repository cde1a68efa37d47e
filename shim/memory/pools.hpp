// The process's pools: asking the driver for their sizes, and applying PoolBalance's answers to the
// limit. No lock is held across a driver call.
#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "policies/pool.hpp"
#include "shim/check/call.hpp"
#include "shim/memory/ledger.hpp"

namespace guard {

struct PoolRequest {
  std::string_view api;
  uint64_t asked = 0;  // by the program
  uint64_t bytes = 0;  // that it takes of the pool
  std::function<CUresult()> make;
  std::function<void()> undo = {};       // if the pool grows past the limit unpredicted
  std::function<uint64_t()> added = {};  // once it is made: Pool::add_to_steps's answer
  uint64_t graph = 0;                    // as in PoolBalance::begin_request
  CUstream stream = nullptr;             // on which that graph is launched
};

class Pool {
 public:
  // A null handle stands for the device's memory for graphs.
  Pool(CUmemoryPool handle, int device, uint32_t id) : handle(handle), device(device), id(id) {}

  CUmemPoolHandle_st* const handle;
  const int device;
  const uint32_t id;

  // Charges the predicted growth if it is within `limit`. If so, end_request must follow.
  struct Admission {
    bool fits;
    uint64_t growth;
  };
  Admission begin_request(const PoolRequest& request, uint64_t limit);

  // Corrects the charge, and returns any unpredicted growth that exceeds the limit.
  uint64_t end_request(uint64_t bytes, bool granted) { return reconcile(bytes, granted); }
  void refresh() { reconcile(std::nullopt, false); }

  // Makes a call that trims the pool.
  void shrink(const std::function<void()>& make);

  // Releases idle memory and returns 0. An audit releases nothing, and returns what it would have.
  uint64_t trim();
  uint64_t growth_once_trimmed(const PoolRequest& request);

  // Only an audit needs to know where allocations lie, as enforcement learns by trimming. Adding
  // returns what the allocation would have added to a trimmed pool.
  uint64_t add_to_steps(uint64_t address, uint64_t bytes);
  void remove_allocation(uint64_t address, uint64_t bytes);

  template <typename Action>
  void with_leftovers(Action action) {
    const std::lock_guard lock(mutex_);
    action(leftovers_);
  }

  // Waits until no thread of ours is using the handle. The driver may reuse a destroyed pool's.
  void set_destroyed(bool destroyed);
  [[nodiscard]] bool is_destroyed() const { return destroyed_; }

  template <typename Action>
  auto with_balance(Action action) {
    const std::lock_guard lock(mutex_);
    return action(balance_);
  }

 private:
  uint64_t reconcile(std::optional<uint64_t> ended_bytes, bool granted);
  std::optional<uint64_t> ask_used();
  [[nodiscard]] bool tracks_steps() const;
  template <typename Use>
  void use_handle(Use use);

  std::mutex mutex_;
  PoolBalance balance_{handle == nullptr};
  StepsInUse steps_;
  GraphLeftovers leftovers_;
  unsigned handle_users_ = 0;
  std::atomic<bool> destroyed_{false};
};

// Returns null for a pool that is not charged here, such as a host pool or an imported one.
std::shared_ptr<Pool> find_pool(CUmemoryPool handle);
std::shared_ptr<Pool> find_or_add_pool(CUmemoryPool handle, int device);
CUresult destroy_pool(Call& call, CUmemoryPool handle);

// A charge's owner is a pool's id from this number on, and below it a context's generation.
inline constexpr uint32_t first_pool_id = 1U << 31;
inline bool is_pooled(const Charge& charge) { return charge.owner >= first_pool_id; }
void remove_from_pool(const Charge& allocation);

// `stream` is empty for a free that has finished. Returns false if no graph left that allocation.
bool release_graph_allocation(uint64_t address, std::optional<CUstream> stream);

void refresh_pools();

// Pool::trim for all of a device's pools.
uint64_t trim_pools(int device);

// Trims the device's pools until `fits` returns true. If trimming is not enough, it waits up to
// five seconds for queued frees and graphs. An audit must not call this.
bool make_room(int device, const std::function<bool()>& fits);

}  // namespace guard
