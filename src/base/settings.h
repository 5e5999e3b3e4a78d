#ifndef WEFT_BASE_SETTINGS_H
#define WEFT_BASE_SETTINGS_H

#include <stdint.h>

#include "base/status.h"

/* These numbers are part of the wire format. */
enum protocol { PROTOCOL_AUTO, PROTOCOL_WRITE, PROTOCOL_TAGGED };

/* One field for each WEFT_* variable; settings.c describes them. */
struct settings {
	uint64_t protocol;
	uint64_t max_rails;
	uint64_t max_lanes;
	uint64_t eager_max;
	uint64_t stripe_min;
	uint64_t dmabuf;
	uint64_t tuner;
	const char *tuner_file; /* NULL if unset */
};

/* Reads the environment. An empty variable counts as unset; every bad one is named. */
enum status settings_load(struct settings *settings);

const char *protocol_name(unsigned int protocol);

#endif
