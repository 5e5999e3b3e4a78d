/*
 * The configuration under test. It is worked out from the environment and from libfabric, never
 * from the plugin: one that lost a feature would otherwise lose that feature's tests too.
 */
#ifndef SUPPORT_SETUP_H
#define SUPPORT_SETUP_H

#include <stdbool.h>

#include "support/resources.h"

enum feature {
	ANYWHERE = 0,
	ON_TCP = 1 << 0,
	ON_RIG = 1 << 1,
	ON_EFA_DIRECT = 1 << 2,
	ON_EFA_FULL = 1 << 3, /* fabric "efa" */
	IN_WRITE = 1 << 4,
	IN_TAGGED = 1 << 5,
	WITH_RAILS = 1 << 6, /* more than one */
	WITH_GPU = 1 << 7,
	WITH_ORDER_PROBE = 1 << 8, /* 128-byte order rests on the NIC's answer: all but p5en */
	WITH_GIBIBYTE = 1 << 9,    /* TEST_GIBIBYTE=1 */
	WITH_DEVICES = 1 << 10,    /* more than one */
	ON_CXI = 1 << 11, /* the wrapper of tests/cxi; it uses only the rig's CUDA stand-in */
	OFF_CXI =
		1 << 12, /* tags have more than 48 bits, and host regions are shared and watched */
	WITH_TIME = 1 << 13,        /* TEST_LONG=1 */
	WITH_EAGER_SENDS = 1 << 14, /* in the write protocol, but for fabric efa */
	WITH_FAILOVER = 1 << 15,    /* the configuration has WEFT_FAILOVER=1 */
	WITHOUT_FAILOVER = 1 << 16,
};

enum { MAX_RAILS = 8 };

struct setup {
	unsigned int features;
	int rails;
	struct resources kept_by_libfabric; /* from its first call until the process ends */
};

extern struct setup setup;

/* Leaves libfabric and the device unused in this process. False if there is no such provider. */
bool setup_detect(void);
bool setup_has(unsigned int features);

/* GPU memory where there is some, else host memory. */
int setup_memory(void);

/* Changes the environment. Most settings are read once, at the plugin's first init. */
void setting(const char *name, const char *value);
void setting_number(const char *name, long value);

#endif
