#include "shim/stack/unwinder.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <unwind.h>

#include <atomic>
#include <cstdint>

#include "shim/host/modules.hpp"
#include "shim/host/readable.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/facts.hpp"

namespace guard {
namespace {

using Backtrace = int (*)(void**, int);
std::atomic<Backtrace> libunwind_backtrace{nullptr};

using AccessMemory = int (*)(void* space, uintptr_t address, uintptr_t* value, int write,
                             void* data);

// The start of libunwind's unw_accessors_t.
struct Accessors {
  void* before[3];
  AccessMemory access_memory;
};

// The program may use the same libunwind, for its exceptions even, and must get what it expects.
AccessMemory its_own_access = nullptr;
GUARD_THREAD_LOCAL uintptr_t walk_frame = 0;     // of our walk in progress, if there is one
GUARD_THREAD_LOCAL uintptr_t readable_page = 0;  // known only for the walk in progress

[[gnu::always_inline]] inline uintptr_t frame_address() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
}

// libunwind's own version tests an address by writing it to a pipe. Once the program has closed
// every descriptor, that would write into whichever file took the pipe's number.
[[gnu::no_sanitize("address", "thread")]] int access_memory(void* space, uintptr_t address,
                                                            uintptr_t* value, int write,
                                                            void* data) {
  // It writes only to its own copy of the registers.
  if (walk_frame == 0 || write != 0) return its_own_access(space, address, value, write, data);
  constexpr int invalid = -8;  // -UNW_EINVAL
  constexpr uintptr_t page_mask = ~uintptr_t{4095};
  const uintptr_t page = address & page_mask;
  const bool is_walks_own = address >= frame_address() && address < walk_frame;
  const bool is_known =
      is_walks_own || (page != 0 && page == readable_page && address % sizeof *value == 0);
  if (!is_known && !is_readable(address)) return invalid;
  readable_page = page;
  __builtin_memcpy(value, reinterpret_cast<const void*>(address), sizeof *value);
  return 0;
}

// The unwinder that is linked into this library is slow and knows no generated code, but it needs
// no memory, no other library and none of the loader's locks.
int own_backtrace(void** addresses, int most) {
  std::span room(addresses, most);
  const auto add = [](_Unwind_Context* context, void* data) {
    auto& left = *static_cast<std::span<void*>*>(data);
    const uintptr_t address = _Unwind_GetIP(context);
    if (left.empty() || address == 0) return _URC_END_OF_STACK;
    left[0] = reinterpret_cast<void*>(address);
    left = left.subspan(1);
    return _URC_NO_REASON;
  };
  _Unwind_Backtrace(add, &room);
  return most - static_cast<int>(room.size());
}

Backtrace choose_backtrace() {
  // The others allocate at a thread's first walk, and glibc ends the process if that fails.
  GUARD_THREAD_LOCAL static Backtrace used_before = nullptr;
  if (loader_may_be_locked()) return own_backtrace;
  const Backtrace fast = libunwind_backtrace.load(std::memory_order_acquire);
  const Backtrace best = fast != nullptr ? fast : backtrace;
  if (best != used_before && !heap_has_room()) return own_backtrace;
  return used_before = best;
}

}  // namespace

void load_unwinder() {
  static std::atomic<bool> tried{false};
  if (tried || loader_may_be_locked() || tried.exchange(true)) return;
  const Undisturbed undisturbed;

  // Its clean-up of a thread comes after ThreadSanitizer's, which then crashes.
  if (find_module([](const Module& module) { return module.find("__tsan_init"); })) return;

  // Loaded globally, its _Unwind_* functions would take over the program's exceptions.
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  const auto find = [library](const char* name) {
    return library ? dlsym(library, name) : nullptr;
  };
  const auto accessors_of =
      reinterpret_cast<Accessors* (*)(void*)>(find(arch::libunwind_accessors));
  void** const own_space = static_cast<void**>(find(arch::libunwind_address_space));
  const auto trace = reinterpret_cast<Backtrace>(find("unw_backtrace"));
  dlerror();
  if (accessors_of == nullptr || own_space == nullptr || trace == nullptr) return;
  AccessMemory& access = accessors_of(*own_space)->access_memory;
  its_own_access = access;
  __atomic_store_n(&access, &access_memory, __ATOMIC_RELEASE);
  libunwind_backtrace.store(trace, std::memory_order_release);
}

std::string_view unwinder_name() { return libunwind_backtrace.load() ? "libunwind" : "glibc"; }

std::span<void*> unwind(std::span<void*> room) {
  const NoFork no_fork;
  const Backtrace walk = choose_backtrace();
  readable_page = 0;
  walk_frame = frame_address();
  const int count = walk(room.data(), static_cast<int>(room.size()));
  walk_frame = 0;
  return room.first(count > 0 ? count : 0);
}

}  // namespace guard
