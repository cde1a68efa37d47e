#include "shim/stack/unwinder.hpp"

#include <unwind.h>

#include "shim/host/modules.hpp"
#include "shim/host/readable.hpp"
#include "shim/host/stacks.hpp"
#include "shim/interpose/arch/facts.hpp"
#include "shim/stack/libunwind.hpp"

namespace guard {
namespace {

// Greenlets take turns on the thread's own stack, so the frames above one may be another's.
bool may_be_in_greenlet() {
  static std::atomic<uint64_t> checked_at{0};
  static std::atomic<bool> is_loaded{false};
  const uint64_t loads = load_counts().loaded;
  if (checked_at != loads) {
    is_loaded = module_defining("PyInit__greenlet").has_value();
    checked_at = loads;
  }
  return is_loaded;
}

bool is_on_plain_stack() { return top_of_own_stack() != 0 && !may_be_in_greenlet(); }

// Code for aarch64 keeps a chain of frame pointers, each followed by a return address. Following it
// is the only safe walk there on a fiber.
[[gnu::noinline]] std::span<void*> follow_frame_pointers(std::span<void*> room) {
  const auto* frame = static_cast<const uintptr_t*>(__builtin_frame_address(0));
  const auto can_read = [](const uintptr_t* word) {
    return is_readable(reinterpret_cast<uintptr_t>(word));
  };
  size_t count = 0;
  for (; count < room.size() && can_read(frame) && can_read(frame + 1); ++count) {
    room[count] = reinterpret_cast<void*>(arch::without_signature(frame[1]));
    frame = reinterpret_cast<const uintptr_t*>(frame[0]);
  }
  return room.first(count);
}

// This is the walk that glibc's `backtrace` makes. Calling that would load a second copy of the
// same unwinder, which can hang in a forked child. It checks no address that it reads, so it is
// safe only on the thread's own stack.
[[gnu::noinline]] std::span<void*> unwind_as_glibc(std::span<void*> room) {
  if (!is_on_plain_stack()) return {};
  const auto add = [](_Unwind_Context* context, void* data) {
    auto& left = *static_cast<std::span<void*>*>(data);
    const uintptr_t address = _Unwind_GetIP(context);
    if (left.empty() || address == 0) return _URC_END_OF_STACK;
    left[0] = reinterpret_cast<void*>(address);
    left = left.subspan(1);
    return _URC_NO_REASON;
  };
  const NoFork no_fork;
  std::span<void*> left = room;
  _Unwind_Backtrace(add, &left);
  return room.first(room.size() - left.size());
}

}  // namespace

std::span<void*> unwind(std::span<void*> room) {
  if (!arch::libunwind_checks_reads && !is_on_plain_stack()) return follow_frame_pointers(room);
  // This compiles to a jump, which leaves one frame fewer to walk.
  return unwind_with_libunwind(room, unwind_as_glibc);
}

}  // namespace guard
