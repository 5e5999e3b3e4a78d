/* With the device dead, teardown succeeds and frees all that is the plugin's. */
#include <malloc.h>
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "support/footprint.h"
#include "support/suite.h"

enum { SIZE = 512 * KIB, HEAP_SLACK = 16 * KIB, MAPPED_SLACK = 4 * MIB };

static atomic_int calls_to_live;

/*
 * The objects are closed although the plugin is told otherwise, so whatever is left is its own.
 * Polls and the thousands of receives that a lane begins with do not bring the end nearer.
 */
static int die(struct spy_call call)
{
	if (call.kind != CALL_POLL && call.kind != CALL_RECEIVE)
		calls_to_live--;
	return calls_to_live < 0 ? -FI_EIO : 0;
}

/* Any step may fail, and then there is no next one. */
static bool connect_ends(struct link *link, int device)
{
	char handle[HANDLE_BYTES];
	void *listener;
	int error = net_listen(&link->rx.net, device, handle, &listener);

	if (error)
		return false;
	for (; !error && !(link->tx.comm && link->rx.comm); sched_yield())
		error = (link->tx.comm ? 0
				       : net_connect(&link->tx.net, device, handle, &link->tx.comm))
				?: (link->rx.comm
					    ? 0
					    : net_accept(&link->rx.net, listener, &link->rx.comm));
	CHECK_OK(net_close_listen(&link->rx.net, listener));
	return !error;
}

static bool try_to_register(struct buffer *buffer, const struct end *end)
{
	buffer->end = *end;
	return !net_reg_mr(end, buffer->data, buffer->size, buffer->memory, &buffer->mhandle);
}

static bool try_to_transfer(struct channel *channel, size_t size)
{
	struct request recv = channel_recv(channel, size), send = channel_send(channel, size);

	for (; request_step(&send) + request_step(&recv) < 2; sched_yield())
		if (send.error || recv.error)
			return false;
	if (send.error || recv.error)
		return false;
	channel_check(channel, &recv, size);

	struct request flush = request_flush(&recv);
	return !request_outcome(&flush);
}

static struct link unconnected_link(void)
{
	return (struct link){ .tx = { .net = net_open(NEWEST_VERSION), .sends = true },
			      .rx = { .net = net_open(NEWEST_VERSION) } };
}

/* Returns whether all of it worked. Every call of the teardown must, in any case. */
static bool live_one_life(void)
{
	struct channel channel = { .link = unconnected_link(),
				   .source = buffer_alloc(MEMORY_HOST, SIZE),
				   .sink = buffer_alloc(setup_memory(), 2 * SIZE) };

	channel.source.end = channel.link.tx;
	channel.sink.end = channel.link.rx;

	bool worked = connect_ends(&channel.link, 0) &&
		      try_to_register(&channel.source, &channel.link.tx) &&
		      try_to_register(&channel.sink, &channel.link.rx) &&
		      try_to_transfer(&channel, 100) && try_to_transfer(&channel, SIZE);

	channel_close(&channel);
	return worked;
}

/* glibc keeps the stacks and arenas of ended threads, which would look like a forgotten pool. */
static void keep_threads_small(void)
{
	pthread_attr_t attributes;

	mallopt(M_ARENA_MAX, 1);
	CHECK_OK(pthread_attr_init(&attributes));
	CHECK_OK(pthread_attr_setstacksize(&attributes, MIB));
	CHECK_OK(pthread_setattr_default_np(&attributes));
	CHECK_OK(pthread_attr_destroy(&attributes));
}

TEST_CASE(teardown_frees_everything_whenever_the_device_dies, ANYWHERE)
{
	int points = 0;

	keep_threads_small();
	CHECK(live_one_life());

	struct footprint before = footprint_now();
	spy_intercept(die);
	do {
		calls_to_live = points++;

		bool worked = live_one_life();
		int warnings = log_take_warnings("");

		CHECK(worked || (warnings && calls_to_live < 0));
		case_check_clean();
	} while (calls_to_live < 0);

	struct footprint after = footprint_now();
	printf("the device died at %d points\n", points - 1);
	CHECK_INT(points, >, 20);
	CHECK_INT(after.heap, <=, before.heap + HEAP_SLACK);
	CHECK_INT(after.mapped, <=, before.mapped + MAPPED_SLACK);
}

static struct channel open_on(struct link link, int device)
{
	CHECK(connect_ends(&link, device));
	return channel_on(link, MEMORY_HOST, MEMORY_HOST, SIZE);
}

/* Here the verbs fail, so libfabric cannot free its own objects. */
TEST_CASE(other_device_keeps_working_when_one_dies, WITH_DEVICES)
{
	struct link communicators = unconnected_link();
	struct channel doomed = open_on(communicators, 0), other = open_on(communicators, 1);

	channel_transfer(&doomed, SIZE);
	for (int nic = 0; nic < setup.rails; nic++)
		rig_inject("completion:status=2:nic=%d,reg_mr:nic=%d,dereg_mr:nic=%d,"
			   "create_qp:nic=%d,destroy_qp:nic=%d,destroy_cq:nic=%d",
			   nic, nic, nic, nic, nic, nic);
	CHECK(!try_to_transfer(&doomed, SIZE));
	channel_transfer(&other, SIZE);
	channel_release(&doomed);
	link_disconnect(&doomed.link);

	struct channel later = open_on(unconnected_link(), 1);
	channel_transfer(&later, SIZE);
	channel_transfer(&other, SIZE);
	channel_close(&later);
	channel_close(&other);
	CHECK_INT(spy_get(SPY_LIVE_OBJECTS), ==, 0);
	CHECK_INT(log_take_warnings(""), >, 0);
	case_end_with_leftovers();
}
