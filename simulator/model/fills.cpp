#include <algorithm>
#include <cstring>

#include "model/memory.h"
#include "model/work.h"
#include "values/tracking.h"

namespace cudasim {
namespace {

void zero_row(CUdeviceptr start, size_t bytes) {
  for (const CUdeviceptr end = start + bytes; start < end;) {
    const Region& region = given(region_containing(start));
    const size_t count = std::min(end, region.start + region.size) - start;
    if (region.storage) {
      region.storage->zero(start - region.start, count);
    } else {
      std::memset(piece_at(start, count).data, 0, count);
    }
    start += count;
  }
}

void fill_row(CUdeviceptr start, size_t bytes, unsigned value, size_t element_size) {
  if (!track_fill(start, bytes, value == 0)) return;
  if (value == 0) return zero_row(start, bytes);
  for_each_piece(start, bytes, [&](const Piece& piece, size_t) {
    if (element_size == 1) {
      std::memset(piece.data, static_cast<int>(value), piece.size);
    } else {
      for (size_t at = 0; at < piece.size; at += element_size) {
        std::memcpy(piece.data + at, &value, element_size);
      }
    }
  });
}

}  // namespace

void check(const CUDA_MEMSET_NODE_PARAMS& fill) {
  require(fill.elementSize == 1 || fill.elementSize == 2 || fill.elementSize == 4);
  if (fill.width == 0 || fill.height == 0) return;
  const size_t row = checked_product(fill.width, fill.elementSize);
  require(fill.dst % fill.elementSize == 0);
  if (fill.height > 1) require(fill.pitch >= row && fill.pitch % fill.elementSize == 0);
  check_range(fill.dst, checked_sum(checked_product(fill.pitch, fill.height - 1), row),
              CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
}

void perform(const CUDA_MEMSET_NODE_PARAMS& fill) {
  check(fill);
  if (fill.width == 0) return;
  for (size_t y = 0; y < fill.height; ++y) {
    fill_row(fill.dst + y * fill.pitch, fill.width * fill.elementSize, fill.value,
             fill.elementSize);
  }
}

}  // namespace cudasim
