/* Small sends that leave before their receive is posted. */
#include "support/suite.h"

enum { EAGER_MAX = 8192 };

static struct channel open_into(int version, int from_memory, int to_memory)
{
	return channel_on(link_open(version), from_memory, to_memory, 2 * EAGER_MAX);
}

static void check_goes_eagerly(struct channel *channel, size_t size)
{
	struct request send = channel_send(channel, size), recv = channel_recv(channel, size + 50);

	request_wait(&send);
	payload_poison(send.slices[0]);
	channel_finish(channel, &send, &recv);
}

static void check_waits_for_its_receive(struct channel *channel, size_t size)
{
	struct request send = channel_send(channel, size), recv = channel_recv(channel, size);

	CHECK(!request_finishes_soon(&send));
	channel_finish(channel, &send, &recv);
}

static void send_eagerly_into(int memory)
{
	static const size_t sizes[] = { 0, 1, 16, 33, 1000, EAGER_MAX - 1 };
	struct channel channel = open_into(NEWEST_VERSION, MEMORY_HOST, memory);

	for (int i = 0; i < LENGTH(sizes); i++)
		check_goes_eagerly(&channel, sizes[i]);
	check_waits_for_its_receive(&channel, EAGER_MAX + 1);
	channel_close(&channel);
}

TEST_CASE(small_send_finishes_before_its_receive_is_posted, WITH_EAGER_SENDS)
{
	send_eagerly_into(MEMORY_HOST);
}

TEST_CASE(eager_send_reaches_gpu_memory, WITH_EAGER_SENDS | WITH_GPU)
{
	send_eagerly_into(MEMORY_GPU);
}

/* An eager message reaches the GPU by a read, which is not known to keep each line in order. */
static void check_ll128_is_written(int from_memory)
{
	struct channel channel = open_into(NEWEST_VERSION, from_memory, MEMORY_GPU);

	for (size_t size = 128; size <= EAGER_MAX; size *= 8) {
		int64_t reads = rig_count("reads"), writes = rig_count("writes_with_imm");

		check_waits_for_its_receive(&channel, size);
		CHECK_INT(rig_count("reads"), ==, reads);
		CHECK_INT(rig_count("writes_with_imm"), >, writes);
	}
	channel_close(&channel);
}

TEST_CASE(possible_ll128_message_never_goes_eagerly, ON_EFA_DIRECT | WITH_GPU)
{
	check_ll128_is_written(MEMORY_GPU);
	check_ll128_is_written(MEMORY_HOST);
}

static void check_threshold(int version, size_t largest_eager)
{
	struct channel channel = open_into(version, MEMORY_HOST, MEMORY_HOST);

	if (largest_eager)
		check_goes_eagerly(&channel, largest_eager);
	check_waits_for_its_receive(&channel, largest_eager + 1);
	channel_close(&channel);
}

TEST_CASE(eager_limit_follows_its_setting, WITH_EAGER_SENDS)
{
	setting("WEFT_EAGER_MAX", "100");
	check_threshold(NEWEST_VERSION, 100);
}

TEST_CASE(eager_sends_can_be_turned_off, IN_WRITE)
{
	setting("WEFT_EAGER_MAX", "0");
	check_threshold(NEWEST_VERSION, 0);
}

/* There it could not be repeated after an outage. */
TEST_CASE(no_send_goes_eagerly_on_fabric_efa, IN_WRITE | ON_EFA_FULL)
{
	struct channel channel = open_into(NEWEST_VERSION, MEMORY_HOST, MEMORY_HOST);

	check_waits_for_its_receive(&channel, 100);
	channel_close(&channel);
}

TEST_CASE(no_send_goes_eagerly_before_v9, IN_WRITE)
{
	check_threshold(8, 0);
}

TEST_CASE(oversized_eager_send_is_cut_by_the_receiver, WITH_EAGER_SENDS)
{
	struct channel channel = open_into(NEWEST_VERSION, MEMORY_HOST, setup_memory());
	struct request send = channel_send(&channel, 1000), recv = channel_recv(&channel, 600);

	request_wait(&send);
	request_wait(&recv);
	channel_check(&channel, &recv, 600);
	CHECK_INT(log_take_warnings("larger than"), ==, 1);
	channel_transfer(&channel, 1000);
	channel_close(&channel);
}

TEST_CASE(sender_far_ahead_of_its_receiver_loses_nothing, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	struct traffic traffic = { .receives = 1000, .max_size = 4 * KIB, .memory = MEMORY_HOST };
	struct stream streams[] = { stream_open(&link.tx, traffic),
				    stream_open(&link.rx, traffic) };

	for (struct period period = moment(); period_lasts(period);)
		streams_step(1, streams);
	streams_finish(LENGTH(streams), streams);
	stream_close(&streams[0]);
	stream_close(&streams[1]);
	link_close(&link);
}

TEST_CASE(unmatched_eager_message_does_not_hide_that_the_sender_closed, WITH_EAGER_SENDS)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	struct request send = channel_send(&channel, 8), recv = channel_recv(&channel, KIB);

	send.slices[0].tag = recv.slices[0].tag + 1;
	request_wait(&send);
	request_post(&recv);
	buffer_close(&channel.source);
	end_close(&channel.link.tx);
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings("closed it"), ==, 1);
	buffer_close(&channel.sink);
	end_close(&channel.link.rx);
}
