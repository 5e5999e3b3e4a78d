/* What the processes of a job share with the case that directs them. See job.h. */
#ifndef SUPPORT_RANK_H
#define SUPPORT_RANK_H

#include <stdatomic.h>

#include "support/peer.h"
#include "support/stream.h"

enum {
	JOB_RANKS = 4,
	JOB_FLOWS = 16,
	RANK_LINES = 256,
	RANK_LINE_BYTES = 1024,
	MESSAGE_TYPES = 32
};
enum side { SENDER, RECEIVER, SIDES };

/* One end of a flow. */
struct flow_end {
	int rank;
	atomic_bool connected;
	atomic_int finished; /* receives, or groups of sends */
	atomic_int error;
	_Atomic int64_t finished_at_ms, failed_at_ms;
	_Atomic int64_t longest_gap_ms; /* between two finishes; the director may reset it */
};

struct flow {
	struct traffic traffic;
	char handle[HANDLE_BYTES];
	struct flow_end ends[SIDES];
};

struct line {
	atomic_bool written;
	bool is_warning, taken;
	int64_t at_ms;
	char text[RANK_LINE_BYTES];
};

struct rank {
	atomic_int line_count;
	struct line lines[RANK_LINES];
	atomic_int sent[MESSAGE_TYPES]; /* control messages */
};

struct job_state {
	int version, pause_ms;
	struct rank ranks[JOB_RANKS];
	struct flow flows[JOB_FLOWS];
};

extern struct job_state *job;

/* A rank is a fork of its director, so pointers to constants mean the same in both. */
struct order {
	enum {
		ORDER_BEGIN,  /* listens, or makes the first call of connect */
		ORDER_FREEZE, /* the end makes no call into the plugin */
		ORDER_THAW,   /* it calls again */
		ORDER_LIMIT,  /* it posts `number` receives in all; answers how many it has begun */
		ORDER_SEAL,   /* fills its whole buffer with a pattern */
		ORDER_INSPECT, /* checks that pattern */
		ORDER_CLOSE,
		ORDER_COUNT, /* answers the counter `name` of NIC `number` */
		ORDER_EXIT,  /* with everything open */
		ORDER_LEAVE, /* closes everything; with `number` set, the device may keep objects */
	} verb;
	int flow;
	enum side side;
	int number;
	const char *name;
};

/* Obeys orders, and drives its ends between them. */
void rank_run(int index, const struct peer *director);

#endif
