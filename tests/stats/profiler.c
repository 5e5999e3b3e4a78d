/* What reaches NCCL's profiler callback. tests/stack has the same with real NCCL. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <weft/profiler.h>

#include "support/suite.h"

enum { START = 0, UPDATE_AND_STOP = 3 };

/* Stands for NCCL's step, and for the event that it is the parent of. */
struct step {
	bool is_unwanted;
	int starts, stops;
	struct weft_profiler_event first, last;
};

static int callback(void **event, int type, void *parent, int64_t id, void *data)
{
	const struct weft_profiler_event *told = data;
	struct step *step = type == START ? parent : *event;
	char process[32];

	snprintf(process, sizeof(process), "(process %d)", getpid());
	CHECK(step && id == WEFT_PROFILER_ID && told->device[0] && strstr(told->peer, process));
	if (type == START) {
		step->starts++;
		step->first = *told;
		if (!step->is_unwanted)
			*event = step;
	} else {
		CHECK_INT(type, ==, UPDATE_AND_STOP);
		step->stops++;
		step->last = *told;
	}
	return 0;
}

static struct net open_with_callback(int version, const char *profiler)
{
	struct net net = net_load(version);
	int config = NO_TRAFFIC_CLASS;

	setting("NCCL_PROFILER_PLUGIN", profiler);
	CHECK_OK(version == 10
			 ? net.table->init.v10(log_capture, callback)
			 : net.table->init.v11(&net.context, 1, &config, log_capture, callback));
	return net;
}

static struct channel open_channel(int version, const char *profiler)
{
	struct net sender = open_with_callback(version, profiler);
	struct net receiver = open_with_callback(version, profiler);

	return channel_on(link_connect(&sender, &receiver), setup_memory(), setup_memory(),
			  64 * KIB);
}

/* The harness itself passes no parents. */
static void post(struct request *request, struct step *steps)
{
	const struct abi_table *table = request->end.net.table;
	void *data[MAX_GROUP], *mhandles[MAX_GROUP], *parents[MAX_GROUP];
	size_t sizes[MAX_GROUP];
	int tags[MAX_GROUP];

	for (int i = 0; i < MAX_GROUP; i++) {
		data[i] = request->slices[i].data;
		sizes[i] = request->slices[i].size;
		tags[i] = request->slices[i].tag;
		mhandles[i] = request->slices[i].mhandle;
		parents[i] = i < request->count ? &steps[i] : NULL;
	}
	while (!request->handle)
		CHECK_OK(request->end.sends
				 ? table->isend.v10(request->end.comm, *data, *sizes, *tags,
						    *mhandles, steps, &request->handle)
				 : table->irecv.v10(request->end.comm, request->count, data, sizes,
						    tags, mhandles, parents, &request->handle));
}

static void transfer(struct channel *channel, struct step *sent, struct step *received)
{
	struct request recv = channel_recv(channel, 32 * KIB), send = channel_send(channel, 9000);

	post(&recv, received);
	post(&send, sent);
	CHECK(!sent->stops && !received->stops);
	channel_finish(channel, &send, &recv);

	struct request flush = request_flush(&recv);

	request_wait(&flush);
}

static void check_step(const struct step *step, int type, size_t posted, size_t moved)
{
	CHECK(step->starts == 1 && step->stops == 1);
	CHECK(step->first.type == type && step->last.type == type && !step->last.has_failed);
	CHECK_INT(step->first.size, ==, posted);
	CHECK_INT(step->last.size, ==, moved);
}

TEST_CASE(each_transfer_is_one_event_in_every_version, ANYWHERE)
{
	for (int version = 10; version <= NEWEST_VERSION; version++) {
		struct channel channel = open_channel(version, "any");
		struct step sent = { 0 }, received = { 0 };

		transfer(&channel, &sent, &received);
		check_step(&sent, WEFT_PROFILER_SEND, 9000, 9000);
		check_step(&received, WEFT_PROFILER_RECEIVE, 32 * KIB, 9000);
		channel_close(&channel);
	}
}

TEST_CASE(each_buffer_of_a_group_has_its_own_event, IN_WRITE)
{
	struct channel channel = open_channel(NEWEST_VERSION, "any");
	struct step steps[3] = { [1].is_unwanted = true };
	struct slice rooms[3];

	for (int i = 0; i < 3; i++) {
		rooms[i] = buffer_slice(&channel.sink, i * KIB, KIB);
		rooms[i].tag = 10 + i;
	}

	struct request recv = request_recv_group(&channel.link.rx, 3, rooms);

	post(&recv, steps);
	for (int i = 0; i < 3; i++) {
		struct request send = channel_send(&channel, 128 * (size_t)(i + 1));

		send.slices[0].tag = 10 + i;
		request_wait(&send);
	}
	request_wait(&recv);
	CHECK(recv.sizes[0] == 128 && recv.sizes[1] == 256 && recv.sizes[2] == 384);
	check_step(&steps[0], WEFT_PROFILER_RECEIVE, KIB, 128);
	check_step(&steps[2], WEFT_PROFILER_RECEIVE, KIB, 384);
	CHECK(steps[1].starts == 1 && !steps[1].stops && steps[2].last.tag == 12);
	channel_close(&channel);
}

TEST_CASE(transfer_without_a_parent_or_an_event_is_not_followed, ANYWHERE)
{
	struct channel channel = open_channel(NEWEST_VERSION, "any");
	struct step sent = { .is_unwanted = true }, received = sent;

	transfer(&channel, &sent, &received);
	CHECK(sent.starts == 1 && !sent.stops && received.starts == 1 && !received.stops);
	channel_transfer(&channel, 100);
	channel.link.rx.net.bare = true;

	struct request recv = channel_recv(&channel, KIB), send = channel_send(&channel, 100);

	request_wait_both(&recv, &send);
	payload_check(recv.slices[0], 100, channel.seed);
	channel_close(&channel);
}

TEST_CASE(failed_transfer_stops_its_event_once, ANYWHERE)
{
	struct channel channel = open_channel(NEWEST_VERSION, "any");
	struct request recv = channel_recv(&channel, KIB);
	struct step step = { 0 };
	bool done;

	post(&recv, &step);
	buffer_close(&channel.source);
	CHECK_OK(net_close_comm(&channel.link.tx));
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	CHECK_INT(net_test(&recv.end.net, recv.handle, &done, 0, NULL), ==, RESULT_REMOTE);
	CHECK(step.starts == 1 && step.stops == 1 && step.last.has_failed);
	CHECK(log_take_warnings(""));
	buffer_close(&channel.sink);
	end_close(&channel.link.rx);
	net_close(&channel.link.tx.net);
}

TEST_CASE(closing_frees_what_is_followed_and_calls_no_profiler, ON_TCP)
{
	enum { ROUNDS = 4, RECEIVES = 32, SMALLEST_RECORD = 48 };
	struct step step = { 0 };
	int64_t before = 0;

	for (int round = -2; round < ROUNDS; round++) {
		if (!round)
			before = resources_heap_bytes();

		struct channel channel = open_channel(NEWEST_VERSION, "any");

		for (int i = 0; i < RECEIVES; i++) {
			struct request recv = channel_recv(&channel, KIB);

			post(&recv, &step);
		}
		channel_close(&channel);
		log_take_warnings("");
	}
	CHECK(step.starts && !step.stops);
	CHECK_INT(resources_heap_bytes() - before, <, ROUNDS * RECEIVES * SMALLEST_RECORD);
}

static void check_tables_stay(const char *profiler)
{
	struct abi_table before = *net_load(NEWEST_VERSION).table;
	struct channel channel = open_channel(NEWEST_VERSION, profiler);
	struct step sent = { 0 }, received = { 0 };

	transfer(&channel, &sent, &received);
	CHECK(!sent.starts && !received.starts);
	CHECK_OK(memcmp(&before, channel.link.tx.net.table, sizeof(before)));
	channel_close(&channel);
}

TEST_CASE(without_a_profiler_the_tables_stay_as_they_are, ANYWHERE)
{
	check_tables_stay("");
}

TEST_CASE(profiler_named_none_is_no_profiler, ANYWHERE)
{
	check_tables_stay("None");
}
