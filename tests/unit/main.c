/* unit [--list | TEST...] */
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "unit/unit.h"

static struct unit_test *tests, **last_link = &tests;
static int test_count, failed_expectations;
static char warning[1024], note[1024];
static const char *skip_reason;

void unit_add(struct unit_test *test)
{
	*last_link = test;
	last_link = &test->next;
	test_count++;
}

void unit_expect(bool holds, const char *text, const char *file, int line)
{
	if (!holds && !skip_reason && failed_expectations++ < 10)
		printf("# %s:%d: expected %s\n", file, line, text);
}

void unit_skip(const char *reason)
{
	skip_reason = reason;
}

const char *unit_warning(void)
{
	return warning;
}

const char *unit_note(void)
{
	return note;
}

static void keep(enum log_level level, const char *file, int line, const char *text)
{
	snprintf(level == LOG_WARNING ? warning : note, sizeof(warning), "%s", text);
}

static bool is_named(const struct unit_test *test, char **names)
{
	while (*names && strcmp(*names, test->name) != 0)
		names++;
	return *names;
}

int main(int argc, char **argv)
{
	int number = 0, failures = 0, planned = argc > 1 ? argc - 1 : test_count;

	if (argc == 2 && !strcmp(argv[1], "--list")) {
		for (const struct unit_test *test = tests; test; test = test->next)
			puts(test->name);
		return 0;
	}
	/* A sanitizer that ends the process flushes nothing. */
	setlinebuf(stdout);
	log_set_sink(keep);
	printf("1..%d\n", planned);
	for (const struct unit_test *test = tests; test; test = test->next) {
		if (argc > 1 && !is_named(test, argv + 1))
			continue;
		failed_expectations = 0;
		warning[0] = note[0] = '\0';
		skip_reason = NULL;
		test->run();
		failures += failed_expectations != 0;
		printf("%s %d - %s%s%s\n", failed_expectations ? "not ok" : "ok", ++number,
		       test->name, skip_reason ? " # SKIP " : "", skip_reason ? skip_reason : "");
	}
	return failures || number != planned;
}
