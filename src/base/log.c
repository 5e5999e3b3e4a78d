#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

static _Atomic(log_sink) current_sink;
static _Thread_local char last_warning[LOG_MAX_TEXT];

const char *log_last_warning(void)
{
	return last_warning;
}

void log_set_sink(log_sink sink)
{
	atomic_store(&current_sink, sink);
}

void log_message(enum log_level level, const char *file, int line, const char *format, ...)
{
	log_sink sink = atomic_load(&current_sink);
	char text[LOG_MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_mask_controls(text); /* Messages quote users and peers. */
	if (level == LOG_WARNING)
		memcpy(last_warning, text, strlen(text) + 1);
	if (sink)
		sink(level, file, line, text);
}
