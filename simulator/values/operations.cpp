#include "values/operations.h"

#include <array>

#include "model/call.h"
#include "model/streams.h"

namespace cudasim {
namespace {

// These have no destructors, because a thread's exit handlers may still call the driver.
constinit thread_local std::array<Operation, 64> nested{};
constinit thread_local size_t depth = 0;

// While operations with kAllThreads are in progress, they make one period. A thread that launches a
// kernel in it joins `shared` until the period ends.
size_t sharing = 0;
uint64_t period = 1;
constinit thread_local uint64_t joined_period = 0;
Operation shared{kSealed};

}  // namespace

Operation* current_operation() {
  if (depth > 0) return &nested[depth - 1];
  return joined_period == period ? &shared : nullptr;
}

Operation* sealed_operation() {
  Operation* operation = current_operation();
  return operation != nullptr && (operation->flags & kSealed) != 0 ? operation : nullptr;
}

bool seal_operation() {
  if (depth == 0 && sharing > 0) joined_period = period;
  Operation* operation = current_operation();
  if (operation != nullptr) operation->flags |= kSealed;
  return operation != nullptr;
}

}  // namespace cudasim

using namespace cudasim;

bool cudasim_enter(unsigned flags, uint64_t count) {
  const auto lock = lock_model();
  if (Operation* outer = sealed_operation()) {
    outer->flags |= flags & kReadsSize;
    return false;
  }
  if (depth == nested.size()) return false;
  if (depth > 0) flags |= nested[depth - 1].flags & kReadsSize;
  if ((flags & kAllThreads) != 0) ++sharing;
  nested[depth++] = {flags, count};
  return true;
}

unsigned cudasim_leave(bool seals_outer) {
  const auto lock = lock_model();
  const unsigned flags = nested[--depth].flags;
  if ((flags & kAllThreads) != 0 && --sharing == 0) ++period;
  if (seals_outer && depth > 0) nested[depth - 1].flags |= flags & kSealed;
  return flags | (capturing_streams().empty() ? 0U : kCaptured);
}

bool cudasim_is_in_operation() {
  const auto lock = lock_model();
  return current_operation() != nullptr;
}
