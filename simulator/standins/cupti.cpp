// CUPTI, as far as a check of versions needs it. Profiling is refused. With no real driver, even
// these functions of NVIDIA's overflow the stack in CUPTI 13.2.
#include "common/library.h"

using namespace standin;

namespace {

constexpr int kInvalidParameter = 1;
constexpr unsigned kApiVersion = 130001;

int describe(int status, const char** text) {
  return answer(text, status == kSuccess ? "no error" : "not simulated", kInvalidParameter);
}

}  // namespace

STANDIN cuptiGetVersion(unsigned* version) {
  return answer(version, kApiVersion, kInvalidParameter);
}

STANDIN cuptiGetResultString(int status, const char** text) { return describe(status, text); }

STANDIN cuptiGetErrorMessage(int status, const char** text) { return describe(status, text); }
