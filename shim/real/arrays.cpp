#include "shim/real/arrays.hpp"

namespace guard {
namespace {

bool within(CUarray_format format, CUarray_format first, CUarray_format last) {
  return format >= first && format <= last;
}

uint64_t bits_per_channel(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_NV12:
    case CU_AD_FORMAT_NV16:
    case CU_AD_FORMAT_UNORM_INT_101010_2: return 8;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 32;
    default: break;
  }
  const bool narrow = within(format, CU_AD_FORMAT_UNORM_INT8X1, CU_AD_FORMAT_UNORM_INT8X4) ||
                      within(format, CU_AD_FORMAT_SNORM_INT8X1, CU_AD_FORMAT_SNORM_INT8X4);
  return narrow ? 8 : 16;  // no video format has more
}

}  // namespace

uint64_t bits_per_element(CUarray_format format, unsigned channels) {
  // A compressed block holds sixteen elements in 8 or 16 bytes.
  if (within(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC1_UNORM_SRGB) ||
      within(format, CU_AD_FORMAT_BC4_UNORM, CU_AD_FORMAT_BC4_SNORM)) {
    return 4;
  }
  if (within(format, CU_AD_FORMAT_BC1_UNORM, CU_AD_FORMAT_BC7_UNORM_SRGB)) return 8;
  return bits_per_channel(format) * channels;
}

}  // namespace guard
