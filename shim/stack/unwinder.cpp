#include "shim/stack/unwinder.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "shim/host/modules.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/host/undisturbed.hpp"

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

// The kernel reads the new mask before it rejects the unknown operation.
bool readable(uintptr_t address) {
  return address != 0 && syscall(SYS_rt_sigprocmask, ~0, address, nullptr, sizeof(uint64_t)) < 0 &&
         errno == EINVAL;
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
  if (!is_known && !readable(address)) return invalid;
  readable_page = page;
  __builtin_memcpy(value, reinterpret_cast<const void*>(address), sizeof *value);
  return 0;
}

}  // namespace

void load_unwinder() {
  static std::atomic<bool> tried{false};
  if (tried.exchange(true)) return;
  const Undisturbed undisturbed;

  // Its clean-up of a thread comes after ThreadSanitizer's, which then crashes.
  if (find_module([](const Module& module) { return module.find("__tsan_init"); })) return;

  // Loaded globally, its _Unwind_* functions would take over the program's exceptions.
  void* library = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  const auto find = [library](const char* name) {
    return library ? dlsym(library, name) : nullptr;
  };
  const auto accessors_of = reinterpret_cast<Accessors* (*)(void*)>(find("_Ux86_64_get_accessors"));
  void** const own_space = static_cast<void**>(find("_ULx86_64_local_addr_space"));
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
  const Backtrace fast = libunwind_backtrace.load(std::memory_order_acquire);
  readable_page = 0;
  walk_frame = frame_address();
  const int count =
      (fast != nullptr ? fast : backtrace)(room.data(), static_cast<int>(room.size()));
  walk_frame = 0;
  return room.first(count > 0 ? count : 0);
}

}  // namespace guard
