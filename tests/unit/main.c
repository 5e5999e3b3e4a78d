#include <stdio.h>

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
	if (!holds && failed_expectations++ < 10)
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

int main(void)
{
	int number = 0, failures = 0;

	log_set_sink(keep);
	printf("1..%d\n", test_count);
	for (const struct unit_test *test = tests; test; test = test->next) {
		failed_expectations = 0;
		warning[0] = note[0] = '\0';
		skip_reason = NULL;
		test->run();
		failures += failed_expectations != 0;
		printf("%s %d - %s%s%s\n", failed_expectations ? "not ok" : "ok", ++number,
		       test->name, skip_reason ? " # SKIP " : "", skip_reason ? skip_reason : "");
	}
	return failures != 0;
}
