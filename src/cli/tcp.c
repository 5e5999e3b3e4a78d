#include "cli/tcp.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/arguments.h"
#include "cli/complain.h"

static const int on = 1;

int tcp_parse_address(const char *text, bool is_listener, struct tcp_address *address)
{
	const char *colon = strrchr(text, ':'), *host = text;
	size_t length = colon ? colon - text : 0;
	bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';

	if (bracketed) {
		host++;
		length -= 2;
	}
	if ((!length && (colon || !is_listener)) || length >= sizeof(address->host) ||
	    (!bracketed && memchr(host, ':', length)))
		return fail("'%s' is not HOST:PORT; write an IPv6 address as [ADDRESS]:PORT", text);
	memcpy(address->host, host, length);
	address->host[length] = '\0';
	return take_int("the port", colon ? colon + 1 : text, !is_listener, MAX_PORT,
			&address->port);
}

/* Returns 0, or -1 with errno set. */
typedef int (*attach_function)(int fd, const struct addrinfo *candidate, int timeout);

static int attach_client(int fd, const struct addrinfo *candidate, int timeout)
{
	struct timeval limit = { .tv_sec = timeout };

	/* Linux bounds connect by the send timeout, and reports it as EINPROGRESS. */
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	if (connect(fd, candidate->ai_addr, candidate->ai_addrlen) == 0)
		return 0;
	if (errno == EINPROGRESS)
		errno = ETIMEDOUT;
	return -1;
}

static int attach_listener(int fd, const struct addrinfo *candidate, int timeout)
{
	setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
	return bind(fd, candidate->ai_addr, candidate->ai_addrlen) ? -1 : listen(fd, SOMAXCONN);
}

/* Tries each of the host's addresses. Returns the socket, or -1 with a reason. */
static int open_socket(const struct tcp_address *address, attach_function attach, int timeout,
		       const char **reason)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_PASSIVE }, *found;
	char port[16];
	int fd = -1;

	snprintf(port, sizeof(port), "%d", address->port);

	int err = getaddrinfo(address->host[0] ? address->host : NULL, port, &hints, &found);

	*reason = gai_strerror(err);
	if (err)
		return -1;
	for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next) {
		fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
		if (fd >= 0 && attach(fd, at, timeout) == 0)
			break;
		*reason = strerror(errno);
		if (fd >= 0)
			close(fd);
		fd = -1;
	}
	freeaddrinfo(found);
	return fd;
}

/* A delayed barrier would start the two ends of a round at different times. */
static int without_delay(int fd)
{
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	return fd;
}

int tcp_try_connect(const struct tcp_address *address, int timeout_seconds, const char **reason)
{
	int fd = open_socket(address, attach_client, timeout_seconds, reason);

	return fd < 0 ? -1 : without_delay(fd);
}

int tcp_connect(const struct tcp_address *address, int timeout_seconds, const char *listen_command)
{
	const char *reason;
	int fd = tcp_try_connect(address, timeout_seconds, &reason);

	if (fd < 0)
		return fail("cannot connect to %s, port %d: %s. Is '%s %d' running "
			    "there?",
			    address->host, address->port, reason, listen_command, address->port);
	return fd;
}

static void announce(int listener)
{
	struct sockaddr_storage own;
	socklen_t length = sizeof(own);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(listener, (struct sockaddr *)&own, &length) == 0 &&
	    getnameinfo((struct sockaddr *)&own, length, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) == 0)
		complain("listening on %s, port %s", host, port);
}

int tcp_listen(const struct tcp_address *address)
{
	const char *reason;
	int listener = open_socket(address, attach_listener, 0, &reason);

	if (listener < 0)
		return fail("cannot listen on %s, port %d: %s",
			    address->host[0] ? address->host : "this host", address->port, reason);
	announce(listener);
	return listener;
}

int tcp_accept_until(int listener, uint64_t deadline)
{
	struct pollfd client = { .fd = listener, .events = POLLIN };

	while (deadline && clock_ns() < deadline && poll(&client, 1, 100) <= 0)
		continue;
	if (deadline && !client.revents) {
		errno = ETIMEDOUT;
		return -1;
	}

	int fd = TEMP_FAILURE_RETRY(accept4(listener, NULL, NULL, SOCK_CLOEXEC));

	return fd < 0 ? -1 : without_delay(fd);
}

int tcp_accept_one(const struct tcp_address *address)
{
	int listener = tcp_listen(address);

	if (listener < 0)
		return -1;

	int fd = tcp_accept_until(listener, 0);

	if (fd < 0)
		complain("cannot accept a client: %s", strerror(errno));
	close(listener);
	return fd;
}
