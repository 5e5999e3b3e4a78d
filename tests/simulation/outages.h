/* Failures of NICs and of the paths between them, and what they do to operations in flight. */
#ifndef SIMULATION_OUTAGES_H
#define SIMULATION_OUTAGES_H

#include "simulation/provider.h"

enum { ANY_NIC = -1, MAX_OUTAGES = 8 };

enum outage_kind {
	OUTAGE_ERRORS, /* operations soon fail; some had arrived, and some arrive later still */
	OUTAGE_STALL,  /* they wait for its end, or for the NIC's time-out many seconds on */
	OUTAGE_HANG,   /* as a stall, but the NIC itself reports nothing of what it was given */
	OUTAGE_KINDS
};

/* Of a whole NIC, or of what lies between two. Only the first stops a flush, which stays in the
 * host. */
struct outage {
	enum outage_kind kind;
	int nic, other_nic;
	uint64_t end;
};

/* False if there are too many. */
bool outage_begin(struct outage outage);

/* Of any kind, place and length, unless it would leave two devices without a path. */
void outage_begin_any(void);
void outage_end_newest(void);
void outages_end(void);

/* The paths between two devices that work, as a mask. */
unsigned int outages_spare(int device, int other_device);

/* Whether an outage keeps the flight from its next step. It may be given an error instead. */
bool outages_stop(struct flight *flight);

#endif
