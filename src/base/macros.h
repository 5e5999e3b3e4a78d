#ifndef WEFT_BASE_MACROS_H
#define WEFT_BASE_MACROS_H

#include <assert.h>
#include <stddef.h>

#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIV_ROUND_UP(value, unit) (((value) + (unit)-1) / (unit))
#define ROUND_UP(value, unit) (DIV_ROUND_UP(value, unit) * (unit))

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Hints for the data path. None changes what the code does; the budget suite shows their worth. */
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define NEVER_INLINE __attribute__((noinline))
#define ASSUME(condition) (likely(condition) ? (void)0 : __builtin_unreachable())
/* Counters that were just tested are then updated in place, and tie up no registers. */
#define FORGET_LOADS() __asm__ volatile("" ::: "memory")
/* An address is then not worked out anew for each use. */
#define KEEP_IN_REGISTER(variable) __asm__("" : "+r"(variable))

/* For invariants of the data path, which only the builds with a sanitizer pay for. */
#ifdef WEFT_DEBUG
#define debug_assert(condition) assert(condition)
#else
#define debug_assert(condition) ((void)0)
#endif

#define owner_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

enum { CACHE_LINE = 64 };

#endif
