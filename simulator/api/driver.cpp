#include "entry/implementations.h"
#include "machine/hardware.h"
#include "model/devices.h"
#include "model/errors.h"

namespace cudasim::api {

void cuInit(unsigned flags) {
  require(flags == 0);
  start_driver();
}

void cuDriverGetVersion(int* version) { given(version) = kDriverVersion; }

// The tables are private to NVIDIA's libraries, and are not imitated.
void cuGetExportTable(const void** table, const CUuuid*) {
  given(table) = nullptr;
  fail(CUDA_ERROR_NOT_SUPPORTED);
}

}  // namespace cudasim::api
