/* The limits in docs/architecture.md hold, and the first call past one is refused. */
#include "support/suite.h"

enum {
	HANDLES_PER_LANE = 4194304,
	REQUESTS_PER_CONNECTION = 256,
	BUFFERS_PER_LANE = 49152,
	REQUESTS_PER_LANE = 65536,
};

TEST_CASE(message_above_a_gibibyte_is_refused_by_name, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	struct slice slice = { .size = 1024 * MIB + 1, .memory = MEMORY_HOST };
	void *request;

	CHECK_INT(net_isend(&link.tx, &slice, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings("limited to 1 GiB"), ==, 1);
	link_check(link);
	link_close(&link);
}

/* It takes 300 MiB, and no provider has a part in it, so one configuration is enough. */
TEST_CASE(memory_handle_past_the_limit_is_refused_by_name, ON_TCP | IN_WRITE)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	const struct end *rx = &channel.link.rx;
	void *last = NULL, *refused;

	for (int handles = 1; handles < HANDLES_PER_LANE; handles++)
		CHECK_OK(net_reg_mr(rx, channel.sink.data, 0, MEMORY_HOST, &last));

	int64_t regions = spy_get(SPY_LIVE_REGIONS);
	CHECK_INT(net_reg_mr(rx, channel.sink.data, 1, MEMORY_HOST, &refused), ==, RESULT_SYSTEM);
	CHECK_INT(log_take_warnings("limit of 4194304"), ==, 1);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS), ==, regions);
	CHECK_OK(net_dereg_mr(rx, last));
	CHECK_OK(net_reg_mr(rx, channel.sink.data, 1, MEMORY_HOST, &last));
	channel_transfer(&channel, KIB);
	channel_close(&channel);
}

/* Posts empty receives until told to try again, and counts them. */
static int fill_with_receives(const struct end *rx)
{
	const struct slice empty = { .memory = MEMORY_HOST };

	for (int count = 0;; count++) {
		void *request;

		CHECK_OK(net_irecv(rx, 1, &empty, &request));
		if (!request)
			return count;
	}
}

TEST_CASE(receive_past_the_limit_of_its_connection_or_lane_must_try_again, IN_WRITE)
{
	struct link links[BUFFERS_PER_LANE / REQUESTS_PER_CONNECTION];
	struct link last = link_open(NEWEST_VERSION);
	struct link outward = link_connect(&last.rx.net, &last.tx.net);

	for (int i = 0; i < LENGTH(links); i++)
		links[i] = link_connect(&last.tx.net, &last.rx.net);
	for (int i = 0; i < LENGTH(links); i++)
		CHECK_INT(fill_with_receives(&links[i].rx), ==, REQUESTS_PER_CONNECTION);
	for (int i = 0; i < 2; i++)
		CHECK_INT(fill_with_receives(&last.rx), ==, 0);
	CHECK_INT(log_take_warnings("limit of 49152 open requests"), ==, 1);
	link_check(outward); /* Receives leave room for sends. */
	link_disconnect(&outward);
	for (int i = 0; i < LENGTH(links); i++)
		link_disconnect(&links[i]);
	link_check(last);
	link_close(&last);
}

TEST_CASE(flush_past_the_limit_of_its_lane_is_refused_by_name, IN_WRITE)
{
	struct channel channel = channel_open(setup_memory(), KIB);
	struct request recv = channel_transfer(&channel, KIB);
	void *request;

	spy_refuse(SPY_REFUSE_READS);
	for (int i = 0; i < REQUESTS_PER_LANE; i++) {
		CHECK_OK(net_iflush(&recv.end, 1, recv.slices, &request));
		CHECK(request);
	}
	CHECK_INT(net_iflush(&recv.end, 1, recv.slices, &request), ==, RESULT_SYSTEM);
	CHECK_INT(log_take_warnings("limit of 65536 open requests"), ==, 1);
	channel_close(&channel);
}
