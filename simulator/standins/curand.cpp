// cuRAND's generators on the device. Each request is one launch.
#include "common/library.h"

using namespace standin;

namespace {

// Values of curandStatus_t.
constexpr int kNotInitialized = 101;
constexpr int kLaunchFailure = 201;

struct Generator {
  CUstream stream = nullptr;
};

int generate(const Generator* generator) {
  if (generator == nullptr) return kNotInitialized;
  return status_of(kLaunchFailure, [&] { launch_placeholder(generator->stream); });
}

}  // namespace

STANDIN curandCreateGenerator(Generator** generator) { return create(generator, kNotInitialized); }

STANDIN curandDestroyGenerator(Generator* generator) { return destroy(generator); }

STANDIN curandSetStream(Generator* generator, CUstream stream) {
  return answer(generator ? &generator->stream : nullptr, stream, kNotInitialized);
}

IGNORED(curandSetPseudoRandomGeneratorSeed)
IGNORED(curandSetGeneratorOffset)
IGNORED(curandSetGeneratorOrdering)

#define GENERATES(name) \
  STANDIN name(const Generator* generator) { return generate(generator); }

GENERATES(curandGenerate)
GENERATES(curandGenerateLongLong)
GENERATES(curandGenerateUniform)
GENERATES(curandGenerateUniformDouble)
GENERATES(curandGenerateNormal)
GENERATES(curandGenerateNormalDouble)
GENERATES(curandGenerateLogNormal)
GENERATES(curandGenerateLogNormalDouble)
GENERATES(curandGeneratePoisson)
