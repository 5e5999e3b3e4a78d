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

enum { WEFT_STATS_VERSION = 2, WEFT_STATS_RAILS = 8, WEFT_STATS_WAITS = 256 };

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
	char peer[96]; /* "HOST (process PID)" */
};

struct weft_stats {
	uint64_t magic; /* written last. It and the version keep their places in all versions */
	uint32_t version;
	uint32_t device_count;
	char rank[32], job[64]; /* as the launcher's variables have them; may be empty */
	struct weft_stats_wait waits[WEFT_STATS_WAITS];
	struct weft_stats_device devices[];
};

#endif
