#include "nccl/logger.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/echo.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/parse.h"

static _Atomic(nccl_logger) current_logger;
static bool nccl_shows_warnings;

/* NCCL has copied its configuration files into the environment by now. */
static bool shows_warnings(int nccl_version)
{
	static const char *const levels[] = { "WARN", "INFO", "ABORT", "TRACE" };
	const char *level = getenv("NCCL_DEBUG"), *more = getenv("NCCL_DEBUG_LEVELS");

	for (size_t i = 0; level && i < LENGTH(levels); i++)
		if (!strcasecmp(level, levels[i]))
			return true;
	return nccl_version >= 23200 &&
	       ((level && !strcasecmp(level, "ATTN")) ||
		(more && (parse_lists(more, "WARN") || parse_lists(more, "ALL"))));
}

/* NCCL_DEBUG_SUBSYS lacks NET by default, so that flag alone would show nothing. */
static void log_to_nccl(enum log_level level, const char *file, int line, const char *text)
{
	nccl_logger logger = atomic_load(&current_logger);
	bool warning = level == LOG_WARNING;

	/* Even a warning that NCCL does not show becomes its last error. */
	if (logger)
		logger(warning ? NCCL_LOG_WARN : NCCL_LOG_INFO,
		       warning ? NCCL_SUBSYSTEM_ALL : NCCL_SUBSYSTEM_INIT | NCCL_SUBSYSTEM_NET,
		       file, line, "NET/weft: %s", text);
	if (warning && !nccl_shows_warnings)
		echo_warning(file, line, text, clock_ns());
}

void logger_note_as(const char *prefix, const char *format, ...)
{
	nccl_logger logger = atomic_load(&current_logger);
	char text[LOG_MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (logger)
		logger(NCCL_LOG_INFO, NCCL_SUBSYSTEM_INIT | NCCL_SUBSYSTEM_NET, __FILE__, __LINE__,
		       "%s %s", prefix, text);
}

void logger_attach(nccl_logger logger, int nccl_version)
{
	static bool has_read_level; /* As NCCL reads it: once. */

	if (!has_read_level)
		nccl_shows_warnings = shows_warnings(nccl_version);
	has_read_level = true;
	atomic_store(&current_logger, logger);
	log_set_sink(log_to_nccl);
}
