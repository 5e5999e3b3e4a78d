/* Sockets between programs that are started apart. */
#ifndef WEFT_CLI_TCP_H
#define WEFT_CLI_TCP_H

#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_PORT = 65535 };

struct tcp_address {
	char host[NI_MAXHOST]; /* For a listener, empty means every address. */
	int port;              /* For a listener, 0 means any free port. */
};

/* HOST:PORT, [HOST]:PORT, or for a listener PORT. Returns 0, or -1 once it has complained. */
int tcp_parse_address(const char *text, bool is_listener, struct tcp_address *address);

/* Says where it listens. Returns the listener, or -1 once it has complained. */
int tcp_listen(const struct tcp_address *address);

/* Complains of nothing. Returns a connected socket, or -1 with the reason. */
int tcp_try_connect(const struct tcp_address *address, int timeout_seconds, const char **reason);

/* The next client, or -1 with errno set. The deadline is by clock_ns(), and 0 means none. */
int tcp_accept_until(int listener, uint64_t deadline);

/* Each returns a connected socket, or -1 once it has complained. */

/* A failure names the command, less its port, that should be running at the other end. */
int tcp_connect(const struct tcp_address *address, int timeout_seconds, const char *listen_command);
/* Says where it listens, and waits without a limit for one client. */
int tcp_accept_one(const struct tcp_address *address);

#endif
