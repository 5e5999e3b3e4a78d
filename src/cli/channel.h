/* A stream between two weft commands. Calls return 0, or -1 once they have complained. */
#ifndef WEFT_CLI_CHANNEL_H
#define WEFT_CLI_CHANNEL_H

#include <stddef.h>

struct channel {
	int fd;
	int timeout; /* seconds to wait for a message; 0 where a supervisor keeps the time */
};

int channel_send_bytes(const struct channel *channel, const void *data, size_t size);
int channel_receive_bytes(const struct channel *channel, void *data, size_t size);

#endif
