// Every range of addresses that the driver knows.
#pragma once

#include <map>
#include <memory>

#include "model/addresses.h"
#include "model/handles.h"
#include "model/storage.h"

namespace cudasim {

enum class Origin { kPlain, kPool, kGraph, kMapping, kModule, kManaged, kPinned, kRegistered };

struct Region {
  Origin origin = Origin::kPlain;
  CUdeviceptr start = 0;
  size_t size = 0;
  CUdevice device = 0;
  bool on_host = false;
  CUcontext context = nullptr;  // null for memory that outlives contexts
  uint64_t id = next_id();
  unsigned host_flags = 0;
  bool sync_memops = false;
  CUmemoryPool pool = nullptr;
  CUmemGenericAllocationHandle mapped = 0;
  std::map<CUdevice, CUmemAccess_flags> access;  // of a mapping; CU_DEVICE_CPU is the host

  std::shared_ptr<Storage> storage;  // null for registered memory, which is the program's
  std::shared_ptr<AddressRange> addresses;
  std::shared_ptr<void> claim;  // whatever counts these bytes as in use
};

using Regions = std::map<CUdeviceptr, Region>;

// A region with fresh bytes, neither charged nor known to the driver yet.
Region unplaced_region(Origin origin, CUdevice device, size_t bytes);
// The same with fresh device addresses.
Region device_region(Origin origin, CUdevice device, size_t bytes);
// The same for memory that the program reaches at the same address.
Region host_visible_region(Origin origin, CUdevice device, size_t bytes);

CUdeviceptr add_region(Region region);
// Names the region in the record, and frees it.
void free_region(const Region& region);

Region* region_containing(CUdeviceptr address);
Region& region_starting_at(CUdeviceptr address);
bool overlaps_region(CUdeviceptr start, size_t bytes);

// Fails unless the range lies in one allocation, or in adjacent mappings that allow this access.
void check_range(CUdeviceptr start, size_t bytes, CUmemAccess_flags access);

// Bytes that follow each other in host memory.
struct Piece {
  std::byte* data;
  size_t size;
};

// As much as is contiguous of a checked range. Addresses that are not the device's are the host's.
Piece piece_at(CUdeviceptr start, size_t bytes);

// Calls `visit(piece, offset)` for each piece of host memory behind the allocated part of a range.
template <typename Visit>
void for_each_piece(uint64_t address, size_t bytes, Visit visit) {
  for (size_t done = 0; done < bytes && region_containing(address + done) != nullptr;) {
    const Piece piece = piece_at(address + done, bytes - done);
    visit(piece, done);
    done += piece.size;
  }
}

}  // namespace cudasim
