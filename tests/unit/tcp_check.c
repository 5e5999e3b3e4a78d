/* Only a refusal may be taken for a peer that is gone. */
#include "fabric/tcp_check.h"

#include <errno.h>
#include <netinet/in.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "unit/unit.h"

struct door {
	int fd;
	struct sockaddr_in address;
};

/* It is bound, so that no other process can come to listen there. */
static struct door door_on_loopback(void)
{
	struct door door = { socket(AF_INET, SOCK_STREAM, 0),
			     { .sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(door.address);

	EXPECT(!bind(door.fd, (struct sockaddr *)&door.address, size));
	EXPECT(!getsockname(door.fd, (struct sockaddr *)&door.address, &size));
	return door;
}

static int check_at(const struct door *door)
{
	return tcp_check((const uint8_t *)&door->address, sizeof(door->address));
}

UNIT_TEST(check_tells_a_listener_from_none)
{
	struct door door = door_on_loopback();

	EXPECT(check_at(&door) == -ECONNREFUSED);
	EXPECT(!listen(door.fd, 1));
	EXPECT(check_at(&door) == 0);
	close(door.fd);
}

/* As that of a process that has been stopped for long. */
UNIT_TEST(full_backlog_is_no_refusal)
{
	struct door door = door_on_loopback();

	EXPECT(!listen(door.fd, 0));
	EXPECT(check_at(&door) == 0);
	EXPECT(check_at(&door) == TCP_CHECK_UNANSWERED);
	close(door.fd);
}

UNIT_TEST(address_that_cannot_be_connected_to_is_no_refusal)
{
	const struct sockaddr_in6 six = { .sin6_family = AF_INET6 };
	const struct sockaddr other = { .sa_family = AF_UNIX };

	EXPECT(tcp_check((const uint8_t *)&six, sizeof(six.sin6_family)) == TCP_CHECK_UNANSWERED);
	EXPECT(tcp_check((const uint8_t *)&other, sizeof(other)) == TCP_CHECK_UNANSWERED);
}

UNIT_TEST(lack_of_descriptors_is_no_refusal)
{
	struct door door = door_on_loopback();
	struct rlimit limit;

	EXPECT(!getrlimit(RLIMIT_NOFILE, &limit));
	EXPECT(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }));
	EXPECT(check_at(&door) == TCP_CHECK_UNANSWERED);
	EXPECT(!setrlimit(RLIMIT_NOFILE, &limit));
	close(door.fd);
}
