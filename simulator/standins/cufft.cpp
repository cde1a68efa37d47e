// cuFFT. Each transform is one launch on its plan's stream, and needs no workspace.
#include <mutex>
#include <vector>

#include "common/library.h"

using namespace standin;

namespace {

// Values of cufftResult.
constexpr int kInvalidPlan = 1;
constexpr int kInvalidValue = 4;
constexpr int kExecutionFailed = 6;

// A plan is a number, which is its place in this list of their streams.
constinit std::mutex plans_lock;
auto& streams = *new std::vector<CUstream>(1);

bool exists(int plan) { return plan > 0 && plan < std::ssize(streams); }

int make_plan(int* plan) {
  const std::lock_guard one_change(plans_lock);
  streams.push_back(nullptr);
  return answer(plan, streams.size() - 1, kInvalidValue);
}

int transform(int plan) {
  std::unique_lock lock(plans_lock);
  if (!exists(plan)) return kInvalidPlan;
  CUstream stream = streams[plan];
  lock.unlock();
  return status_of(kExecutionFailed, [&] { launch_placeholder(stream); });
}

}  // namespace

STANDIN cufftSetStream(int plan, CUstream stream) {
  const std::lock_guard one_change(plans_lock);
  return answer(exists(plan) ? &streams[plan] : nullptr, stream, kInvalidPlan);
}

IGNORED(cufftDestroy)
IGNORED(cufftSetAutoAllocation)
IGNORED(cufftSetWorkArea)

#define PLANS(name) \
  STANDIN name(int* plan) { return make_plan(plan); }

PLANS(cufftCreate)
PLANS(cufftPlan1d)
PLANS(cufftPlan2d)
PLANS(cufftPlan3d)
PLANS(cufftPlanMany)

NEEDS_NO_WORKSPACE(cufftGetSize, 1)
NEEDS_NO_WORKSPACE(cufftMakePlan1d, 4)
NEEDS_NO_WORKSPACE(cufftMakePlan2d, 4)
NEEDS_NO_WORKSPACE(cufftMakePlan3d, 5)
NEEDS_NO_WORKSPACE(cufftMakePlanMany, 11)
NEEDS_NO_WORKSPACE(cufftMakePlanMany64, 11)
NEEDS_NO_WORKSPACE(cufftXtMakePlanMany, 12)

#define TRANSFORMS(name) \
  STANDIN name(int plan) { return transform(plan); }

TRANSFORMS(cufftExecC2C)
TRANSFORMS(cufftExecC2R)
TRANSFORMS(cufftExecR2C)
TRANSFORMS(cufftExecD2Z)
TRANSFORMS(cufftExecZ2D)
TRANSFORMS(cufftExecZ2Z)
TRANSFORMS(cufftXtExec)
