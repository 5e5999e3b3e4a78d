/* Messages from no bytes to 1 GiB, and sends that do not fit. */
#include "support/suite.h"

static void transfer_around_limits(int from_memory, int to_memory)
{
	/* Inlining, a line, the eager limit, EFA's MTU, one stripe and several, NCCL's slot. */
	static const size_t limits[] = { 1, 32, 128, 8 * KIB, 8928, 128 * KIB, 256 * KIB, MIB };
	struct channel channel =
		channel_on(link_open(NEWEST_VERSION), from_memory, to_memory, 2 * MIB);

	for (int i = 0; i < LENGTH(limits); i++) {
		for (size_t size = limits[i] - 1; size <= limits[i] + 1; size++) {
			channel_transfer(&channel, size);

			struct request send = channel_send(&channel, size);
			struct request recv = channel_recv(&channel, size + 1000);

			channel_finish(&channel, &send, &recv);
		}
	}
	channel_close(&channel);
}

TEST_CASE(sizes_around_each_limit_arrive_whole, ANYWHERE)
{
	transfer_around_limits(MEMORY_HOST, MEMORY_HOST);
}

TEST_CASE(host_and_gpu_memory_pair_in_every_way, WITH_GPU)
{
	transfer_around_limits(MEMORY_HOST, MEMORY_GPU);
	transfer_around_limits(MEMORY_GPU, MEMORY_HOST);
	transfer_around_limits(MEMORY_GPU, MEMORY_GPU);
}

static void send_nothing(struct channel *channel, void *data, void *tx_handle, void *rx_handle)
{
	struct request send = request_send(&channel->link.tx,
					   (struct slice){ .data = data, .mhandle = tx_handle });
	struct request recv = request_recv(&channel->link.rx,
					   (struct slice){ .data = data, .mhandle = rx_handle });

	request_wait_both(&send, &recv);
	CHECK(send.sizes[0] == 0 && recv.sizes[0] == 0);

	send = request_send(&channel->link.tx, send.slices[0]);
	recv = channel_recv(channel, KIB);
	CHECK(!request_finishes_soon(&recv));
	channel_finish(channel, &send, &recv);
}

TEST_CASE(empty_message_ignores_its_pointer_and_handle, ANYWHERE)
{
	static const int versions[] = { 8, NEWEST_VERSION };
	void *wild = (void *)0x10;

	for (int i = 0; i < LENGTH(versions); i++) {
		struct channel channel =
			channel_on(link_open(versions[i]), setup_memory(), setup_memory(), KIB);

		send_nothing(&channel, NULL, NULL, NULL);
		send_nothing(&channel, wild, NULL, NULL);
		send_nothing(&channel, wild, channel.source.mhandle, channel.sink.mhandle);
		channel_transfer(&channel, KIB);
		channel_close(&channel);
	}
}

/* From v9 on, the tagged protocol does not tell the sender how much room there is. */
static void check_truncation(int version, size_t size, size_t room)
{
	bool sender_knows = version < 9 || setup_has(IN_WRITE);
	int memory = sender_knows ? setup_memory() : MEMORY_HOST;
	struct channel channel = channel_on(link_open(version), memory, memory, size);

	for (int i = 0; i < 2; i++) {
		struct request recv = channel_recv(&channel, room);
		struct request send = channel_send(&channel, size);

		request_post(&recv);
		request_wait_both(&send, &recv);
		CHECK_INT(send.sizes[0], ==, sender_knows ? room : size);
		channel_check(&channel, &recv, room);
	}
	CHECK_INT(log_take_warnings("larger than"), ==, 1);
	channel_transfer(&channel, size);
	channel_close(&channel);
}

/* NCCL 2.20 to 2.23 send the remainder themselves, so the counts must agree at every size. */
TEST_CASE(oversized_send_is_cut_with_equal_counts_in_v8, ANYWHERE)
{
	check_truncation(8, 100, 99);
	check_truncation(8, 100, 0);
	check_truncation(8, 2 * MIB, MIB + 3);
}

TEST_CASE(oversized_send_is_cut_with_one_warning, ANYWHERE)
{
	setting("WEFT_EAGER_MAX", "0"); /* An eager sender does not know either; see eager.c. */
	check_truncation(NEWEST_VERSION, 4 * KIB, 100);
	if (setup_has(ON_EFA_FULL | IN_TAGGED))
		return; /* Longer messages, and GPU memory, have the next case. */
	check_truncation(NEWEST_VERSION, 64 * KIB, 100);
	check_truncation(NEWEST_VERSION, 2 * MIB, MIB + 3);
}

/* Fabric efa has the receiver read a long message, and reads none of one that does not fit. */
TEST_CASE(oversized_long_send_is_cut_or_fails_on_both_sides, ON_EFA_FULL | IN_TAGGED)
{
	struct channel channel = channel_open(setup_memory(), 2 * MIB);
	struct request recv = channel_recv(&channel, MIB + 3),
		       send = channel_send(&channel, 2 * MIB);

	while (!request_step(&recv))
		request_step(&send);
	if (!recv.error)
		channel_check(&channel, &recv, MIB + 3);
	CHECK_INT(log_take_warnings("larger than"), ==, 1);
	CHECK(!request_outcome(&send) == !recv.error);
	channel_close(&channel);
	log_take_warnings("");
}

TEST_CASE(gibibyte_message_arrives_whole, WITH_GIBIBYTE)
{
	struct channel channel = channel_open(MEMORY_HOST, 1024 * MIB);

	channel_transfer(&channel, 1024 * MIB);
	channel_close(&channel);
}

TEST_CASE(message_above_the_providers_limit_is_split, OFF_CXI)
{
	enum { LIMIT = 100000, SIZE = 3 * MIB + 1 };

	spy_limit_messages(LIMIT);

	struct channel channel = channel_open(setup_memory(), SIZE);
	spy_watch(channel.source.data, SIZE);
	channel_transfer(&channel, SIZE);
	CHECK_INT(spy_get(SPY_PIECES), >, SIZE / LIMIT);
	CHECK_INT(spy_get(SPY_PIECES_OFF_128), ==, 0);

	traffic_run(&channel.link,
		    (struct traffic){ .receives = 40, .min_size = LIMIT - 200, .max_size = MIB });
	CHECK_INT(spy_get(SPY_OVERSIZED_POSTS), ==, 0);
	channel_close(&channel);
}

TEST_CASE(tagged_send_is_padded_only_on_tcp, IN_TAGGED)
{
	struct channel channel = channel_open(MEMORY_HOST, MIB);

	channel_transfer(&channel, MIB);
	CHECK_INT(spy_get(SPY_PADDED_SENDS), ==, setup_has(ON_TCP));
	channel_close(&channel);
}

/* The keys of every buffer, on every rail, are new to the sender. */
TEST_CASE(group_of_eight_separate_regions_is_advertised_whole, IN_WRITE)
{
	struct channel channel = channel_open(setup_memory(), MIB);
	struct buffer sinks[MAX_GROUP];
	struct slice slices[MAX_GROUP];

	for (int i = 0; i < MAX_GROUP; i++) {
		sinks[i] = buffer_open(&channel.link.rx, i % 2 ? setup_memory() : MEMORY_HOST, MIB);
		slices[i] = buffer_whole(&sinks[i]);
		slices[i].tag = i;
	}

	struct request recv = request_recv_group(&channel.link.rx, MAX_GROUP, slices);
	for (int i = 0; i < MAX_GROUP; i++) {
		struct request send = channel_send(&channel, MIB);

		send.slices[0].tag = i;
		while (!request_poll(&send))
			request_poll(&recv);
	}
	request_wait(&recv);
	for (int i = 0; i < MAX_GROUP; i++) {
		payload_check(slices[i], MIB, i + 1);
		buffer_close(&sinks[i]);
	}
	channel_close(&channel);
}
