#include "shim/stack/libunwind.hpp"

#include <dlfcn.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "policies/frames.hpp"
#include "shim/host/clock.hpp"
#include "shim/host/files.hpp"
#include "shim/host/locked.hpp"
#include "shim/host/modules.hpp"
#include "shim/host/readable.hpp"
#include "shim/host/reserve.hpp"
#include "shim/host/stacks.hpp"
#include "shim/host/thread_local.hpp"
#include "shim/host/threads.hpp"
#include "shim/host/undisturbed.hpp"
#include "shim/interpose/arch/facts.hpp"
#include "shim/stack/known_walk.hpp"

namespace guard {
namespace {

using Backtrace = int (*)(void** addresses, int size);
using AccessMemory = int (*)(void* space, uintptr_t address, uintptr_t* value, int write,
                             void* data);

// This is the start of libunwind's unw_accessors_t.
struct Accessors {
  std::array<void*, 3> others;
  AccessMemory access_memory;
};

constexpr uintptr_t page_size = 4096;  // No machine has smaller pages.

std::atomic<Backtrace> loaded_backtrace{nullptr};
AccessMemory libunwinds_access = nullptr;

// The stack is known to be readable up to here. It is 0 outside our own walks.
GUARD_THREAD_LOCAL uintptr_t readable_top = 0;

// Each entry holds the latest walk among those whose starts have the same hash.
constinit std::array<KnownWalk, 128> known_walks{};
GUARD_THREAD_LOCAL KnownWalk* recording = nullptr;  // the entry for the walk in progress

[[gnu::noinline]] bool can_read(uintptr_t address) {
  const bool is_next_page = address - readable_top < page_size;
  if (!is_readable(address)) return false;
  if (is_next_page) readable_top += page_size;
  return true;
}

// libunwind's own version tests an address by writing it to a pipe. Once the program has closed
// every descriptor, that would write into whichever file took the pipe's number.
[[gnu::no_sanitize("address", "thread")]] int access_memory(void* space, uintptr_t address,
                                                            uintptr_t* value, int write,
                                                            void* data) {
  // The program may use the system's libunwind too. A walk writes only to its copy of the
  // registers.
  if (readable_top == 0 || write != 0) return libunwinds_access(space, address, value, write, data);
  constexpr int invalid = -8;  // -UNW_EINVAL
  const bool is_known = address >= reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) &&
                        address <= readable_top - sizeof *value;
  if (!is_known && !can_read(address)) return invalid;
  __builtin_memcpy(value, reinterpret_cast<const void*>(address), sizeof *value);
  if (recording != nullptr) recording->note_read(address, *value);
  return 0;
}

[[gnu::always_inline]] inline std::span<void*> walk(Backtrace backtrace, std::span<void*> room) {
  const uintptr_t top = top_of_own_stack();
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  const KnownWalk::Start start{here, top, room.size(),
                               unload_epoch.load(std::memory_order_relaxed)};
  KnownWalk* known = &known_walks[(mix(1, here) >> 32) % known_walks.size()];
  if (!arch::libunwind_checks_reads || top == 0 || !known->try_lock()) known = nullptr;
  if (known != nullptr) {
    if (const auto addresses = known->recall(start); !addresses.empty()) {
      std::ranges::copy(addresses, room.begin());
      known->unlock();
      return room.first(addresses.size());
    }
    known->begin(start);
  }

  const NoFork no_fork;
  KnownWalk* const outer_recording = std::exchange(recording, known);
  const uintptr_t outer = std::exchange(readable_top, top ? top : (here | (page_size - 1)) + 1);
  const int count = guard_call_checked(room.data(), static_cast<int>(room.size()), backtrace);
  readable_top = outer;
  recording = outer_recording;
  const std::span<void*> addresses = room.first(std::max(count, 0));
  if (known != nullptr) {
    known->end(addresses);
    known->unlock();
  }
  return addresses;
}

// Before version 1.7, libunwind stops at the first signed return address on aarch64.
[[gnu::noinline]] bool finds_its_caller(Backtrace backtrace) {
  std::array<void*, 8> room{};
  return std::ranges::count(walk(backtrace, room), __builtin_return_address(0)) > 0;
}

Backtrace prepare(void* library) {
  const std::string machine = arch::name;
  const auto accessors_of = reinterpret_cast<Accessors* (*)(void*)>(
      dlsym(library, ("_U" + machine + "_get_accessors").c_str()));
  auto* space =
      static_cast<void**>(dlsym(library, ("_UL" + machine + "_local_addr_space").c_str()));
  void* backtrace = dlsym(library, "unw_backtrace");
  const auto module = module_at(backtrace);
  if (accessors_of == nullptr || space == nullptr || !module) return nullptr;

  // glibc's dl_iterate_phdr can hang in a forked child, which list_modules does not.
  module->rebind("dl_iterate_phdr", reinterpret_cast<void*>(list_modules));
  // Asking for the accessors initialises libunwind, and version 1.6 then opens its pipe. If the
  // program needs that pipe later, libunwind opens it then.
  const auto no_pipe = +[](int* /*ends*/, int /*flags*/) { return -1; };
  void* pipe = module->rebind("pipe2", reinterpret_cast<void*>(no_pipe));
  AccessMemory& access = accessors_of(*space)->access_memory;
  module->rebind("pipe2", pipe);
  if (access != access_memory) libunwinds_access = access;
  __atomic_store_n(&access, &access_memory, __ATOMIC_RELEASE);
  return reinterpret_cast<Backtrace>(backtrace);
}

// Returns the path of the private copy beside this library, or an empty one. In a shared folder
// such as /tmp, a file of that name could be a stranger's.
std::string private_copy() {
  const auto own = module_at(&loaded_backtrace);
  std::string path(PATH_MAX, '\0');
  if (!own || realpath(own->file().c_str(), path.data()) == nullptr) return {};
  std::string copy = path.substr(0, path.rfind('/')) + "/libguard-unwind.so";
  struct stat ours {};
  struct stat its {};
  const bool is_trusted = stat(path.c_str(), &ours) == 0 && stat(copy.c_str(), &its) == 0 &&
                          (its.st_uid == ours.st_uid || its.st_uid == 0);
  return is_trusted ? copy : std::string();
}

// This runs on a thread of its own, which leaves the program's dlerror() and descriptors alone.
void load() {
  static std::atomic<bool> is_loading{false};
  const NoFork no_fork;
  if (is_loading.exchange(true)) return;
  leave_programs_descriptors();
  for (const std::string& name : {private_copy(), std::string("libunwind.so.8")}) {
    // If it were loaded globally, its _Unwind_* functions would take over the program's exceptions.
    void* library = name.empty() ? nullptr : dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) continue;
    const Backtrace backtrace = prepare(library);
    if (backtrace != nullptr && finds_its_caller(backtrace)) loaded_backtrace = backtrace;
    return;
  }
  is_loading = false;
}

[[gnu::noinline]] Backtrace try_to_load() {
  struct Attempts {
    int64_t next_ns = 0;
    int64_t pause_ns = 1'000'000;
  };
  const Undisturbed undisturbed;
  const Locked<Attempts> attempts;
  if (loaded_backtrace != nullptr || monotonic_ns() < attempts->next_ns) return loaded_backtrace;
  if (!heap_has_room()) return nullptr;
  attempts->next_ns = INT64_MAX;
  // libunwind cleans up after a thread when ThreadSanitizer has already done so, and that crashes.
  if (module_defining("__tsan_init") || !can_load_libraries()) return nullptr;
  // A library's constructor holds the loader's lock until it returns, so the wait is kept short
  // where the other unwinder can stand in.
  run_on_new_thread(load, top_of_own_stack() != 0 ? 250 : 2000);
  // The cause of a failure may pass, as a shortage of memory does.
  attempts->next_ns = monotonic_ns() + (attempts->pause_ns *= 2);
  return loaded_backtrace;
}

}  // namespace

bool has_loaded_libunwind() { return loaded_backtrace != nullptr; }

std::span<void*> unwind_with_libunwind(std::span<void*> room, Unwinder otherwise) {
  Backtrace backtrace = loaded_backtrace.load(std::memory_order_acquire);
  if (backtrace == nullptr) backtrace = try_to_load();
  // At a thread's first walk glibc allocates libunwind's thread-local data, and aborts if it
  // cannot.
  GUARD_THREAD_LOCAL static bool has_walked = false;
  if (backtrace == nullptr || (!has_walked && !heap_has_room())) return otherwise(room);
  has_walked = true;
  return walk(backtrace, room);
}

}  // namespace guard
