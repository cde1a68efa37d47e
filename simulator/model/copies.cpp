// Every form of copy arrives here as a CUDA_MEMCPY3D.
#include <cstring>

#include "model/arrays.h"
#include "model/memory.h"
#include "model/work.h"

namespace cudasim {
namespace {

struct Side {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  size_t x, y, z, pitch, height;
};

// Where the rows of one side are.
struct Rows {
  CUdeviceptr first;
  size_t pitch;
  size_t layer_pitch;

  CUdeviceptr at(size_t y, size_t z) const { return first + z * layer_pitch + y * pitch; }
};

Rows array_rows(const Side& side, const CUDA_MEMCPY3D& copy) {
  const Array& array = the<Arrays>().at(side.array);
  require(checked_sum(side.x, copy.WidthInBytes) <= array.row_bytes());
  require(checked_sum(side.y, copy.Height) <= array.rows());
  require(checked_sum(side.z, copy.Depth) <= array.layers());
  Rows rows{address_of(array.storage->data()), array.row_bytes(), array.row_bytes() * array.rows()};
  rows.first = rows.at(side.y, side.z) + side.x;
  return rows;
}

Rows linear_rows(const Side& side, const CUDA_MEMCPY3D& copy, CUmemAccess_flags access) {
  const CUdeviceptr base = side.type == CU_MEMORYTYPE_HOST ? address_of(side.host) : side.device;
  require(base != 0);
  if (copy.Height > 1 || copy.Depth > 1) require(side.pitch >= copy.WidthInBytes);
  if (copy.Depth > 1) require(side.height >= copy.Height);

  const size_t layer_pitch = checked_product(side.pitch, side.height);
  const auto offset = [&](size_t x, size_t y, size_t z) {
    return checked_sum(
        x, checked_sum(checked_product(y, side.pitch), checked_product(z, layer_pitch)));
  };
  const CUdeviceptr first = checked_sum(base, offset(side.x, side.y, side.z));
  const size_t span = offset(copy.WidthInBytes, copy.Height - 1, copy.Depth - 1);

  if (side.type == CU_MEMORYTYPE_HOST) {
    require(!is_device_address(first));
  } else if (side.type == CU_MEMORYTYPE_DEVICE || is_device_address(first)) {
    check_range(first, span, access);
  }
  // The program's memory may run on past the part that it registered; the driver's may not.
  const Region* known = region_containing(first);
  if (known != nullptr && known->origin != Origin::kRegistered) check_range(first, span, access);
  return {first, side.pitch, layer_pitch};
}

Rows rows_of(const Side& side, const CUDA_MEMCPY3D& copy, CUmemAccess_flags access) {
  require(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED);
  return side.type == CU_MEMORYTYPE_ARRAY ? array_rows(side, copy)
                                          : linear_rows(side, copy, access);
}

Rows source_rows(const CUDA_MEMCPY3D& copy) {
  return rows_of({copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, copy.srcXInBytes,
                  copy.srcY, copy.srcZ, copy.srcPitch, copy.srcHeight},
                 copy, CU_MEM_ACCESS_FLAGS_PROT_READ);
}

Rows target_rows(const CUDA_MEMCPY3D& copy) {
  return rows_of({copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstXInBytes,
                  copy.dstY, copy.dstZ, copy.dstPitch, copy.dstHeight},
                 copy, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

void copy_row(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const Piece from = piece_at(source + done, bytes - done);
    const Piece to = piece_at(target + done, from.size);
    std::memmove(to.data, from.data, to.size);
    done += to.size;
  }
}

}  // namespace

size_t bytes_moved(const CUDA_MEMCPY3D& copy) {
  return checked_product(checked_product(copy.WidthInBytes, copy.Height), copy.Depth);
}

void check(const CUDA_MEMCPY3D& copy) {
  if (bytes_moved(copy) == 0) return;
  source_rows(copy);
  target_rows(copy);
}

void perform(const CUDA_MEMCPY3D& copy) {
  if (bytes_moved(copy) == 0) return;
  const Rows source = source_rows(copy);
  const Rows target = target_rows(copy);
  for (size_t z = 0; z < copy.Depth; ++z) {
    for (size_t y = 0; y < copy.Height; ++y) {
      copy_row(target.at(y, z), source.at(y, z), copy.WidthInBytes);
    }
  }
}

}  // namespace cudasim
