#include "cli/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "cli/complain.h"

int channel_send_bytes(const struct channel *channel, const void *data, size_t size)
{
	for (size_t sent = 0; sent < size;) {
		ssize_t length =
			send(channel->fd, (const char *)data + sent, size - sent, MSG_NOSIGNAL);

		if (length >= 0)
			sent += length;
		else if (errno != EINTR)
			return fail("lost the connection to the peer: %s", strerror(errno));
	}
	return 0;
}

static int await_input(const struct channel *channel, uint64_t deadline)
{
	struct pollfd input = { .fd = channel->fd, .events = POLLIN };

	while (channel->timeout && poll(&input, 1, 100) <= 0) {
		if (clock_ns() > deadline)
			return fail("the peer sent no message for %d s", channel->timeout);
	}
	return 0;
}

int channel_receive_bytes(const struct channel *channel, void *data, size_t size)
{
	uint64_t deadline = clock_ns() + channel->timeout * SECOND;

	for (size_t received = 0; received < size;) {
		if (await_input(channel, deadline))
			return -1;

		ssize_t length = recv(channel->fd, (char *)data + received, size - received, 0);

		if (length > 0)
			received += length;
		else if (length == 0)
			return fail("the peer closed the connection: its own output says why");
		else if (errno != EINTR)
			return fail("lost the connection to the peer: %s", strerror(errno));
	}
	return 0;
}
