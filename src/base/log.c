#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/text.h"

/* NCCL cuts its lines near 1024 bytes, its own prefix included. */
enum { MAX_TEXT = 900 };

static _Atomic(log_sink) current_sink;

void log_set_sink(log_sink sink)
{
	atomic_store(&current_sink, sink);
}

void log_message(enum log_level level, const char *file, int line, const char *format, ...)
{
	log_sink sink = atomic_load(&current_sink);
	char text[MAX_TEXT];
	va_list arguments;

	if (!sink)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_mask_controls(text); /* Messages quote users and peers. */
	sink(level, file, line, text);
}
