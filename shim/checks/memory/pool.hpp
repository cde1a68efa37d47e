// A stream-ordered pool, or a device's memory for graphs. It is charged what it reserves.
#pragma once

#include <functional>
#include <mutex>

#include "shim/checks/memory/reservation.hpp"
#include "shim/real/cuda_api.hpp"
#include "shim/state/ledger.hpp"

namespace guard {

class Pool {
 public:
  Pool(CUmemoryPool handle, int device, Owner id) : handle_(handle), device_(device), id_(id) {}

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] Owner id() const { return id_; }

  struct Request {
    std::string_view api;
    uint64_t bytes;
    std::function<CUresult()> make;
    std::function<void()> undo = {};  // for a pool that grows past the limit unforeseen
    const void* graph = nullptr;
  };

  // Makes the request, unless the limit has no room for what the pool would grow by.
  CUresult draw(const Request& request);

  // Brings the charge into line with the driver's figure.
  void refresh();

  // Gives back what is idle. An audit only looks.
  void trim();

  // The driver keeps a destroyed pool's memory until its last allocation is freed.
  void add_allocations(int change);
  void set_destroyed(bool destroyed);
  bool is_gone();

 private:
  class Promise;

  uint64_t refresh_from(Reservation& reservation);
  bool is_in_place(const void* graph);
  uint64_t growth_for(uint64_t bytes);
  uint64_t growth_beyond_idle();

  CUmemoryPool handle_;
  int device_;
  Owner id_;

  std::mutex mutex_;
  uint64_t charged_ = 0;
  uint64_t step_ = 32 << 20;        // NVIDIA's, until this pool shows a smaller one
  unsigned __int128 promised_ = 0;  // to requests in progress, which may count on its idle bytes
  unsigned refreshes_ = 0;
  int64_t allocations_ = 0;
  bool destroyed_ = false;
  const void* last_graph_ = nullptr;  // whose memory is still in place
};

}  // namespace guard
