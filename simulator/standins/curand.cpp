// cuRAND's generators on the device. Each request is one launch.
#include "common/library.h"

using namespace standin;

namespace {

// Values of curandStatus_t.
constexpr int kNoHandle = 101;
constexpr int kInvalidValue = kNoHandle;
constexpr int kExecutionFailed = 201;

struct Handle {
  CUstream stream = nullptr;
};

}  // namespace

CREATES(curandCreateGenerator, Handle)
DESTROYS(curandDestroyGenerator, Handle)
SETS(curandSetStream, stream)
IGNORED(curandSetPseudoRandomGeneratorSeed)
IGNORED(curandSetGeneratorOffset)
IGNORED(curandSetGeneratorOrdering)

ROUTINE(curandGenerate)
ROUTINE(curandGenerateLongLong)
ROUTINE(curandGenerateUniform)
ROUTINE(curandGenerateUniformDouble)
ROUTINE(curandGenerateNormal)
ROUTINE(curandGenerateNormalDouble)
ROUTINE(curandGenerateLogNormal)
ROUTINE(curandGenerateLogNormalDouble)
ROUTINE(curandGeneratePoisson)
