#include "shim/memory/virtual_memory.hpp"

#include <map>
#include <memory>
#include <set>
#include <span>

#include "policies/sizes.hpp"
#include "shim/host/locked.hpp"
#include "shim/memory/charges.hpp"
#include "shim/memory/reservation.hpp"

namespace guard::hooks {
namespace {

// Each handle and mapping shares ownership of its block's charge.
using Share = std::shared_ptr<const Charge>;

struct Mapping {
  uint64_t bytes;
  Share block;
};

struct Shares {
  std::multimap<Physical, Share> handles;  // a retained handle appears again
  std::map<CUdeviceptr, Mapping> mappings;
  std::map<const void*, std::set<Share>> arrays;

  Share behind(Physical handle) {
    const auto found = handles.find(handle);
    return found != handles.end() ? found->second : nullptr;
  }
};

// The last share to go refunds the memory.
void add_block(Physical handle, const Charge& charge) {
  const Share block(new Charge(charge), [](const Charge* last) {
    give_back(*last);
    delete last;
  });
  Locked<Shares>()->handles.emplace(handle, block);
}

// Physical memory on the host is pinned. NCCL takes its host buffers this way.
CUresult create_on_host(Call& call, const Physical* handle, uint64_t bytes) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  pinned_account.try_charge(bytes, unlimited);
  pinned_account.note_peak();
  add_block(*handle, {.bytes = bytes, .device = no_device});
  return result;
}

}  // namespace

CUresult create_physical(Call& call, Physical* handle, size_t bytes,
                         const CUmemAllocationProp* properties) {
  if (handle == nullptr || properties == nullptr) return call();
  const auto device = limited_device(properties->location, properties->type);
  if (!device) {
    const int kind = properties->location.type;
    const bool is_on_host =
        kind >= CU_MEM_LOCATION_TYPE_HOST && kind <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT;
    return is_on_host ? create_on_host(call, handle, bytes) : call();
  }
  Reservation reservation(call.name(), *device);
  call.note_request({*device, bytes});
  if (!reservation.reserve(bytes)) return CUDA_ERROR_OUT_OF_MEMORY;

  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  add_block(*handle, {.bytes = reservation.keep(), .device = *device, .holder = holder_of(call)});
  return result;
}

CUresult retain_physical(Call& call, Physical* handle, void* address) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  const auto inside = reinterpret_cast<CUdeviceptr>(address);
  const Locked<Shares> shares;
  const auto next = shares->mappings.upper_bound(inside);
  if (next == shares->mappings.begin()) return result;
  const auto& [start, mapping] = *std::prev(next);
  if (inside - start < mapping.bytes) shares->handles.emplace(*handle, mapping.block);
  return result;
}

// The entry is removed before the call, here and in unmap_physical, because the driver may give
// its key to another thread as soon as the call is made.
CUresult release_physical(Call& call, Physical handle) {
  auto taken = Locked<Shares>()->handles.extract(handle);
  const CUresult result = call();
  if (result != CUDA_SUCCESS) Locked<Shares>()->handles.insert(std::move(taken));
  return result;
}

CUresult map_physical(Call& call, CUdeviceptr address, size_t bytes, size_t /*offset*/,
                      Physical handle) {
  const Share block = Locked<Shares>()->behind(handle);
  const CUresult result = call();
  if (result == CUDA_SUCCESS && block) Locked<Shares>()->mappings[address] = {bytes, block};
  return result;
}

CUresult unmap_physical(Call& call, CUdeviceptr address, size_t bytes) {
  std::map<CUdeviceptr, Mapping> taken;
  Locked<Shares> shares;
  const auto end = shares->mappings.lower_bound(saturating_add(address, bytes));
  for (auto at = shares->mappings.lower_bound(address); at != end;) {
    taken.insert(shares->mappings.extract(at++));
  }
  shares.unlock();
  const CUresult result = call();
  if (result != CUDA_SUCCESS) Locked<Shares>()->mappings.merge(taken);
  return result;
}

CUresult map_into_arrays(Call& call, CUarrayMapInfo* changes, unsigned count) {
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  const Locked<Shares> shares;
  for (const CUarrayMapInfo& change : std::span(changes, count)) {
    if (change.memOperationType != CU_MEM_OPERATION_TYPE_MAP) continue;
    shares->arrays[change.resource.array].insert(shares->behind(change.memHandle.memHandle));
  }
  return result;
}

std::vector<Charge> physical_charges() {
  std::vector<Charge> charges;
  std::set<const Charge*> seen{nullptr};
  const auto add = [&](const Share& block) {
    if (seen.insert(block.get()).second) charges.push_back(*block);
  };
  const Locked<Shares> shares;
  for (const auto& [handle, block] : shares->handles) add(block);
  for (const auto& [address, mapping] : shares->mappings) add(mapping.block);
  for (const auto& [array, blocks] : shares->arrays) std::ranges::for_each(blocks, add);
  return charges;
}

void unmap_from_array(const void* array) {
  // The variable outlives the lock, so that the refund is made without it.
  const auto blocks = Locked<Shares>()->arrays.extract(array);
}

}  // namespace guard::hooks
