#include "api/copy_forms.h"
#include "entry/implementations.h"

namespace cudasim::api {
namespace {

// The fields that the 2D and 3D descriptions share.
template <typename Description>
CUDA_MEMCPY3D plane_copy(const Description& from) {
  CUDA_MEMCPY3D copy{};
  copy.srcMemoryType = from.srcMemoryType;
  copy.srcHost = from.srcHost;
  copy.srcDevice = from.srcDevice;
  copy.srcArray = from.srcArray;
  copy.srcXInBytes = from.srcXInBytes;
  copy.srcY = from.srcY;
  copy.srcPitch = from.srcPitch;
  copy.dstMemoryType = from.dstMemoryType;
  copy.dstHost = from.dstHost;
  copy.dstDevice = from.dstDevice;
  copy.dstArray = from.dstArray;
  copy.dstXInBytes = from.dstXInBytes;
  copy.dstY = from.dstY;
  copy.dstPitch = from.dstPitch;
  copy.WidthInBytes = from.WidthInBytes;
  copy.Height = from.Height;
  copy.Depth = 1;
  return copy;
}

CUDA_MEMCPY3D peer_volume_copy(const CUDA_MEMCPY3D_PEER& from) {
  given_or_current_context(from.srcContext);
  given_or_current_context(from.dstContext);
  CUDA_MEMCPY3D copy = plane_copy(from);
  copy.srcZ = from.srcZ;
  copy.srcHeight = from.srcHeight;
  copy.dstZ = from.dstZ;
  copy.dstHeight = from.dstHeight;
  copy.Depth = from.Depth;
  return copy;
}

}  // namespace

void cuMemcpy2D_v2(const CUDA_MEMCPY2D* copy) { copy_and_wait(plane_copy(given(copy))); }

void cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* copy) { api::cuMemcpy2D_v2(copy); }

void cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* copy, CUstream stream) {
  copy_in_stream(plane_copy(given(copy)), stream);
}

void cuMemcpy3D_v2(const CUDA_MEMCPY3D* copy) { copy_and_wait(given(copy)); }

void cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* copy, CUstream stream) {
  copy_in_stream(given(copy), stream);
}

void cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* copy) {
  copy_and_wait(peer_volume_copy(given(copy)));
}

void cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  copy_in_stream(peer_volume_copy(given(copy)), stream);
}

}  // namespace cudasim::api
