/* Which send fills which buffer, and how many may be open. */
#include <limits.h>
#include <sched.h>

#include "support/suite.h"

static void run_on_new_link(struct traffic traffic)
{
	struct link link = link_open(NEWEST_VERSION);

	traffic_run(&link, traffic);
	link_close(&link);
}

TEST_CASE(messages_of_mixed_sizes_match_in_posting_order, ANYWHERE)
{
	run_on_new_link((struct traffic){ .seed = 1, .receives = 1500, .max_size = MIB });
}

TEST_CASE(shuffled_sends_find_their_buffers_in_groups_of_any_size, IN_WRITE)
{
	struct link link = link_open(NEWEST_VERSION);

	for (int group = 1; group <= MAX_GROUP; group++)
		traffic_run(&link, (struct traffic){ .seed = group,
						     .receives = 40,
						     .max_size = 300 * KIB,
						     .group = group });
	link_close(&link);
}

static void run_reordered(const struct peer *unused)
{
	run_on_new_link((struct traffic){
		.seed = 2, .receives = 60, .max_size = MIB, .group = setup_has(IN_WRITE) ? 3 : 1 });
	CHECK_INT(rig_count("overtaken"), >, 0);
}

TEST_CASE(every_byte_is_in_place_at_done_however_the_fabric_reorders, ON_RIG)
{
	for (int seed = 1; seed <= 6; seed++) {
		setting_number("SOFTEFA_SEED", seed);
		setting_number("SOFTEFA_JITTER_US", 150 * seed);

		struct peer run = peer_start(run_reordered);
		peer_join(&run);
	}
}

enum { SLOT = 32 * KIB };

static struct slice slot(const struct buffer *buffer, int index, size_t size, int tag)
{
	struct slice slice = buffer_slice(buffer, (size_t)index * SLOT, size);

	slice.tag = tag;
	return slice;
}

TEST_CASE(tags_keep_all_32_bits, IN_WRITE)
{
	static const int tags[MAX_GROUP] = { 0,       1 << 8,  1 << 16, 1 << 24,
					     1 << 30, INT_MIN, INT_MAX, -1 };
	struct channel channel = channel_open(setup_memory(), MAX_GROUP * SLOT);
	struct slice slices[MAX_GROUP];

	for (int i = 0; i < MAX_GROUP; i++)
		slices[i] = slot(&channel.sink, i, SLOT, tags[i]);
	payload_poison(buffer_whole(&channel.sink));

	struct request recv = request_recv_group(&channel.link.rx, MAX_GROUP, slices);
	for (int i = MAX_GROUP - 1; i >= 0; i--) {
		struct request send = request_send(&channel.link.tx,
						   slot(&channel.source, i, 1 + i * 4000, tags[i]));

		payload_write(send.slices[0], i);
		CHECK(!request_poll(&recv));
		while (!request_poll(&send))
			request_poll(&recv);
	}
	request_wait(&recv);
	for (int i = 0; i < MAX_GROUP; i++) {
		CHECK_INT(recv.sizes[i], ==, 1 + i * 4000);
		payload_check(slices[i], recv.sizes[i], i);
	}
	channel_close(&channel);
}

enum { ROUNDS = 4, EARLY_TAG = 70000, LATE_TAG = 70000 + (1 << 16) };

/* One of several ranks behind a shared comm. Its sends go in order, whatever the others do. */
static void post_in_order(struct request *sends)
{
	for (int i = 0; i < ROUNDS; i++) {
		request_poll(&sends[i]);
		if (!sends[i].handle)
			return;
	}
}

static void run_ahead_with(size_t size)
{
	struct channel channel = channel_on(link_open(NEWEST_VERSION), MEMORY_HOST, setup_memory(),
					    2 * ROUNDS * SLOT);
	struct request early[ROUNDS], late[ROUNDS], recvs[ROUNDS];

	payload_poison(buffer_whole(&channel.sink));
	for (int i = 0; i < ROUNDS; i++) {
		struct slice group[] = { slot(&channel.sink, i, SLOT, LATE_TAG),
					 slot(&channel.sink, ROUNDS + i, SLOT, EARLY_TAG) };

		late[i] = request_send(&channel.link.tx, slot(&channel.source, i, size, LATE_TAG));
		early[i] = request_send(&channel.link.tx,
					slot(&channel.source, ROUNDS + i, size, EARLY_TAG));
		payload_write(late[i].slices[0], i);
		payload_write(early[i].slices[0], ROUNDS + i);
		recvs[i] = request_recv_group(&channel.link.rx, LENGTH(group), group);
	}
	post_in_order(early);
	for (int i = 0; i < ROUNDS; i++)
		request_post(&recvs[i]);
	for (struct period period = moment(); period_lasts(period);) {
		post_in_order(early);
		CHECK(!request_poll(&recvs[0]));
	}
	for (int i = 0; i < ROUNDS; i++) {
		for (; !request_poll(&recvs[i]) || !early[i].done || !late[i].done; sched_yield()) {
			post_in_order(early);
			post_in_order(late);
		}
		payload_check(recvs[i].slices[0], size, i);
		payload_check(recvs[i].slices[1], size, ROUNDS + i);
	}
	channel_close(&channel);
}

TEST_CASE(send_whose_tag_is_not_in_the_oldest_group_waits_its_turn, IN_WRITE)
{
	run_ahead_with(100);
	run_ahead_with(SLOT);
}

TEST_CASE(comm_holds_32_receives_and_their_sends_untested, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	struct traffic traffic = {
		.receives = MAX_REQUESTS,
		.window = MAX_REQUESTS,
		.group = properties_of(&link.rx.net, 0).max_recvs,
		.max_size = 32 * KIB,
	};
	struct stream streams[] = { stream_open(&link.rx, traffic),
				    stream_open(&link.tx, traffic) };

	for (int i = 0; i < LENGTH(streams); i++)
		for (; streams[i].posted < streams[i].total && !streams[i].error; sched_yield())
			stream_post(&streams[i]);
	streams_finish(LENGTH(streams), streams);
	stream_close(&streams[0]);
	stream_close(&streams[1]);
	link_close(&link);
}

TEST_CASE(newer_request_can_be_tested_before_an_older_one, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 2 * SLOT);
	struct request sends[2], recvs[2];

	for (int i = 0; i < 2; i++) {
		recvs[i] = request_recv(&channel.link.rx, slot(&channel.sink, i, SLOT, 0));
		sends[i] = request_send(&channel.link.tx, slot(&channel.source, i, SLOT, 0));
		payload_write(sends[i].slices[0], i);
		request_post(&recvs[i]);
		request_post(&sends[i]);
	}
	for (int i = 1; i >= 0; i--) {
		request_wait_both(&sends[i], &recvs[i]);
		payload_check(recvs[i].slices[0], SLOT, i);
	}
	channel_close(&channel);
}
