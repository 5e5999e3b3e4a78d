/* A lost peer or link gives an error that is logged once and then stays. */
#include <sched.h>
#include <unistd.h>

#include "support/suite.h"

static const struct traffic greeting = { .receives = 2, .min_size = MIB, .max_size = MIB };
static const struct traffic endless = { .receives = 1 << 30, .min_size = MIB, .max_size = MIB };

static void check_error_stays(const struct request *failed, int tests)
{
	struct request later = *failed;

	for (int i = 0; i < tests; i++) {
		struct request again = *failed;

		again.error = 0;
		request_step(&again);
		CHECK_INT(again.error, ==, failed->error);
	}
	later.handle = NULL;
	later.error = 0;
	request_step(&later);
	CHECK_INT(later.error, ==, failed->error);
}

/* The oldest request is the one that NCCL tests. With none open, it is the refused post. */
static struct request run_into_error(struct stream *stream)
{
	while (!stream_step(stream))
		sched_yield();

	struct request oldest = stream->ring[stream->finished % stream->ring_size];
	while (!request_outcome(&oldest))
		oldest = stream->ring[++stream->finished % stream->ring_size];
	CHECK_INT(oldest.error, ==, stream->error);
	return oldest;
}

static void check_peer_is_lost(struct stream *stream, int tests)
{
	struct request failed = run_into_error(stream);

	CHECK_INT(failed.error, ==, RESULT_REMOTE);
	check_error_stays(&failed, tests);
	stream_close(stream);
	end_close(&stream->buffer.end);
	CHECK_INT(log_take_warnings(""), ==, 1);
}

/* Leaves a full window of receives posted, so that the sender has somewhere to write. */
static void receive_until_killed(const struct peer *parent)
{
	struct net net = net_open(NEWEST_VERSION);
	struct end rx = peer_accept(parent, &net);
	stream_run(&rx, greeting);

	struct stream stream = stream_open(&rx, endless);

	for (struct period period = moment(); period_lasts(period);)
		streams_step(1, &stream);
	peer_meet(parent);
	for (;;)
		pause();
}

TEST_CASE(send_to_a_killed_peer_fails_for_good_with_one_warning, ANYWHERE)
{
	setting("SOFTEFA_YIELD", "0");

	struct peer peer = peer_start(receive_until_killed);
	struct net net = net_open(NEWEST_VERSION);
	struct end tx = peer_connect(&peer, &net);
	stream_run(&tx, greeting);

	struct stream stream = stream_open(&tx, endless);
	peer_meet(&peer);
	peer_kill(&peer);
	check_peer_is_lost(&stream, 1000000);
}

static void lose_one_end(bool sender_leaves)
{
	struct link link = link_open(NEWEST_VERSION);
	struct end leaving = sender_leaves ? link.tx : link.rx;
	struct stream stream = stream_open(sender_leaves ? &link.rx : &link.tx, endless);

	link_check(link);
	stream_post(&stream);
	CHECK_OK(net_close_comm(&leaving));
	check_peer_is_lost(&stream, 1000);
	net_close(&leaving.net);
}

TEST_CASE(send_to_a_closed_comm_fails_for_good, ANYWHERE)
{
	lose_one_end(false);
}

TEST_CASE(receive_from_a_closed_comm_fails_for_good, ANYWHERE)
{
	lose_one_end(true);
}

TEST_CASE(failed_comm_leaves_its_neighbours_working, ANYWHERE)
{
	struct link kept = link_open(NEWEST_VERSION);
	struct link lost = link_connect(&kept.tx.net, &kept.rx.net);
	struct stream stream = stream_open(&lost.tx, endless);

	CHECK_OK(net_close_comm(&lost.rx));
	run_into_error(&stream);
	CHECK_INT(log_take_warnings(""), ==, 1);
	link_check(kept);
	stream_close(&stream);
	CHECK_OK(net_close_comm(&lost.tx));
	/* Only closing the endpoint is sure to take back a tagged send that nobody matched. */
	if (setup_has(IN_WRITE))
		link_check(kept);
	link_close(&kept);
}

static void check_send_fails_under(const char *rules)
{
	setting("SOFTEFA_TIMEOUT_MS", "50");

	struct channel channel = channel_open(setup_memory(), MIB);
	struct request recv = channel_recv(&channel, MIB), send = channel_send(&channel, MIB);

	CHECK(!request_finishes_soon(&recv));
	rig_inject("%s", rules);
	CHECK_INT(request_outcome(&send), ==, RESULT_REMOTE);
	check_error_stays(&send, 1000);
	CHECK_INT(log_take_warnings("gets no answer"), <=,
		  2); /* Either end may have sent a keepalive. */
	CHECK_INT(log_take_warnings(""), ==, 1);
	channel_close(&channel);
	case_end_after_unanswered_sends();
}

/* On fabric efa the first operation waits for a handshake, whose failure can abort the process. */
TEST_CASE(link_that_is_down_before_the_first_send_gives_an_error, ON_RIG)
{
	check_send_fails_under("down");
}

TEST_CASE(error_completions_in_a_row_give_an_error, ON_RIG)
{
	check_send_fails_under("completion:status=9");
}

TEST_CASE(connect_over_a_dead_link_gives_an_error, ON_RIG)
{
	setting("SOFTEFA_TIMEOUT_MS", "50");

	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct handshake handshake = handshake_begin(&sender, &receiver);
	void *comm;
	int result;

	rig_inject("down");
	while (!(result = net_connect(&sender, 0, handshake.handle, &comm)) && !comm)
		sched_yield();
	CHECK_INT(result, ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings(""), ==, 1);
	handshake_drop_handle(&handshake);
	net_close(&sender);
	net_close(&receiver);
}
