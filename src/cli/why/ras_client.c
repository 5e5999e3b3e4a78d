#include "cli/why/ras_client.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

#include "cli/complain.h"
#include "cli/stats/survey.h"

enum { SILENCE_SECONDS = 15, MAX_REPORT = 60 << 20 };

/* A release that has no JSON refuses that one line, and then answers in text. */
static const char request[] = "TIMEOUT 3\nSET FORMAT json\nVERBOSE STATUS\n";

/* The address comes from another user's process, which must not send this one anywhere else. */
static bool is_of_this_host(const struct addrinfo *address)
{
	struct sockaddr_storage any_port;
	int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

	memcpy(&any_port, address->ai_addr, address->ai_addrlen);
	((struct sockaddr_in *)&any_port)->sin_port = 0; /* IPv6 has it in the same place. */

	bool is_local = fd >= 0 && !bind(fd, (struct sockaddr *)&any_port, address->ai_addrlen);

	if (fd >= 0)
		close(fd);
	return is_local;
}

static int connect_to(const struct addrinfo *address)
{
	const struct timeval limit = { .tv_sec = SILENCE_SECONDS };
	int fd = is_of_this_host(address)
			 ? socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0)
			 : -1;

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	if (!connect(fd, address->ai_addr, address->ai_addrlen))
		return fd;
	close(fd);
	return -1;
}

/* HOST:PORT, or [IPv6]:PORT. The text is cut up. */
static int open_connection(char *text)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	char *port = strrchr(text, ':');
	struct addrinfo *found;
	int fd = -1;

	if (!port)
		return -1;
	*port++ = '\0';
	if (getaddrinfo(strtok(text, "[]"), port, &hints, &found))
		return -1;
	for (const struct addrinfo *at = found; at && fd < 0; at = at->ai_next)
		fd = connect_to(at);
	freeaddrinfo(found);
	return fd;
}

static int copy_report(int fd)
{
	char piece[1 << 16];
	size_t total = 0;
	ssize_t length = send(fd, request, strlen(request), MSG_NOSIGNAL);

	while (length > 0 && (length = read(fd, piece, sizeof(piece))) > 0) {
		total += (size_t)length;
		if (total > MAX_REPORT)
			return fail("NCCL's RAS report is larger than %d MiB", MAX_REPORT >> 20);
		fwrite(piece, 1, (size_t)length, stdout);
	}
	return length ? fail("NCCL's RAS does not answer: %s", strerror(errno)) : 0;
}

static int print_report(const struct process *process)
{
	if (!process->stats)
		return fail("process %d: %s", process->pid, process->problem);

	const char *address = process->stats->ras_address;
	char text[sizeof(process->stats->ras_address)];

	if (!*address)
		return fail(
			"process %d has no RAS: that needs NCCL 2.24, and NCCL_RAS_ENABLE not 0",
			process->pid);
	memcpy(text, address, sizeof(text));

	int fd = open_connection(text);

	if (fd < 0)
		return fail("NCCL's RAS does not listen on %s of this host. In a container with a "
			    "network of its own, run this inside",
			    address);

	int result = copy_report(fd);

	close(fd);
	return result;
}

int ras_print_report(int pid)
{
	struct survey survey;

	if (survey_take(&survey, &pid, 1))
		return -1;

	int result = print_report(survey.processes);

	survey_free(&survey);
	return result;
}
