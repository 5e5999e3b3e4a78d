/* Which collective and which method a run had, from the words that people and NCCL use. */
#ifndef WEFT_CLI_TUNE_LABEL_H
#define WEFT_CLI_TUNE_LABEL_H

#include "cli/tune/run.h"

/* From a text such as "all_reduce_perf", "AllReduce" or a path. The last name in it counts. */
int label_collective(const char *text);

/* In any letter case. UNKNOWN_METHOD if a table cannot name it. */
uint32_t label_method(const char *algorithm, const char *protocol);

/* Fills in what the output has left open, from NCCL's variables and from the file's path. */
void label_run(struct run *run);

/* Whether the run's NCCL_ALGO and NCCL_PROTO, as far as they were logged, allow the method. */
bool label_allows(const struct run *run, uint32_t method);

/* Whether they overrule the tuner, or allow LL128 against NCCL's own judgement. */
bool label_is_overruled(const struct run *run);

#endif
