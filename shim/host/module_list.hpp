// Listing the loaded modules, in a forked child too.
//
// dl_iterate_phdr takes a lock that glibc does not reset at a fork. If another thread held it then,
// it is held for good in the child. Loading or unloading a module takes the same lock, so until the
// child's list has changed we read that list directly, and once it has, the lock is known to be
// free.
#pragma once

#include <link.h>

#include <cstdint>

namespace guard {

using ModuleVisitor = int (*)(dl_phdr_info* info, size_t size, void* data);

// As dl_iterate_phdr.
int list_modules(ModuleVisitor visit, void* data);

// Each changes whenever a module is loaded, or unloaded.
struct LoadCounts {
  uint64_t loaded = 0;
  uint64_t unloaded = 0;
};
LoadCounts load_counts();

// While this is true, whatever loads a library or calls dl_iterate_phdr may never return.
bool loader_may_be_locked();

// Whether a library can be loaded. If need be, a thread tries the lock, and is left behind if it
// does not get it soon.
bool can_load_libraries();

// Calls the real dlclose, while no other thread is reading the list directly.
int close_library(int (*real_dlclose)(void*), void* handle);

// First of all in a forked child.
void inherit_modules();

}  // namespace guard
