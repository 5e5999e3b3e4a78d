#include "fabric/tcp_check.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/macros.h"

enum { TIMEOUT_MS = 50 };

static int result_of_connect(int fd, const struct sockaddr_storage *address, size_t size)
{
	struct pollfd wait = { .fd = fd, .events = POLLOUT };
	int error = connect(fd, (const struct sockaddr *)address, (socklen_t)size) ? errno : 0;
	socklen_t length = sizeof(error);

	if (error == EINPROGRESS && poll(&wait, 1, TIMEOUT_MS) == 1)
		getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &length);
	return error;
}

int tcp_check(const uint8_t *address, size_t size)
{
	struct sockaddr_storage copy = { 0 };

	memcpy(&copy, address, MIN(size, sizeof(copy)));
	if (copy.ss_family != AF_INET && copy.ss_family != AF_INET6)
		return TCP_CHECK_UNANSWERED;

	int fd = socket(copy.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return TCP_CHECK_UNANSWERED;

	int error = result_of_connect(fd, &copy, size);

	close(fd);
	return !error || error == ECONNREFUSED ? -error : TCP_CHECK_UNANSWERED;
}
