/*
 * The stats file: shared memory in which a process that uses weft keeps its counters. docs/stats.md
 * says how to find and read it. Numbers are in the host's byte order, texts are padded with zeros,
 * and times are nanoseconds of CLOCK_MONOTONIC. Any change to this layout gets a new version.
 */
#ifndef WEFT_STATS_H
#define WEFT_STATS_H

#include <stdint.h>

#define WEFT_STATS_NAME "weft-stats" /* as given to memfd_create */
#define WEFT_STATS_MAGIC UINT64_C(0x7461747374666577)

enum {
	WEFT_STATS_VERSION = 2,
	WEFT_STATS_RAILS = 8,
	WEFT_STATS_WAITS = 256,
	WEFT_STATS_SETTINGS = 20,
	WEFT_STATS_CONDITIONS = 256,
	WEFT_STATS_SAMPLES = 512,
	WEFT_STATS_COMMUNICATORS = 128,
	WEFT_STATS_RECENT = 8, /* collectives of a communicator */
};

/* Of a rail. They only grow, for as long as the process lives. */
enum weft_stats_counter {
	WEFT_STATS_SENT_BYTES,
	WEFT_STATS_SENT_MESSAGES, /* a message in stripes counts once for each */
	WEFT_STATS_RECEIVED_BYTES,
	WEFT_STATS_RECEIVED_MESSAGES,
	WEFT_STATS_ERRORS,
	WEFT_STATS_RETRIES,
	WEFT_STATS_FAILOVERS,
	WEFT_STATS_REJOINS,
	WEFT_STATS_FENCES,
	WEFT_STATS_REPLAYS,
	/* Version 1 ends here. */
	WEFT_STATS_SLOWDOWNS,
	WEFT_STATS_PUTS,
	WEFT_STATS_GETS,
	WEFT_STATS_SIGNALS,
	WEFT_STATS_COUNTERS
};

/* Of a device. */
enum weft_stats_gauge {
	WEFT_STATS_REGISTERED_BYTES,
	WEFT_STATS_CONNECTIONS,
	WEFT_STATS_REQUESTS,
	WEFT_STATS_GAUGES
};

struct weft_stats_rail {
	char name[64];
	uint64_t speed_mbps;
	uint64_t counters[WEFT_STATS_COUNTERS];
};

struct weft_stats_device {
	uint64_t rail_count;
	uint64_t counted_at; /* when messages were last added to its rails' counters */
	uint64_t gauges[WEFT_STATS_GAUGES];
	struct weft_stats_rail rails[WEFT_STATS_RAILS];
};

/* The longest wait of one communicator on one device. */
struct weft_stats_wait {
	uint64_t since; /* 0 if the entry is unused, and while the rest of it changes */
	uint32_t device, rail;
	char what[48]; /* completes "waits for ... the peer" */
	char peer[96]; /* "HOST (rank RANK, process PID)", without the rank if that is unknown */
};

/* What tells a process from every other, on any host and in any container. */
struct weft_stats_identity {
	uint64_t id;  /* random; 0 for a peer that has not said who it is */
	uint32_t pid; /* in its own container */
	int32_t rank; /* -1 if it is unknown */
	char host[64];
};

/* What all ranks of a job should have alike. One without a name is unused. */
struct weft_stats_setting {
	char name[32], value[32];
};

/* How a process stands with a peer. The more telling ones come first. */
enum weft_stats_state {
	WEFT_STATS_OWN_NIC_FAILED, /* a connection has failed, and no peer is to blame */
	WEFT_STATS_PEER_GONE,      /* the peer's endpoint has vanished without a word */
	WEFT_STATS_PATH_FAILED,    /* a connection has failed on this path */
	WEFT_STATS_PATH_SILENT,    /* keepalives on it get no answer */
	WEFT_STATS_PATH_DOWN,      /* failover goes round it */
	WEFT_STATS_PATH_SLOW,      /* it was slow when it last carried a large message */
	WEFT_STATS_PEER_LEFT,      /* the peer has closed a connection that was still needed */
	/* It waits in an operation of its own, as for a message. */
	WEFT_STATS_RECEIVING,
	/* It waits to send or to connect, which NCCL may do for another rank of its host. */
	WEFT_STATS_SENDING,
	WEFT_STATS_LISTENING, /* for a peer to connect, which it does not know yet */
	WEFT_STATS_STATES
};

/* One of the few most telling facts about a communicator on a device. */
struct weft_stats_condition {
	uint64_t since; /* as in a wait */
	uint32_t state;
	uint16_t device, rail;
	char peer_nic[16];
	struct weft_stats_identity peer;
};

/* Four times a second, each communicator that is RECEIVING notes whom it has waited for longest. */
struct weft_stats_sample {
	uint64_t time;   /* 0 if the entry is unused */
	uint64_t length; /* of the time that it stands for */
	uint64_t peer;   /* the id */
};

/* A collective that NCCL has been asked for. It may not have begun on the GPU yet. */
struct weft_stats_collective {
	uint64_t number; /* from 1; 0 if the entry is unused, and while the rest of it changes */
	uint64_t time, bytes;
	uint32_t type;   /* broadcast, reduce, all-gather, reduce-scatter or all-reduce, from 0 */
	uint32_t digest; /* of the types and sizes of all so far */
};

/* Only known where NCCL uses weft's tuner. */
struct weft_stats_communicator {
	uint32_t ranks;   /* 0 if the entry is unused, and while the rest of it changes */
	uint16_t ordinal; /* how many the process had made before */
	uint8_t spans_hosts;
	uint8_t receives; /* 1 if this rank is known to receive from the network in it */
	uint64_t id;      /* the same on all its ranks; 0 before NCCL 2.28 */
	struct weft_stats_collective recent[WEFT_STATS_RECENT]; /* by number, round and round */
};

struct weft_stats {
	uint64_t magic; /* written last. It and the version keep their places in all versions */
	uint32_t version;
	uint32_t device_count;
	char rank[32], job[64]; /* as the launcher's variables have them; may be empty */
	struct weft_stats_wait waits[WEFT_STATS_WAITS];

	/* Version 1 has nothing from here to `devices`. */
	struct weft_stats_identity self;
	uint32_t job_ranks;              /* 0 if the launcher does not say */
	uint32_t unlisted_communicators; /* for which there was no room */
	char launch[128];                /* the same for all that one launcher started; or empty */
	char ras_address[128];           /* where NCCL's RAS listens; empty if it does not */
	uint64_t opened_at;
	struct weft_stats_setting settings[WEFT_STATS_SETTINGS];
	struct weft_stats_condition conditions[WEFT_STATS_CONDITIONS];
	/* From here to `devices`, a busy process writes too often for two copies to be equal. */
	uint64_t updated_at; /* while it has a connection, this is never a second old */
	struct weft_stats_sample samples[WEFT_STATS_SAMPLES];
	struct weft_stats_communicator communicators[WEFT_STATS_COMMUNICATORS];

	struct weft_stats_device devices[];
};

#endif
