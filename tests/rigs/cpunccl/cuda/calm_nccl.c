/*
 * While it sets up, NCCL polls its sockets without a pause. With more ranks than cores, that keeps
 * the very rank that it waits for from running. So NCCL's calls, and nobody else's, sleep briefly
 * on a socket once a thread has found nothing many times in a row. Their results are unchanged.
 */
#include "cpucuda.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MISSES_BEFORE_SLEEPING = 16, SLEEP_NS = 300000, NAP_US = 100 };

static ssize_t pause_if_idle(int fd, ssize_t result)
{
	static _Thread_local unsigned misses;

	if (result >= 0 || errno != EAGAIN) {
		misses = 0;
	} else if (++misses % MISSES_BEFORE_SLEEPING == 0) {
		ppoll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1,
		      &(struct timespec){ .tv_nsec = SLEEP_NS }, NULL);
		errno = EAGAIN;
	}
	return result;
}

ssize_t calm_recv(int fd, void *buffer, size_t bytes, int flags)
{
	return pause_if_idle(fd, recv(fd, buffer, bytes, flags));
}

int calm_accept(int fd, struct sockaddr *address, socklen_t *length)
{
	return (int)pause_if_idle(fd, accept(fd, address, length));
}

/* NCCL's threads for one-sided operations never sleep. They only yield, once in each pass. */
int calm_yield(void)
{
	return usleep(NAP_US);
}
