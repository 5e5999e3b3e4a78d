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

/* Only a write is known to keep each line in order, so the receiver's NIC copies with one. */
static void check_ll128_is_written(int from_memory, int to_memory)
{
	struct channel channel = open_into(NEWEST_VERSION, from_memory, to_memory);

	for (size_t size = 128; size <= EAGER_MAX; size *= 8) {
		int64_t reads = rig_count("reads"), writes = rig_count("writes_with_imm");

		check_goes_eagerly(&channel, size);
		CHECK_INT(rig_count("reads"), ==, reads);
		CHECK_INT(rig_count("writes_with_imm"), ==, writes + 1);
	}
	channel_close(&channel);
}

TEST_CASE(possible_ll128_message_reaches_its_buffer_by_a_write, ON_EFA_DIRECT | WITH_GPU)
{
	check_ll128_is_written(MEMORY_GPU, MEMORY_GPU);
	check_ll128_is_written(MEMORY_HOST, MEMORY_GPU);
	check_ll128_is_written(MEMORY_HOST, MEMORY_HOST);
}

TEST_CASE(possible_ll128_message_waits_where_no_nic_would_write_it, ON_TCP | WITH_EAGER_SENDS)
{
	struct channel channel = open_into(NEWEST_VERSION, MEMORY_HOST, MEMORY_HOST);

	check_waits_for_its_receive(&channel, 128);
	channel_close(&channel);
}

/* libfabric before 2.6 would copy a tiny one with the CPU, which faults on the stand-in's GPU. */
TEST_CASE(gpu_memory_goes_eagerly, ON_EFA_DIRECT | WITH_GPU)
{
	static const size_t sizes[] = { 1, 16, 17, 3000, EAGER_MAX };
	struct channel channel = open_into(NEWEST_VERSION, MEMORY_GPU, MEMORY_GPU);

	for (int i = 0; i < LENGTH(sizes); i++)
		check_goes_eagerly(&channel, sizes[i]);
	channel_close(&channel);
}

enum { WINDOW = 8 };

static void send_burst(int group)
{
	struct link link = link_open(NEWEST_VERSION);
	struct traffic traffic = {
		.receives = 5 * WINDOW, .min_size = 3000, .max_size = 3000, .group = group
	};
	struct stream streams[] = { stream_open(&link.tx, traffic),
				    stream_open(&link.rx, traffic) };

	while (streams[0].finished < WINDOW)
		streams_step(1, streams);
	for (struct period period = moment(); period_lasts(period);)
		streams_step(1, streams);
	CHECK_INT(streams[0].finished, ==, WINDOW);
	for (int nic = 0; nic < setup.rails; nic++)
		CHECK_INT(rig_nic_count(nic, "tx_bytes"), >=, WINDOW / setup.rails * 3000);
	streams_finish(LENGTH(streams), streams);
	stream_close(&streams[0]);
	stream_close(&streams[1]);
	link_close(&link);
}

TEST_CASE(burst_of_eight_leaves_before_any_receive_and_over_all_rails, ON_EFA_DIRECT)
{
	send_burst(1);
}

TEST_CASE(burst_of_eight_leaves_before_grouped_receives, ON_EFA_DIRECT)
{
	send_burst(4);
}

TEST_CASE(early_messages_of_many_connections_never_use_up_the_receive_buffers, ON_EFA_DIRECT)
{
	enum { LINKS = 150 };
	const struct traffic traffic = {
		.receives = 10, .min_size = 100, .max_size = 100, .memory = MEMORY_HOST
	};
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	static struct stream streams[2 * LINKS];
	static struct link links[LINKS];

	for (int i = 0; i < LINKS; i++) {
		links[i] = link_connect(&sender, &receiver);
		streams[i] = stream_open(&links[i].tx, traffic);
		streams[LINKS + i] = stream_open(&links[i].rx, traffic);
	}
	/* The receiver's lane need not be polled for all of them to find a buffer. */
	for (struct period period = moment(); period_lasts(period);)
		streams_step(LINKS, streams);
	CHECK_INT(rig_count("rnr_requests"), ==, 0);

	struct link backwards = link_connect(&receiver, &sender);

	link_check(backwards);
	link_disconnect(&backwards);
	streams_finish(LENGTH(streams), streams);
	for (int i = 0; i < LINKS; i++) {
		stream_close(&streams[i]);
		stream_close(&streams[LINKS + i]);
		link_disconnect(&links[i]);
	}
	net_close(&sender);
	net_close(&receiver);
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
