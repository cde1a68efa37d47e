// glibc's backtrace reads each frame's unwinding data again at every walk. This remembers a rule
// for each return address, and leaves a stack with a complex frame to the C++ runtime.
#include "shim/stack/unwinder.hpp"

#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <bit>

#include "shim/host/modules.hpp"
#include "shim/host/readable.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/interpose/arch/facts.hpp"
#include "shim/stack/frame_rule.hpp"

namespace guard {
namespace {

using Form = FrameRule::Form;

// A rule in one word. One that does not fit is complex.
struct PackedRule {
  uint16_t size_words;
  uint16_t return_address_words;
  uint16_t frame_pointer_words;
  Form form;
};
static_assert(sizeof(PackedRule) == sizeof(uint64_t));

PackedRule pack(const FrameRule& rule) {
  const uint32_t all = rule.size | rule.return_address_depth | rule.frame_pointer_depth;
  if (all % 8 != 0 || all / 8 > UINT16_MAX) return {0, 0, 0, Form::complex};
  const auto words = [](uint32_t bytes) { return static_cast<uint16_t>(bytes / 8); };
  return {words(rule.size), words(rule.return_address_depth), words(rule.frame_pointer_depth),
          rule.form};
}

// `check` is the key combined with the rule, so a reader can tell a half-written entry.
struct Entry {
  std::atomic<uint64_t> rule;
  std::atomic<uint64_t> check;
};
using Bucket = std::array<Entry, 4>;
constexpr int bucket_bits = 11;
alignas(64) constinit std::array<Bucket, 1 << bucket_bits> known_rules{};

[[gnu::noinline]] PackedRule learn_rule(uintptr_t address, uint64_t key, Bucket& bucket) {
  static std::atomic<unsigned> turn{0};
  const NoFork no_fork;
  const PackedRule rule = pack(read_frame_rule(address));
  const auto free = std::ranges::find_if(bucket, [](const Entry& e) { return e.check == 0; });
  Entry& entry = free != bucket.end() ? *free : bucket[turn++ % bucket.size()];
  entry.rule = std::bit_cast<uint64_t>(rule);
  entry.check = key ^ std::bit_cast<uint64_t>(rule);
  return rule;
}

// After an unload, the same addresses may be another library's.
PackedRule rule_for(uintptr_t address, uint64_t epoch) {
  const uint64_t key = (address + (epoch << 48)) * 0x9e3779b97f4a7c15;
  Bucket& bucket = known_rules[key >> (64 - bucket_bits)];
  for (const Entry& entry : bucket) {
    const uint64_t rule = entry.rule.load(std::memory_order_relaxed);
    if ((entry.check.load(std::memory_order_relaxed) ^ rule) == key) {
      return std::bit_cast<PackedRule>(rule);
    }
  }
  return learn_rule(address, key, bucket);
}

// The part of the stack that is known to be readable. Above a coroutine's first frame, or a frame
// with no unwinding data, a walk follows values that may be anything.
class KnownStack {
 public:
  void include(uintptr_t stack_pointer) {
    if (stack_pointer >= low_ && stack_pointer < high_) return;
    low_ = stack_pointer & ~(smallest_page - 1);
    high_ = low_ + smallest_page;
  }

  // 0 if it cannot be read.
  [[gnu::no_sanitize("address", "thread")]] uintptr_t read(uintptr_t address) {
    const bool is_known = address >= low_ && address < high_;
    if (address % sizeof address != 0 || (!is_known && !extend_to(address))) return 0;
    return *reinterpret_cast<const uintptr_t*>(address);
  }

 private:
  static constexpr uintptr_t smallest_page = 4096;

  [[gnu::noinline]] bool extend_to(uintptr_t address) {
    if (address - high_ > 64 * smallest_page) return is_readable(address);
    while (high_ <= address && is_readable(high_)) high_ += smallest_page;
    return address < high_ || is_readable(address);
  }

  uintptr_t low_ = 0;
  uintptr_t high_ = 0;
};
GUARD_THREAD_LOCAL KnownStack known_stack;

// The first address that it keeps is `first`.
std::span<void*> unwind_slowly(std::span<void*> room, uintptr_t first) {
  struct Walk {
    std::span<void*> room;
    uintptr_t first;
    size_t count = 0;
  } walk{room, first};
  const auto add = [](_Unwind_Context* context, void* data) {
    auto& [room, first, count] = *static_cast<Walk*>(data);
    const uintptr_t address = _Unwind_GetIP(context);
    if (count == room.size() || address == 0) return _URC_END_OF_STACK;
    if (count > 0 || address == first) room[count++] = reinterpret_cast<void*>(address);
    return _URC_NO_REASON;
  };
  const NoFork no_fork;
  _Unwind_Backtrace(add, &walk);
  return room.first(walk.count);
}

}  // namespace

[[gnu::noinline]] std::span<void*> unwind(std::span<void*> room) {
  // Generated code, such as Julia's, keeps the caller's frame pointer and then the return address
  // where its own frame pointer points.
  constexpr PackedRule by_convention{2, 1, 2, Form::above_frame_pointer};
  const auto own_frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  KnownStack& stack = known_stack;
  stack.include(own_frame);

  const uint64_t epoch = unload_epoch.load(std::memory_order_relaxed);
  const auto first =
      arch::without_signature(reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
  auto stack_pointer = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  uintptr_t frame_pointer = stack.read(own_frame);
  bool knows_stack_pointer = true;
  size_t count = 0;
  for (uintptr_t address = first; address != 0 && count < room.size();) {
    room[count++] = reinterpret_cast<void*>(address);
    PackedRule rule = rule_for(address, epoch);
    if (rule.form == Form::outermost) break;
    if (rule.form == Form::complex && knows_stack_pointer) return unwind_slowly(room, first);
    if (rule.form == Form::no_data || !knows_stack_pointer) {
      rule = by_convention;
      knows_stack_pointer = arch::frame_pointer_is_at_top;
    }
    const uintptr_t top = (rule.form == Form::above_stack_pointer ? stack_pointer : frame_pointer) +
                          8 * uintptr_t{rule.size_words};
    if (top <= stack_pointer) break;
    address = arch::without_signature(stack.read(top - 8 * uintptr_t{rule.return_address_words}));
    if (rule.frame_pointer_words != 0) {
      frame_pointer = stack.read(top - 8 * uintptr_t{rule.frame_pointer_words});
    }
    stack_pointer = top;
  }
  return room.first(count);
}

}  // namespace guard
