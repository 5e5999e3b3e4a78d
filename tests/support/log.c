#include "support/log.h"

#include <fnmatch.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "support/check.h"

#define PREFIX "NET/weft: "

enum { LEVEL_WARN = 2, SUBSYSTEM_INIT = 0x1, LINE_BYTES = 1024, MAX_LINES = 256 };

/* Fixed storage, so that logging does not show in a count of the heap. */
struct lines {
	char text[MAX_LINES][LINE_BYTES];
	int count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct lines warnings, notes;
static void (*diversion)(bool is_warning, const char *text);

static bool keep(struct lines *lines, const char *text)
{
	pthread_mutex_lock(&lock);
	bool fits = lines->count < MAX_LINES;
	if (fits)
		snprintf(lines->text[lines->count++], LINE_BYTES, "%s", text);
	pthread_mutex_unlock(&lock);
	return fits;
}

void log_capture(int level, unsigned long flags, const char *file, int line, const char *format,
		 ...)
{
	char text[LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	int length = vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	if (diversion) {
		diversion(level == LEVEL_WARN, text);
	} else if (level == LEVEL_WARN) {
		fprintf(stderr, "WARN %s\n", text);
		CHECK(flags == ~0ul);
		CHECK(keep(&warnings, text));
	} else if (flags & SUBSYSTEM_INIT && keep(&notes, text)) {
		fprintf(stderr, "INFO %s\n", text);
	}
	CHECK_INT(length, <, LINE_BYTES);
	CHECK(!strncmp(text, PREFIX, strlen(PREFIX)));
}

void log_divert(void (*listener)(bool is_warning, const char *text))
{
	diversion = listener;
}

static bool contains(const char *line, const char *text)
{
	return strcasestr(line, text);
}

static bool matches(const char *line, const char *pattern)
{
	return !fnmatch(pattern, line, 0);
}

static int take(bool (*is_wanted)(const char *line, const char *text), const char *text)
{
	int kept = 0;

	pthread_mutex_lock(&lock);
	for (int i = 0; i < warnings.count; i++)
		if (!is_wanted(warnings.text[i], text))
			memmove(warnings.text[kept++], warnings.text[i], LINE_BYTES);
	int taken = warnings.count - kept;
	warnings.count = kept;
	pthread_mutex_unlock(&lock);
	return taken;
}

int log_take_warnings(const char *text)
{
	return take(contains, text);
}

int log_take_warnings_like(const char *pattern)
{
	return take(matches, pattern);
}

bool log_has_info(const char *text)
{
	bool found = false;

	pthread_mutex_lock(&lock);
	for (int i = 0; i < notes.count && !found; i++)
		found = strstr(notes.text[i], text);
	pthread_mutex_unlock(&lock);
	return found;
}

void log_check_no_warnings(void)
{
	pthread_mutex_lock(&lock);
	if (warnings.count)
		FAIL("unexpected warning: %s", warnings.text[0]);
	pthread_mutex_unlock(&lock);
}
