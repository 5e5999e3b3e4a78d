/*
 * NCCL's own report on a job, from its RAS threads. It counts collectives where weft does not:
 * under another tuner, and in the smaller communicators of NCCL 2.24 to 2.27.
 */
#ifndef WEFT_CLI_WHY_RAS_H
#define WEFT_CLI_WHY_RAS_H

#include "cli/why/verdict.h"

/*
 * Takes the report as JSON, or as the text of releases before 2.28.7. Marks the ranks that lag, and
 * adds to `findings` the evidence on those that it misses. Returns false, having done neither, if
 * this is no report on this job.
 */
bool ras_apply(const struct job *job, const char *report, size_t length, struct verdict *findings);

#endif
