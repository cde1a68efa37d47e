/* cudaguard's scopes for C.
 *
 * A program that includes this header links nothing extra. Without the preload the calls do
 * nothing and guard_active() is 0. libguard.so exports the same names, for other languages.
 */
#ifndef GUARD_GUARD_H
#define GUARD_GUARD_H

#ifdef __cplusplus
extern "C" {
#endif

enum {
  GUARD_HOST_TO_DEVICE = 1,
  GUARD_DEVICE_TO_DEVICE = 2,
  GUARD_DEVICE_TO_HOST = 4,
  GUARD_ALL_DIRECTIONS = 7
};

typedef enum guard_level {
  GUARD_ALLOW = 0,
  GUARD_LOG = 1,
  GUARD_DISALLOW = 2,
  GUARD_LOG_EXPLICIT = 3,
  GUARD_DISALLOW_EXPLICIT = 4
} guard_level;

#ifndef GUARD_BUILDING_LIBRARY

/* The functions are looked up by name, because linkers settle a weak reference for good in a
 * program that is not position-independent. These two are weak so that an old glibc needs no -ldl.
 */
static void* guard_dlsym_(void*, const char*) __attribute__((weakref("dlsym")));
static char* guard_dlerror_(void) __attribute__((weakref("dlerror")));

/* `slot` remembers the answer; its own address stands for "absent". */
static __inline__ void* guard_find_(void** slot, const char* name) {
  void* const absent = slot;
  void* found = __atomic_load_n(slot, __ATOMIC_RELAXED);
  if (!found) {
    if (guard_dlsym_) found = guard_dlsym_(found, name); /* null is RTLD_DEFAULT */
    if (!found && guard_dlerror_) guard_dlerror_();
    if (!found) found = absent;
    __atomic_store_n(slot, found, __ATOMIC_RELAXED);
  }
  return found;
}

#define GUARD_IF_LOADED_(name, result, parameters)      \
  static void* slot;                                    \
  result(*function) parameters;                         \
  void* const found = guard_find_(&slot, #name);        \
  __builtin_memcpy(&function, &found, sizeof function); \
  if (found != &slot)

/* 1 if the library is loaded and GUARD_MODE is not `off`. */
static __inline__ int guard_active(void) {
  GUARD_IF_LOADED_(guard_active, int, (void)) return function();
  return 0;
}

/* Opens a scope, on this thread, that sets the level for the given directions. */
static __inline__ void guard_push_transfer(unsigned directions, guard_level level) {
  GUARD_IF_LOADED_(guard_push_transfer, void, (unsigned, guard_level)) function(directions, level);
}

/* Opens a scope, on this thread, whose transfers are explicit. */
static __inline__ void guard_push_explicit(void) {
  GUARD_IF_LOADED_(guard_push_explicit, void, (void)) function();
}

/* Closes this thread's innermost scope. */
static __inline__ void guard_pop(void) { GUARD_IF_LOADED_(guard_pop, void, (void)) function(); }

#undef GUARD_IF_LOADED_

#endif /* GUARD_BUILDING_LIBRARY */

#ifdef __cplusplus
}
#endif

#endif /* GUARD_GUARD_H */
