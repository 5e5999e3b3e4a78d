/* How two doctors find each other, whichever of them starts first. */
#ifndef WEFT_CLI_DOCTOR_MEETING_H
#define WEFT_CLI_DOCTOR_MEETING_H

#include "cli/tcp.h"

enum { DOCTOR_PORT = 7472, MAX_PAIR_NAME = 62 };

struct meeting {
	struct tcp_address address; /* A client's host may be several, parted by commas. */
	bool listens;
	int wait;                     /* seconds; 0 lets a listener wait for ever */
	char pair[MAX_PAIR_NAME + 1]; /* Unless it is empty, the peer must have the same. */
};

/* Returns the socket, or -1 with a finding. `timeout` bounds each attempt, in seconds. */
int meeting_hold(const struct meeting *meeting, int timeout);

#endif
