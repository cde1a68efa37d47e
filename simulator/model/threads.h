#pragma once

#include <vector>

#include "model/cuda_api.h"

namespace cudasim {

struct Thread {
  uint64_t id = 0;
  std::vector<CUcontext> contexts;  // the last is current
  CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

Thread& this_thread();

}  // namespace cudasim
