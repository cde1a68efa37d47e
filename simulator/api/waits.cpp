#include "entry/implementations.h"
#include "model/contexts.h"
#include "model/pools.h"
#include "model/streams.h"

namespace cudasim::api {

void cuCtxSynchronize_v2(CUcontext handle) {
  const Context& context = given_or_current_context(handle);
  forbid_capture_in(context.handle);
  release_pool_surplus(context.device);
}

void cuCtxSynchronize() { api::cuCtxSynchronize_v2(nullptr); }

void cuStreamSynchronize(CUstream handle) {
  Stream& stream = use_stream(handle);
  forbid_capture(stream);
  release_pool_surplus(stream.device);
}

void cuEventSynchronize(CUevent event) {
  api::cuEventQuery(event);
  release_pool_surplus(active_context(the<Events>().at(event).context).device);
}

}  // namespace cudasim::api
