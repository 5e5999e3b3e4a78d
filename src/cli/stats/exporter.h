/* Serves surveys to Prometheus, over HTTP. */
#ifndef WEFT_CLI_STATS_EXPORTER_H
#define WEFT_CLI_STATS_EXPORTER_H

#include <stddef.h>

#include "cli/tcp.h"

/* The pids are as for survey_take. Returns 0 after SIGTERM or SIGINT, or -1 after a complaint. */
int exporter_run(const struct tcp_address *address, const int *pids, size_t pid_count);

#endif
