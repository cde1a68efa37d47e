// A stream-ordered pool, or a device's memory for graphs. It is charged what it reserves.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "policies/sizes.hpp"
#include "shim/memory/ledger.hpp"
#include "shim/memory/reservation.hpp"
#include "shim/real/cuda_api.hpp"

namespace guard {

class Pool {
 public:
  Pool(CUmemoryPool handle, int device, Owner id) : handle_(handle), device_(device), id_(id) {}

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] Owner id() const { return id_; }

  struct Request {
    std::string_view api;
    uint64_t bytes = 0;
    std::function<CUresult()> make;
    std::function<void()> undo = {};        // for a pool that grows past the limit unforeseen
    uint64_t graph = 0;                     // the same for each launch that takes the same memory
    std::function<uint64_t()> reused = {};  // how many of the bytes it holds already

    [[nodiscard]] uint64_t new_bytes() const { return rest(bytes, reused ? reused() : 0); }
  };

  // Makes the request, unless the limit has no room for what the pool would grow by.
  CUresult draw(const Request& request);

  // Brings the charge into line with the driver's figure.
  void refresh();

  // Makes a call that trims it.
  void shrink(const std::function<void()>& make);

  // Gives back what is idle. An audit only looks, and returns how much that would have been.
  uint64_t trim();

  // The driver keeps a destroyed pool's memory until its last allocation is freed.
  void hold(uint64_t bytes);
  void let_go(uint64_t bytes);
  void set_destroyed(bool destroyed);
  bool is_gone();

 private:
  using Sum = unsigned __int128;  // of sizes that may each be absurd

  struct Admission {
    bool fits;
    uint64_t growth;
  };

  // An audit trims nothing, so it works out whether enforcement would have had room.
  [[nodiscard]] bool would_fit(uint64_t growth) const;
  uint64_t growth_once_trimmed(const Request& request);

  CUresult draw_within(const Request& request, const Reservation& reservation, uint64_t limit);
  CUresult draw_freely(const Request& request, const Reservation& reservation, uint64_t limit);

  // Charges what the pool would grow by, if that fits. The request is then in progress.
  Admission admit(const Request& request, uint64_t limit);

  // A refresh, which may end a request of so many bytes. Returns growth that had no room.
  uint64_t settle(std::optional<uint64_t> ended, bool granted);

  // False if the request had to be undone.
  bool make_up_for_overrun(const Request& request, const Reservation& reservation);

  [[nodiscard]] bool is_for_graphs() const { return handle_ == nullptr; }
  std::optional<uint64_t> ask_used();
  [[nodiscard]] uint64_t growth_for(Sum bytes, uint64_t limit) const;

  template <typename Use>
  void use_handle(Use use);

  CUmemoryPool handle_;
  int device_;
  Owner id_;

  std::mutex mutex_;
  uint64_t charged_ = 0;      // what it reserves, and what is set aside for requests in progress
  uint64_t step_ = 32 << 20;  // NVIDIA's, until this pool shows a smaller one
  Sum admitted_ = 0;          // the bytes of all requests so far
  Sum ended_ = 0;             // and of those that are over
  uint64_t live_ = 0;         // the bytes of its allocations; a graph's come and go unseen
  unsigned in_progress_ = 0;
  unsigned handle_users_ = 0;
  unsigned refreshes_ = 0;
  bool destroyed_ = false;
  uint64_t last_graph_ = 0;  // which drew last, with no other request in progress
};

}  // namespace guard
