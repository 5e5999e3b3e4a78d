/* Assertions. A failed one says where and why, and ends the process that runs the case. */
#ifndef SUPPORT_CHECK_H
#define SUPPORT_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

#define FAIL(...) check_fail(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("expected %s", #condition))
#define CHECK_INT(left, relation, right)                                                        \
	do {                                                                                    \
		long long left_ = (left), right_ = (right);                                     \
		if (!(left_ relation right_))                                                   \
			FAIL("expected %s %s %s, but they are %lld and %lld", #left, #relation, \
			     #right, left_, right_);                                            \
	} while (0)
#define CHECK_OK(call) CHECK_INT(call, ==, 0)

_Noreturn void check_fail(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Zeroed memory, for free(). */
void *check_alloc(size_t count, size_t size);

#endif
