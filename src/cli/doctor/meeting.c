#include "cli/doctor/meeting.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/channel.h"
#include "cli/complain.h"
#include "cli/doctor/report.h"

enum { RETRY_MICROSECONDS = 100000 };

/* An address may lead to another host than was meant, and a port to a doctor of another pair. */
static bool is_partner(const struct meeting *meeting, int fd, int timeout)
{
	const struct channel channel = { fd, timeout };
	char ours[1 + sizeof(meeting->pair)] = "", theirs[sizeof(ours)];

	if (!meeting->pair[0])
		return true;
	snprintf(ours, sizeof(ours), "%c%s", meeting->listens ? 'L' : 'C', meeting->pair);
	if (channel_send_bytes(&channel, ours, sizeof(ours)) ||
	    channel_receive_bytes(&channel, theirs, sizeof(theirs)))
		return false;
	ours[0] = meeting->listens ? 'C' : 'L';
	return memcmp(ours, theirs, sizeof(ours)) == 0;
}

static int await_client(const struct meeting *meeting, int timeout)
{
	const struct tcp_address *address = &meeting->address;
	uint64_t deadline = meeting->wait ? clock_ns() + meeting->wait * SECOND : 0;
	int listener = tcp_listen(address), fd;

	if (listener < 0) {
		report_add(FINDING_PEER_LOST, "cannot listen on \"%.256s\", TCP port %d.",
			   address->host, address->port);
		return -1;
	}
	while ((fd = tcp_accept_until(listener, deadline)) >= 0 &&
	       !is_partner(meeting, fd, timeout))
		close(fd);
	if (fd < 0)
		report_add(FINDING_PEER_LOST, "no peer came to TCP port %d: %s.", address->port,
			   strerror(errno));
	close(listener);
	return fd;
}

static int try_each_host(const struct meeting *meeting, int timeout, const char **reason)
{
	struct tcp_address list = meeting->address, one = list;
	char *rest = list.host;

	for (const char *host; (host = strsep(&rest, ","));) {
		snprintf(one.host, sizeof(one.host), "%s", host);

		int fd = tcp_try_connect(&one, MIN(timeout, meeting->wait), reason);

		if (fd < 0)
			continue;
		/* A listener that is slow to answer would later take this connection for ours. */
		if (is_partner(meeting, fd, meeting->wait))
			return fd;
		*reason = "Another program answers there";
		close(fd);
	}
	return -1;
}

static int await_listener(const struct meeting *meeting, int timeout)
{
	const struct tcp_address *address = &meeting->address;
	uint64_t deadline = clock_ns() + meeting->wait * SECOND;
	const char *reason = "";
	int fd = try_each_host(meeting, timeout, &reason);

	if (fd < 0)
		complain("waiting up to %d s for 'weft doctor --listen --port %d' on %s: %s",
			 meeting->wait, address->port, address->host, reason);
	while (fd < 0 && clock_ns() < deadline) {
		usleep(RETRY_MICROSECONDS);
		fd = try_each_host(meeting, timeout, &reason);
	}
	if (fd < 0)
		report_add(FINDING_PEER_LOST,
			   "cannot connect to \"%.256s\", TCP port %d, within %d s: %s.",
			   address->host, address->port, meeting->wait, reason);
	return fd;
}

int meeting_hold(const struct meeting *meeting, int timeout)
{
	return meeting->listens ? await_client(meeting, timeout) : await_listener(meeting, timeout);
}
