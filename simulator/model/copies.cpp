// Every form of copy arrives here as a CUDA_MEMCPY3D.
#include <algorithm>
#include <cstring>

#include "model/arrays.h"
#include "model/memory.h"
#include "model/work.h"
#include "values/tracking.h"

namespace cudasim {
namespace {

// Where the rows of one side are.
struct Rows {
  CUdeviceptr first;
  size_t pitch;
  size_t layer_pitch;

  CUdeviceptr at(size_t y, size_t z) const { return first + z * layer_pitch + y * pitch; }
};

Rows array_rows(const End& side, const CUDA_MEMCPY3D& copy) {
  const Array& array = the<Arrays>().at(side.array);
  require(checked_sum(side.x, copy.WidthInBytes) <= array.row_bytes());
  require(checked_sum(side.y, copy.Height) <= array.rows());
  require(checked_sum(side.z, copy.Depth) <= array.layers());
  Rows rows{address_of(array.storage->data()), array.row_bytes(), array.row_bytes() * array.rows()};
  rows.first = rows.at(side.y, side.z) + side.x;
  return rows;
}

Rows linear_rows(const End& side, const CUDA_MEMCPY3D& copy, CUmemAccess_flags access) {
  require(side.address() != 0);
  if (copy.Height > 1 || copy.Depth > 1) require(side.pitch >= copy.WidthInBytes);
  if (copy.Depth > 1) require(side.height >= copy.Height);

  const size_t layer_pitch = checked_product(side.pitch, side.height);
  const auto offset = [&](size_t x, size_t y, size_t z) {
    return checked_sum(
        x, checked_sum(checked_product(y, side.pitch), checked_product(z, layer_pitch)));
  };
  const CUdeviceptr first = checked_sum(side.address(), offset(side.x, side.y, side.z));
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

Rows rows_of(const End& side, const CUDA_MEMCPY3D& copy, CUmemAccess_flags access) {
  require(side.type >= CU_MEMORYTYPE_HOST && side.type <= CU_MEMORYTYPE_UNIFIED);
  return side.type == CU_MEMORYTYPE_ARRAY ? array_rows(side, copy)
                                          : linear_rows(side, copy, access);
}

bool is_all_zeros(const Piece& piece) {
  return piece.data[0] == std::byte{0} && !std::memcmp(piece.data, piece.data + 1, piece.size - 1);
}

// What kernels should have computed is mostly zeros. A large copy of that commits no host memory.
// Returns how many bytes it has dealt with, which is none if they need a real copy.
size_t copy_zeros(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  if (!is_device_address(target) || !is_device_address(source)) return 0;
  const Region& from = given(region_containing(source));
  const Region& to = given(region_containing(target));
  bytes = std::min<size_t>({bytes, from.start + from.size - source, to.start + to.size - target});
  if (from.storage->touched() && !is_all_zeros(piece_at(source, bytes))) return 0;
  to.storage->zero(target - to.start, bytes);
  return bytes;
}

void copy_row(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  if (!track_copy(target, source, bytes)) return;
  constexpr size_t kStep = 2 << 20;
  const bool is_large = bytes >= kStep / 16;
  const bool overlaps = target < source + bytes && source < target + bytes;
  for (size_t done = 0; done < bytes;) {
    const size_t step = overlaps ? bytes - done : std::min(bytes - done, kStep);
    size_t moved = is_large && !overlaps ? copy_zeros(target + done, source + done, step) : 0;
    if (moved == 0) {
      const Piece from = piece_at(source + done, step);
      const Piece to = piece_at(target + done, from.size);
      std::memmove(to.data, from.data, to.size);
      moved = to.size;
    }
    done += moved;
  }
}

}  // namespace

End source_of(const CUDA_MEMCPY3D& copy) {
  return {copy.srcMemoryType, copy.srcHost, copy.srcDevice, copy.srcArray, copy.srcXInBytes,
          copy.srcY,          copy.srcZ,    copy.srcPitch,  copy.srcHeight};
}

End target_of(const CUDA_MEMCPY3D& copy) {
  return {copy.dstMemoryType, copy.dstHost, copy.dstDevice, copy.dstArray, copy.dstXInBytes,
          copy.dstY,          copy.dstZ,    copy.dstPitch,  copy.dstHeight};
}

size_t bytes_moved(const CUDA_MEMCPY3D& copy) {
  return checked_product(checked_product(copy.WidthInBytes, copy.Height), copy.Depth);
}

void check(const CUDA_MEMCPY3D& copy) {
  if (bytes_moved(copy) == 0) return;
  rows_of(source_of(copy), copy, CU_MEM_ACCESS_FLAGS_PROT_READ);
  rows_of(target_of(copy), copy, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

void perform(const CUDA_MEMCPY3D& copy) {
  if (bytes_moved(copy) == 0) return;
  const Rows source = rows_of(source_of(copy), copy, CU_MEM_ACCESS_FLAGS_PROT_READ);
  const Rows target = rows_of(target_of(copy), copy, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  for (size_t z = 0; z < copy.Depth; ++z) {
    for (size_t y = 0; y < copy.Height; ++y) {
      copy_row(target.at(y, z), source.at(y, z), copy.WidthInBytes);
    }
  }
}

}  // namespace cudasim
