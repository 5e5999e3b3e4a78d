/* What the log lines of NCCL and of the plugin say about a run. */
#ifndef WEFT_CLI_TUNE_NCCL_LOG_H
#define WEFT_CLI_TUNE_NCCL_LOG_H

#include "cli/tune/run.h"

struct nccl_log {
	uint32_t ranks, nodes; /* of the first communicator; 0 until it is logged */
};

/*
 * Takes the message out of a line, if it has one, and says so. NCCL writes into the middle of
 * nccl-tests' rows, so what stands before the message is left in the line.
 */
bool nccl_log_take(struct nccl_log *log, struct run *run, char *line);

/* Keeps the run's first complaint. */
void nccl_log_note_complaint(struct run *run, const char *text);

#endif
