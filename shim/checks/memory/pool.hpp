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
    uint64_t graph = 0;               // the same for each launch that takes the same memory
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
  // A request in progress. Any thread may take the idle bytes that it counts on, so while it
  // stands the charge is not lowered past what the pool could grow to.
  struct Promise {
    uint64_t bytes;
    uint64_t growth;  // if it finds nothing idle
    uint64_t graph;
  };

  using Sum = unsigned __int128;  // of sizes that may each be absurd

  template <typename Use>
  void use_handle(Use use);
  bool set_aside(const Request& request, const Promise& promise, Reservation& reservation);

  // True if it is for a graph whose memory is still in place.
  bool add(const Promise& promise);

  // A refresh, perhaps at the end of a request. Returns any growth that the limit had no room for.
  uint64_t settle(const Promise* ended, bool granted = false);
  uint64_t growth_for(uint64_t bytes);
  uint64_t growth_beyond_idle();

  CUmemoryPool handle_;
  int device_;
  Owner id_;

  std::mutex mutex_;
  uint64_t charged_ = 0;      // what it reserves, and what is set aside for requests in progress
  uint64_t step_ = 32 << 20;  // NVIDIA's, until this pool shows a smaller one
  Sum promised_ = 0;
  Sum promised_growth_ = 0;
  unsigned handle_users_ = 0;
  unsigned refreshes_ = 0;
  int64_t allocations_ = 0;
  bool destroyed_ = false;
  uint64_t last_graph_ = 0;  // which drew last, with no other request in progress
};

}  // namespace guard
