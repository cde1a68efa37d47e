/* cudaguard's scopes, counters and budgets for C.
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
  GUARD_DISALLOW_EXPLICIT = 4,
  GUARD_FAIL = 5 /* for waits only */
} guard_level;

typedef enum guard_measure {
  GUARD_LAUNCHES = 0,
  GUARD_ALLOCATIONS = 1,
  GUARD_SYNCS = 2,
  GUARD_TRANSFERS = 3,
  GUARD_MEMORY = 4 /* in bytes, on all devices together */
} guard_measure;

typedef struct guard_budget guard_budget;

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

#ifdef __cplusplus
#define GUARD_NULL_ nullptr
#else
#define GUARD_NULL_ 0
#endif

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

/* Opens a scope, on this thread, that sets the level for waits: GUARD_ALLOW, GUARD_LOG, GUARD_FAIL
 * or GUARD_DISALLOW. */
static __inline__ void guard_push_sync(guard_level level) {
  GUARD_IF_LOADED_(guard_push_sync, void, (guard_level)) function(level);
}

/* Closes this thread's innermost scope. */
static __inline__ void guard_pop(void) { GUARD_IF_LOADED_(guard_pop, void, (void)) function(); }

/* The process's total so far, or the memory that it holds now. Counting may start only at the
 * first call, so compare two readings. */
static __inline__ unsigned long guard_count(guard_measure measure) {
  GUARD_IF_LOADED_(guard_count, unsigned long, (guard_measure)) return function(measure);
  return 0;
}

/* Starts to count what every thread does. Null without the library. */
static __inline__ guard_budget* guard_budget_begin(void) {
  GUARD_IF_LOADED_(guard_budget_begin, guard_budget*, (void)) return function();
  return GUARD_NULL_;
}

/* The call that passes `most` is not refused, but it is named, and the process fails at its exit.
 */
static __inline__ void guard_budget_limit(guard_budget* budget, guard_measure measure,
                                          unsigned long most) {
  GUARD_IF_LOADED_(guard_budget_limit, void, (guard_budget*, guard_measure, unsigned long))
  function(budget, measure, most);
}

/* Since it began. Memory is the most that was held above what was held then. */
static __inline__ unsigned long guard_budget_used(guard_budget* budget, guard_measure measure) {
  GUARD_IF_LOADED_(guard_budget_used, unsigned long, (guard_budget*, guard_measure))
  return function(budget, measure);
  return 0;
}

/* Frees it. 1 if it was kept; 0 if it was passed, or if nothing was counting. */
static __inline__ int guard_budget_end(guard_budget* budget) {
  GUARD_IF_LOADED_(guard_budget_end, int, (guard_budget*)) return function(budget);
  return 0;
}

#undef GUARD_NULL_
#undef GUARD_IF_LOADED_

#endif /* GUARD_BUILDING_LIBRARY */

#ifdef __cplusplus
}
#endif

#endif /* GUARD_GUARD_H */
