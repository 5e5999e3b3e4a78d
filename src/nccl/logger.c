#include "nccl/logger.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/echo.h"
#include "base/log.h"
#include "base/parse.h"

static _Atomic(nccl_logger) current_logger;
static bool nccl_shows_warnings;

static bool variable_lists(const char *name, const char *word)
{
	const char *value = getenv(name);

	return value && parse_lists(value, word);
}

/* NCCL has copied its configuration files into the environment by now, and reads its level once. */
static void read_level(void)
{
	static const char *const levels[] = { "WARN", "ATTN", "INFO", "ABORT", "TRACE", NULL };

	for (const char *const *level = levels; *level; level++)
		nccl_shows_warnings |= variable_lists("NCCL_DEBUG", *level);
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

void logger_attach(nccl_logger logger)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_level);
	atomic_store(&current_logger, logger);
	log_set_sink(log_to_nccl);
}
