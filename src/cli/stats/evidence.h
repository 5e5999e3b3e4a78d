/* The part of the JSON report that `weft why` reads: who a process is, and what holds it up. */
#ifndef WEFT_CLI_STATS_EVIDENCE_H
#define WEFT_CLI_STATS_EVIDENCE_H

#include "cli/json.h"
#include "cli/stats/survey.h"

enum { COLLECTIVE_TYPES = 5 };

/* As the report calls them. */
extern const char *const evidence_states[WEFT_STATS_STATES];
extern const char *const evidence_collectives[COLLECTIVE_TYPES];

/* Each adds its fields to the object that is open. */
void evidence_write_host(struct json *json);
void evidence_write_process(struct json *json, const struct survey *survey,
			    const struct process *process);

#endif
