#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "model/devices.h"
#include "model/handles.h"
#include "model/storage.h"

namespace cudasim {

// Stored as tightly packed rows.
struct Array {
  CUcontext context = nullptr;
  CUDA_ARRAY3D_DESCRIPTOR shape{};
  size_t element_size = 0;
  std::unique_ptr<Storage> storage;
  std::shared_ptr<void> charge;  // null for a level, which its mipmap pays for

  size_t row_bytes() const { return shape.Width * element_size; }
  size_t rows() const { return std::max<size_t>(shape.Height, 1); }
  size_t layers() const { return std::max<size_t>(shape.Depth, 1); }
};

struct Mipmap {
  CUcontext context = nullptr;
  std::vector<CUarray> levels;
  size_t bytes = 0;
  std::shared_ptr<void> charge;
};

using Arrays = Handles<CUarray, Array>;
using Mipmaps = Handles<CUmipmappedArray, Mipmap>;

}  // namespace cudasim
