#include "entry/implementations.h"
#include "model/contexts.h"
#include "model/devices.h"

namespace cudasim::api {

void cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  use_device(peer);
  use_device(device);
  given(can) = device != peer ? 1 : 0;
}

void cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice device,
                             CUdevice peer) {
  use_device(peer);
  use_device(device);
  require(device != peer, CUDA_ERROR_INVALID_DEVICE);
  given(value) = attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ? 1 : 0;
}

void cuCtxEnablePeerAccess(CUcontext handle, unsigned flags) {
  const Context& peer = active_context(handle);
  Context& context = current_context();
  require(flags == 0);
  require(&peer != &context, CUDA_ERROR_INVALID_CONTEXT);
  require(peer.device != context.device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  require(context.peers.insert(handle).second, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
}

void cuCtxDisablePeerAccess(CUcontext handle) {
  active_context(handle);
  require(current_context().peers.erase(handle) == 1, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
}

}  // namespace cudasim::api
