/* Limits that several layers size their arrays by. */
#ifndef WEFT_BASE_BOUNDS_H
#define WEFT_BASE_BOUNDS_H

enum {
	MAX_RAILS = 8,         /* of a device */
	MAX_GROUP = 8,         /* buffers in one receive */
	MAX_EAGER = 8192,      /* bytes */
	MAX_MESSAGE = 1 << 30, /* bytes */
	MAX_LATENCY_US = 1000000,
	MAX_ADDRESS = 48, /* bytes in an endpoint's address */
};

/* NCCL's LL128 protocol needs each aligned line of this size to appear whole. */
enum { ORDERED_LINE = 128 };

#endif
