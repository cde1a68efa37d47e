#include "model/memory.h"

#include <algorithm>

#include "model/call.h"

namespace cudasim {
namespace {

bool allows(const Region& mapping, CUmemAccess_flags wanted) {
  return std::ranges::any_of(mapping.access,
                             [&](const auto& grant) { return (grant.second & wanted) == wanted; });
}

}  // namespace

Region unplaced_region(Origin origin, CUdevice device, size_t bytes) {
  Region region;
  region.origin = origin;
  region.device = device;
  region.size = bytes;
  region.storage = std::make_shared<Storage>(bytes);
  return region;
}

Region device_region(Origin origin, CUdevice device, size_t bytes) {
  Region region = unplaced_region(origin, device, bytes);
  region.addresses = std::make_shared<AddressRange>(bytes);
  region.start = region.addresses->start();
  return region;
}

Region host_visible_region(Origin origin, CUdevice device, size_t bytes) {
  Region region = unplaced_region(origin, device, bytes);
  region.start = address_of(region.storage->data());
  region.on_host = origin != Origin::kManaged;
  return region;
}

CUdeviceptr add_region(Region region) {
  const CUdeviceptr start = region.start;
  the<Regions>().insert_or_assign(start, std::move(region));
  return start;
}

void free_region(const Region& region) {
  call().line.bytes = region.size;
  report_held(region.device);
  the<Regions>().erase(CUdeviceptr{region.start});
}

Region* region_containing(CUdeviceptr address) {
  const auto after = the<Regions>().upper_bound(address);
  if (after == the<Regions>().begin()) return nullptr;
  Region& region = std::prev(after)->second;
  return address - region.start < region.size ? &region : nullptr;
}

Region& region_starting_at(CUdeviceptr address) {
  Region& region = given(region_containing(address));
  require(region.start == address);
  return region;
}

bool overlaps_region(CUdeviceptr start, size_t bytes) {
  const auto next = the<Regions>().lower_bound(start);
  return region_containing(start) != nullptr ||
         (next != the<Regions>().end() && next->first - start < bytes);
}

void check_range(CUdeviceptr start, size_t bytes, CUmemAccess_flags access) {
  const CUdeviceptr end = checked_sum(start, bytes);
  const Region& first = given(region_containing(start));
  if (first.origin != Origin::kMapping) return require(end <= first.start + first.size);

  while (start < end) {
    const Region& mapping = given(region_containing(start));
    require(mapping.origin == Origin::kMapping && allows(mapping, access));
    start = mapping.start + mapping.size;
  }
}

Piece piece_at(CUdeviceptr start, size_t bytes) {
  if (!is_device_address(start)) return {reinterpret_cast<std::byte*>(start), bytes};
  const Region& region = given(region_containing(start));
  const size_t offset = start - region.start;
  return {region.storage->data() + offset, std::min(bytes, region.size - offset)};
}

}  // namespace cudasim
