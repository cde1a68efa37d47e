#include <bit>

#include "entry/implementations.h"
#include "model/arrays.h"
#include "model/blocks.h"
#include "model/call.h"
#include "model/contexts.h"
#include "model/streams.h"

namespace cudasim::api {
namespace {

size_t channel_size(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: fail(CUDA_ERROR_INVALID_VALUE);
  }
}

// Whether Depth counts layers or faces, which do not shrink from one mipmap level to the next.
bool is_layered(const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  return (shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
}

Array uncharged_array(const Context& context, const CUDA_ARRAY3D_DESCRIPTOR& shape) {
  report_held(context.device);
  require(shape.Width != 0 && (shape.Height != 0 || shape.Depth == 0 || is_layered(shape)));
  require(shape.NumChannels == 1 || shape.NumChannels == 2 || shape.NumChannels == 4);
  require((shape.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) == 0,
          CUDA_ERROR_NOT_SUPPORTED);

  Array array;
  array.context = context.handle;
  array.shape = shape;
  array.element_size = channel_size(shape.Format) * shape.NumChannels;
  array.storage =
      std::make_unique<Storage>(checked_product(checked_product(shape.Width, array.element_size),
                                                checked_product(array.rows(), array.layers())));
  return array;
}

CUDA_ARRAY3D_DESCRIPTOR next_level(CUDA_ARRAY3D_DESCRIPTOR shape) {
  const auto halve = [](size_t& extent) { extent = extent > 1 ? extent / 2 : extent; };
  halve(shape.Width);
  halve(shape.Height);
  if (!is_layered(shape)) halve(shape.Depth);
  return shape;
}

}  // namespace

void cuArray3DCreate_v2(CUarray* handle, const CUDA_ARRAY3D_DESCRIPTOR* shape) {
  const Context& context = current_context();
  require(handle != nullptr);
  Array array = uncharged_array(context, given(shape));
  call().line.bytes = array.storage->size();
  array.charge = claim_blocks(context, array.storage->size());
  *handle = the<Arrays>().add(std::move(array));
}

void cuArrayCreate_v2(CUarray* handle, const CUDA_ARRAY_DESCRIPTOR* flat) {
  const CUDA_ARRAY3D_DESCRIPTOR shape{given(flat).Width, flat->Height,      0,
                                      flat->Format,      flat->NumChannels, 0};
  api::cuArray3DCreate_v2(handle, &shape);
}

void cuArrayDestroy(CUarray handle) {
  current_context();
  const Array& array = the<Arrays>().at(handle);
  require(array.charge != nullptr);
  wait_for_context(array.context);
  call().line.bytes = array.storage->size();
  the<Arrays>().remove(handle);
}

void cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* shape, CUarray handle) {
  current_context();
  given(shape) = the<Arrays>().at(handle).shape;
}

void cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR* flat, CUarray handle) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  api::cuArray3DGetDescriptor_v2(&shape, handle);
  require(shape.Depth == 0);
  given(flat) = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
}

void cuMipmappedArrayCreate(CUmipmappedArray* handle, const CUDA_ARRAY3D_DESCRIPTOR* first,
                            unsigned level_count) {
  const Context& context = current_context();
  require(handle != nullptr);
  CUDA_ARRAY3D_DESCRIPTOR shape = given(first);
  const size_t longest = std::max({shape.Width, shape.Height, is_layered(shape) ? 0 : shape.Depth});
  const size_t count = std::max<size_t>(std::min<size_t>(level_count, std::bit_width(longest)), 1);

  Mipmap mipmap;
  mipmap.context = context.handle;
  std::vector<Array> levels;
  for (; levels.size() < count; shape = next_level(shape)) {
    levels.push_back(uncharged_array(context, shape));
    mipmap.bytes = checked_sum(mipmap.bytes, levels.back().storage->size());
  }
  call().line.bytes = mipmap.bytes;
  mipmap.charge = claim_blocks(context, mipmap.bytes);
  for (Array& level : levels) mipmap.levels.push_back(the<Arrays>().add(std::move(level)));
  *handle = the<Mipmaps>().add(std::move(mipmap));
}

void cuMipmappedArrayGetLevel(CUarray* array, CUmipmappedArray handle, unsigned level) {
  current_context();
  const Mipmap& mipmap = the<Mipmaps>().at(handle);
  require(level < mipmap.levels.size());
  given(array) = mipmap.levels[level];
}

void cuMipmappedArrayDestroy(CUmipmappedArray handle) {
  current_context();
  const Mipmap& mipmap = the<Mipmaps>().at(handle);
  wait_for_context(mipmap.context);
  call().line.bytes = mipmap.bytes;
  for (CUarray level : mipmap.levels) the<Arrays>().remove(level);
  the<Mipmaps>().remove(handle);
}

}  // namespace cudasim::api
