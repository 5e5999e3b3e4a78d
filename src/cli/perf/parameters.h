/* What the client chooses for both ends, and the limits that command line and wire are held to. */
#ifndef WEFT_CLI_PERF_PARAMETERS_H
#define WEFT_CLI_PERF_PARAMETERS_H

#include <stdbool.h>
#include <stdint.h>

#include "nccl/net.h"

enum { MAX_PLUGINS = 8, MAX_SIZES = 64, MAX_IN_FLIGHT = NCCL_MAX_REQUESTS };

#define MAX_MESSAGE_SIZE (UINT64_C(1) << 30)
#define MAX_BYTES_IN_FLIGHT (UINT64_C(4) << 30)
#define MAX_MESSAGES UINT64_C(1000000000000)

enum memory_kind { MEMORY_HOST = 0, MEMORY_CUDA = 1 };

/* What carries a message: a send and a receive, or a one-sided put with a signal. */
enum method { METHOD_SEND, METHOD_PUT };

/* A run is one plugin, loaded afresh on both ends and taken through all sizes. */
struct run {
	int plugin; /* an index into each end's own list */
	enum memory_kind memory;
	unsigned in_flight;
	uint64_t largest_size;
	enum method method;
};

enum traffic { TRAFFIC_PING_PONG = 0, TRAFFIC_STREAM = 1 };

/* A round is a number of messages of one size, between two barriers. */
struct round {
	enum traffic traffic;
	uint64_t size;
	uint64_t count;
	bool check_each; /* Else only the last message in each buffer is read, after the round. */
};

#endif
