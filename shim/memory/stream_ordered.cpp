#include "shim/memory/stream_ordered.hpp"

#include "policies/sizes.hpp"
#include "shim/activity/waits.hpp"
#include "shim/memory/charges.hpp"
#include "shim/memory/queued.hpp"
#include "shim/memory/reservation.hpp"
#include "shim/process/configuration.hpp"
#include "shim/real/driver.hpp"
#include "shim/report/strict.hpp"

namespace guard::hooks {
namespace {

// Handles a pool that grew past the limit unpredicted, because of fragmentation or queued frees.
// Returns false if the request had to be undone.
bool handle_overrun(const Pool& pool, const PoolRequest& request, const Reservation& reservation) {
  const auto is_within = [&] { return held_on(pool.device) <= limits_on(pool.device).memory; };
  if (!request.undo) {
    reservation.note_granted();  // before a trim hides the peak
    cannot_enforce("a graph took more memory than foreseen, and has passed GUARD_MEMORY_LIMIT");
    trim_pools(pool.device);
    return true;
  }
  if (make_room(pool.device, is_within)) return true;
  request.undo();
  make_room(pool.device, is_within);
  return false;
}

CUresult request_within_limit(Pool& pool, const PoolRequest& request,
                              const Reservation& reservation, uint64_t limit) {
  Pool::Admission admission{};
  const auto admit = [&] { return (admission = pool.begin_request(request, limit)).fits; };
  if (!admit() && request.bytes <= limit) make_room(pool.device, admit);
  uint64_t overrun = 0;
  if (admission.fits) {
    const CUresult result = request.make();
    overrun = pool.end_request(request.bytes, result == CUDA_SUCCESS);
    if (result != CUDA_SUCCESS || overrun == 0 || handle_overrun(pool, request, reservation)) {
      return result;
    }
  }
  reservation.report_over_limit(request.asked, admission.growth + overrun);
  return CUDA_ERROR_OUT_OF_MEMORY;
}

// Used with no limit, or in an audit, which reports what enforcement would refuse after a trim.
CUresult request_unenforced(Pool& pool, const PoolRequest& request, const Reservation& reservation,
                            uint64_t limit) {
  const auto would_fit = [&](uint64_t growth) {
    if (saturating_add(held_on(pool.device), growth) <= limit) return true;
    const uint64_t idle = trim_pools(pool.device);
    return saturating_add(saturating_sub(held_on(pool.device), idle), growth) <= limit;
  };
  const uint64_t growth = limit != unlimited ? pool.growth_once_trimmed(request) : 0;
  const bool is_predicted = growth > 0 && !would_fit(growth);
  if (is_predicted) reservation.report_over_limit(request.asked, growth);
  pool.begin_request(request, unlimited);
  const CUresult result = request.make();
  const uint64_t overrun = pool.end_request(request.bytes, result == CUDA_SUCCESS);
  const uint64_t grown = std::max(overrun, request.added ? request.added() : 0);
  if (grown > 0 && !is_predicted && request.undo && !would_fit(0)) {
    reservation.report_over_limit(request.asked, grown);
  }
  return result;
}

CUresult allocate_pooled(Call& call, Pool& pool, CUdeviceptr* address, size_t bytes) {
  call.note_request({pool.device, bytes});
  uint64_t added = 0;
  const auto make = [&] {
    const CUresult result = call();
    if (result == CUDA_SUCCESS && *address != 0) added = pool.add_to_steps(*address, bytes);
    return result;
  };
  const auto undo = [&] {
    GUARD_REAL(cuMemFreeAsync, *address, call.stream());
    mark_queued(pool.device, call.stream());
    pool.remove_allocation(std::exchange(*address, 0), bytes);
  };
  const CUresult result =
      request_from(pool, {call.name(), bytes, bytes, make, undo, [&] { return added; }});
  if (result != CUDA_SUCCESS) return result;
  add_charge({*address, bytes, pool.id, pool.device, holder_of(call)});
  note_in_use(call.name(), bytes);
  return result;
}

// A captured allocation is made when its graph is launched.
bool allocates_now(const Call& call, const CUdeviceptr* address) {
  return address != nullptr && !driver::is_capturing(call.stream());
}

}  // namespace

CUresult request_from(Pool& pool, const PoolRequest& request) {
  const Reservation reservation(request.api, pool.device);
  if (request.graph == 0) reservation.note_request(request.bytes);
  if (!reservation.check_preallocation(request.asked)) return CUDA_ERROR_OUT_OF_MEMORY;

  const uint64_t limit = limits_on(pool.device).memory;
  const CUresult result = settings().enforcing() && limit != unlimited
                              ? request_within_limit(pool, request, reservation, limit)
                              : request_unenforced(pool, request, reservation, limit);
  if (result == CUDA_SUCCESS) reservation.note_granted();
  return result;
}

CUresult allocate_async(Call& call, CUdeviceptr* address, size_t bytes) {
  if (!watch::any(watch::memory) && address != nullptr) {
    return allocate_uncharged(call, [&] { return Charge{*address, bytes}; });
  }
  const auto device =
      allocates_now(call, address) ? driver::device_of(call.stream()) : std::nullopt;
  CUmemoryPool pool = device && is_tracked(*device) ? driver::current_pool(*device) : nullptr;
  return pool != nullptr ? allocate_pooled(call, *find_or_add_pool(pool, *device), address, bytes)
                         : call();
}

CUresult allocate_from_pool(Call& call, CUdeviceptr* address, size_t bytes, CUmemoryPool handle) {
  if (!watch::any(watch::memory))
    return find_pool(handle) ? allocate_async(call, address, bytes) : call();
  const auto pool = allocates_now(call, address) ? find_pool(handle) : nullptr;
  return pool ? allocate_pooled(call, *pool, address, bytes) : call();
}

CUresult create_pool(Call& call, CUmemoryPool* pool, const CUmemPoolProps* properties) {
  const auto device = properties != nullptr
                          ? limited_device(properties->location, properties->allocType)
                          : std::nullopt;
  return device ? get_device_pool(call, pool, *device) : call();
}

CUresult get_pool_at(Call& call, CUmemoryPool* pool, CUmemLocation* location,
                     CUmemAllocationType type) {
  const auto device = location != nullptr ? limited_device(*location, type) : std::nullopt;
  return device ? get_device_pool(call, pool, *device) : call();
}

CUresult get_device_pool(Call& call, CUmemoryPool* pool, CUdevice device) {
  const CUresult result = call();
  if (result == CUDA_SUCCESS && is_tracked(device)) find_or_add_pool(*pool, device);
  return result;
}

CUresult shrink_pool(Call& call) {
  const CUresult result = call();
  refresh_pools();
  return result;
}

CUresult wait_and_refresh_pools(Call& call) {
  const CUresult result = wait(call);
  if (watch::any(watch::pools)) refresh_pools();
  return result;
}

CUresult shrink_graph_memory(Call& call, CUdevice device) {
  if (!watch::any(watch::memory) || !is_tracked(device) || !driver::has_device(device))
    return call();
  CUresult result = CUDA_SUCCESS;
  find_or_add_pool(nullptr, device)->shrink([&] { result = call(); });
  return result;
}

}  // namespace guard::hooks
