#include "cli/stats/clients.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "cli/complain.h"

/* For the request and the reply together. Prometheus gives up after as long. */
#define DEADLINE (10 * SECOND)
/* A client keeps its place for this long, however many others wait. */
#define GRACE (500 * MILLISECOND)

static const struct timeval review_interval = { .tv_usec = 100000 };

/* evhttp then meets an error, and frees the connection. What is still unsent is dropped. */
static void cut_off(int fd)
{
	static const struct linger reset = { .l_onoff = 1 };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	shutdown(fd, SHUT_RDWR);
}

static void cut_off_oldest(struct clients *clients)
{
	cut_off(clients->list[0].fd);
	memmove(clients->list, clients->list + 1, --clients->count * sizeof(*clients->list));
}

/* evhttp does not say when it closes a connection, but then its number is free, or taken again. */
static void forget_closed(struct clients *clients, int newest_fd)
{
	int kept = 0;

	for (int i = 0; i < clients->count; i++)
		if (clients->list[i].fd != newest_fd && fcntl(clients->list[i].fd, F_GETFD) >= 0)
			clients->list[kept++] = clients->list[i];
	clients->count = kept;
}

static void update_list(struct clients *clients)
{
	int fd = clients->newcomer ? bufferevent_getfd(clients->newcomer) : -1;

	forget_closed(clients, fd);
	if (!clients->newcomer)
		return;
	bufferevent_decref(clients->newcomer);
	clients->newcomer = NULL;
	if (clients->count == MAX_CLIENTS)
		cut_off_oldest(clients);
	clients->list[clients->count++] = (struct client){ fd, clock_ns() };
}

static bool oldest_has_had(const struct clients *clients, uint64_t time)
{
	return clients->count && clock_ns() - clients->list[0].accepted_at >= time;
}

/* While no place can be had, new connections wait in the kernel's queue, in their order. */
static void review(evutil_socket_t unused, short events, void *context)
{
	struct clients *clients = context;

	update_list(clients);
	while (oldest_has_had(clients, DEADLINE))
		cut_off_oldest(clients);
	if (clients->count < MAX_CLIENTS || oldest_has_had(clients, GRACE))
		evconnlistener_enable(clients->listener);
	if (clients->count)
		evtimer_add(clients->review, &review_interval);
}

/* evhttp's own limits miss the size line of a chunk, and whatever follows a request. */
static void limit_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *stream)
{
	if (change->n_added && evbuffer_get_length(input) > 2 * (size_t)MAX_REQUEST_BYTES)
		cut_off(bufferevent_getfd(stream));
}

/* evhttp gives the stream its descriptor only after this, so the next review lists it. */
static struct bufferevent *make_stream(struct event_base *base, void *context)
{
	struct clients *clients = context;
	struct bufferevent *stream = must(bufferevent_socket_new(base, -1, 0));

	if (!evbuffer_add_cb(bufferevent_get_input(stream), limit_input, stream))
		exit_without_memory();
	/* Older releases of libevent go on accepting until the kernel's queue is empty. */
	if (clients->newcomer)
		update_list(clients);
	bufferevent_incref(stream);
	clients->newcomer = stream;
	evconnlistener_disable(clients->listener);
	event_active(clients->review, EV_TIMEOUT, 0);
	return stream;
}

void clients_start(struct clients *clients, struct evhttp *http, struct evconnlistener *listener)
{
	*clients = (struct clients){
		.listener = listener,
		.review = must(evtimer_new(evconnlistener_get_base(listener), review, clients)),
	};
	evhttp_set_max_headers_size(http, MAX_REQUEST_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_bevcb(http, make_stream, clients);
}

void clients_stop(struct clients *clients)
{
	update_list(clients);
	event_free(clients->review);
}
