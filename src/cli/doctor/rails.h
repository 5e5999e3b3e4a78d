/* Tries each rail by itself, in the order of the devices. */
#ifndef WEFT_CLI_DOCTOR_RAILS_H
#define WEFT_CLI_DOCTOR_RAILS_H

#include "cli/channel.h"
#include "host/host.h"

#define WRONG_BYTE "of a message differs from what was sent."
#define PEER_END_FAILED "that end failed, and its report says how."

/* Also lists the rails in the report. */
void rails_check_loopback(const struct host *host, int timeout);

struct wire_plan {
	struct channel channel;
	int rail_count; /* that both hosts have */
	int timeout;
	const bool *chosen; /* by rail, where there was no check in loopback; else NULL for all */
};

/* A check function, whose argument is a plan. The peer runs it at the same time. */
void rails_check_wire(const void *argument);

#endif
