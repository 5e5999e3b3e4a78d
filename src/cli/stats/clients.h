/*
 * Limits the connections of an evhttp server. evhttp itself accepts any number, and its time-out
 * starts anew with each byte.
 */
#ifndef WEFT_CLI_STATS_CLIENTS_H
#define WEFT_CLI_STATS_CLIENTS_H

#include <event2/http.h>
#include <stdint.h>

enum { MAX_CLIENTS = 256, MAX_REQUEST_BYTES = 8192 };

struct client {
	int fd; /* evhttp's, which may have closed it since */
	uint64_t accepted_at;
};

struct clients {
	struct evconnlistener *listener;
	struct event *review;
	struct bufferevent *newcomer;    /* the latest connection, until it is in the list */
	struct client list[MAX_CLIENTS]; /* the oldest first */
	int count;
};

/* The process must keep no descriptor that it opens later, since it would pass for a client's. */
void clients_start(struct clients *clients, struct evhttp *http, struct evconnlistener *listener);
void clients_stop(struct clients *clients);

#endif
