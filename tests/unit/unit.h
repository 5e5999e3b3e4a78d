/* Tests of single modules, linked to the plugin's internals. */
#ifndef UNIT_UNIT_H
#define UNIT_UNIT_H

#include <stdbool.h>

struct unit_test {
	const char *name;
	void (*run)(void);
	struct unit_test *next;
};

#define UNIT_TEST(function)                                                   \
	static void function(void);                                           \
	__attribute__((constructor)) static void add_##function(void)         \
	{                                                                     \
		static struct unit_test test = { #function, function, NULL }; \
		unit_add(&test);                                              \
	}                                                                     \
	static void function(void)

/* A failed expectation fails the test, which goes on. */
#define EXPECT(condition) unit_expect(condition, #condition, __FILE__, __LINE__)

void unit_add(struct unit_test *test);
void unit_expect(bool holds, const char *text, const char *file, int line);

/* The test goes on to clean up, but expects nothing more, and does not count as a pass. */
void unit_skip(const char *reason);

/* The latest warning of this test, or ""; and the latest note. */
const char *unit_warning(void);
const char *unit_note(void);

#endif
