/* Runs the doctors of all pairs of a round side by side, and notes what they have measured. */
#ifndef WEFT_CLI_CHECK_ROUND_H
#define WEFT_CLI_CHECK_ROUND_H

#include "cli/check/site.h"
#include "cli/fleet/words.h"

struct round_options {
	const char *nccl; /* or NULL */
	int port;
	int patience; /* the seconds that a rail may stand still */
	int wait;     /* the seconds that a doctor waits for its partner */
};

/* The arguments that every run of the doctor begins with. */
void round_doctor_arguments(struct words *arguments, const struct round_options *options);

void round_run(struct site *site, struct fleet *fleet, int number,
	       const struct round_options *options);

#endif
