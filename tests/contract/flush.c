/* iflush. The stand-ins would forgive one that did nothing, so these cases watch for its reads. */
#include <sched.h>

#include "support/suite.h"

enum { STRIPED = 2 * MIB };

static void read_counters(const char *name, int64_t *counts)
{
	for (int nic = 0; nic < MAX_RAILS; nic++)
		counts[nic] = rig_nic_count(nic, name);
}

static void check_flush_follows_data(struct channel *channel, size_t size)
{
	int64_t bytes[MAX_RAILS], reads[MAX_RAILS];

	read_counters("rx_bytes", bytes);

	struct request recv = channel_transfer(channel, size), flush = request_flush(&recv);
	for (int nic = 0; nic < MAX_RAILS; nic++)
		bytes[nic] = rig_nic_count(nic, "rx_bytes") - bytes[nic];
	read_counters("reads", reads);

	request_wait(&flush);
	for (int nic = 0; nic < MAX_RAILS; nic++)
		if (bytes[nic] >= (int64_t)(size / setup.rails / 2))
			CHECK_INT(rig_nic_count(nic, "reads"), >, reads[nic]);
	channel_check(channel, &recv, size);
}

TEST_CASE(flush_reads_on_every_rail_that_wrote, ON_RIG)
{
	struct channel channel = channel_open(setup_memory(), STRIPED);

	check_flush_follows_data(&channel, STRIPED);
	for (int i = 0; i < setup.rails; i++) {
		check_flush_follows_data(&channel, 64 * KIB);
		check_flush_follows_data(&channel, 256 * KIB);
	}
	channel_close(&channel);
}

TEST_CASE(flush_reads_the_gpus_memory, ON_RIG | WITH_GPU)
{
	struct channel channel = channel_open(MEMORY_GPU, STRIPED);
	struct request recv = channel_transfer(&channel, STRIPED), flush = request_flush(&recv);
	int64_t reads = spy_get(SPY_READS);

	request_wait(&flush);
	CHECK_INT(spy_get(SPY_READS), >, reads);
	CHECK(gpu_owns((void *)spy_get(SPY_LAST_READ_ADDRESS)));
	channel_close(&channel);
}

TEST_CASE(delayed_read_on_any_rail_delays_the_flush, ON_RIG)
{
	struct channel channel = channel_open(setup_memory(), STRIPED);

	for (int nic = 0; nic < setup.rails; nic++) {
		struct request recv = channel_transfer(&channel, STRIPED);
		struct request flush = request_flush(&recv);

		rig_inject("hang:nic=%d", nic);
		CHECK(!request_finishes_soon(&flush));
		rig_inject("up");
		request_wait(&flush);
	}
	channel_close(&channel);
}

TEST_CASE(flush_that_the_provider_refuses_is_queued, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), STRIPED);
	struct request recv = channel_transfer(&channel, STRIPED), flush = request_flush(&recv);
	int64_t reads = spy_get(SPY_READS);

	spy_refuse(SPY_REFUSE_READS);
	CHECK(!request_poll(&flush) && flush.handle);
	CHECK(!request_finishes_soon(&flush));
	CHECK_INT(spy_get(SPY_REFUSALS), >, 0);

	spy_refuse(SPY_REFUSE_NOTHING);
	request_wait(&flush);
	CHECK_INT(spy_get(SPY_READS) - reads, >=, setup.rails);
	channel_close(&channel);
}

TEST_CASE(flush_is_queued_when_the_send_queue_is_full, ON_EFA_DIRECT)
{
	struct channel channel = channel_open(setup_memory(), STRIPED);
	struct request recv = channel_transfer(&channel, STRIPED), flush = request_flush(&recv);

	rig_inject("post_send:errno=ENOMEM");
	CHECK(!request_finishes_soon(&flush));
	rig_inject("clear");
	request_wait(&flush);
	for (int nic = 0; nic < setup.rails; nic++)
		CHECK_INT(rig_nic_count(nic, "reads"), >, 0);
	channel_close(&channel);
}

/* NCCL flushes a group whose sizes do not sum to 0, and an empty member names no valid memory. */
TEST_CASE(flush_of_a_group_skips_its_empty_members, IN_WRITE)
{
	struct channel channel = channel_open(setup_memory(), STRIPED);
	struct slice slices[] = { { .tag = 1 },
				  channel_recv(&channel, STRIPED).slices[0],
				  { .tag = 2 } };
	struct request recv = request_recv_group(&channel.link.rx, LENGTH(slices), slices);

	for (int i = 0; i < LENGTH(slices); i++) {
		struct request send = slices[i].size ? channel_send(&channel, STRIPED)
						     : request_send(&channel.link.tx, slices[i]);

		for (; !request_poll(&send); sched_yield())
			request_poll(&recv);
	}
	request_wait(&recv);

	struct request flush = request_flush(&recv);
	int64_t reads = spy_get(SPY_READS);

	request_wait(&flush);
	CHECK_INT(spy_get(SPY_READS) - reads, >=, setup.rails);
	payload_check(slices[1], STRIPED, channel.seed);
	channel_close(&channel);
}

/* With a window of receives, a flush comes long after its own and after others have finished. */
TEST_CASE(flushes_of_a_whole_window_can_be_open_at_once, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 64 * KIB);
	struct request flushes[MAX_REQUESTS];

	for (int i = 0; i < LENGTH(flushes); i++) {
		struct request recv = channel_transfer(&channel, 64 * KIB);

		flushes[i] = request_flush(&recv);
	}
	spy_refuse(SPY_REFUSE_READS);
	for (int i = 0; i < LENGTH(flushes); i++)
		CHECK(!request_poll(&flushes[i]));
	spy_refuse(SPY_REFUSE_NOTHING);
	for (int i = 0; i < LENGTH(flushes); i++)
		request_wait(&flushes[i]);
	channel_close(&channel);
}
