#include "shim/memory/tensor_makers.hpp"

#include "policies/frameworks/pytorch.hpp"
#include "shim/check/whereabouts.hpp"
#include "shim/host/memo.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/per_process.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/memory/holders.hpp"
#include "shim/stack/python.hpp"
#include "shim/stack/waiting_thread.hpp"

namespace guard {
namespace {

using Maker = TensorMakers::Maker;

std::atomic<int (*)()> backward_pass_number{nullptr};  // It returns -1 outside a backward pass.

// Autograd's thread has no frames of the user's, so it borrows those of the thread that called
// backward(). That takes system calls, and is done once for each pass.
PythonObject frame_awaiting_backward() {
  const auto waiting = find_threads_waiting_in(frameworks::pytorch.worker_awaited_in);
  return waiting.size() == 1 ? waiting[0].frame : nullptr;
}

uint64_t hash_awaiting_frames(int pass) {
  GUARD_THREAD_LOCAL static int hashed_pass = -1;
  GUARD_THREAD_LOCAL static uint64_t hash = 0;
  if (std::exchange(hashed_pass, pass) != pass) {
    const Undisturbed undisturbed;
    hash = hash_python_frames(frame_awaiting_backward());
  }
  return hash;
}

[[gnu::noinline]] Maker find_maker(uint64_t stack, int pass) {
  if (stack == 0) {
    const Undisturbed undisturbed;
    return {0, holder_at(place_of_call(), {})};
  }
  return per_process<Memo<Maker>>().get(stack, [stack, pass] {
    const Undisturbed undisturbed;
    study_python_frames();
    const Stack named{name_python_frames(pass >= 0 ? frame_awaiting_backward() : nullptr), {}};
    return Maker{stack, holder_at(find_or_add_place(named), {}), is_setting_up(named.python)};
  });
}

}  // namespace

void TensorMakers::find_autograd() {
  backward_pass_number = first_definition<int (*)()>(frameworks::pytorch.worker_job_symbol);
}

[[gnu::always_inline]] inline Maker TensorMakers::maker_of(uint64_t stack, int pass) {
  if (pass >= 0 && stack == 0 && caller_of_pass_) return *caller_of_pass_;
  if (pass >= 0) stack += hash_awaiting_frames(pass);
  const auto index = static_cast<uint16_t>(stack % recent_.size());
  recent_[std::exchange(latest_, index)].next = index;
  Maker& recent = recent_[index];
  if (recent.stack != stack || stack == 0) recent = find_maker(stack, pass);
  __builtin_prefetch(&recent_[recent.next]);
  return recent;
}

[[gnu::hot]] void TensorMakers::note_allocation(uint64_t bytes, TensorJournal::Entry& entry) {
  constexpr uint64_t smallest_block = 512;
  const bool is_traced = entry.weight.bytes > 0;
  if (!is_traced && bytes > smallest_block && backward_calls_ == 0) return;

  const auto number = backward_pass_number.load(std::memory_order_relaxed);
  const int pass = number != nullptr ? number() : -1;
  if (pass >= 0 && std::exchange(pass_, pass) != pass) {
    const bool is_known = std::exchange(backward_calls_, 0) == 1;
    caller_of_pass_ = is_known ? std::optional(backward_caller_) : std::nullopt;
  } else if (pass < 0 && bytes <= smallest_block && innermost_python_function() == "_make_grads") {
    backward_caller_ = maker_of(hash_python_position().stack, pass);
    ++backward_calls_;
  } else if (pass < 0) {
    backward_calls_ = 0;  // That call's pass may have ended without making a tensor.
  }
  if (!is_traced) return;

  const auto [stack, modules] = hash_python_position();
  const Maker maker = maker_of(stack, pass);
  entry.holder = maker.holder;
  entry.is_setting_up = maker.is_setting_up;
  entry.backward_pass = pass;
  entry.call = mix(maker.stack + maker.holder, modules);
}

}  // namespace guard
