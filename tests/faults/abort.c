/* Aborting as NCCL does: deregister with requests open, unmap, close. The peer knows nothing. */
#include <rdma/fi_errno.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "support/suite.h"

enum { SIZE = 512 * KIB };

static const struct traffic bystanding = { .receives = 30, .max_size = SIZE, .seed = 1 };
static const struct traffic endless = {
	.receives = 1 << 30, .min_size = SIZE, .max_size = SIZE, .memory = MEMORY_HOST
};

/* Called after peer_start(), so that the peer keeps a lane for each communicator. */
static void share_lanes(void)
{
	setting("WEFT_MAX_LANES", "1");
	if (setup_has(IN_TAGGED)) /* There only a NIC without endpoints makes them share. */
		setting("SOFTEFA_MAX_QP", "1");
}

static struct end end_towards(const struct peer *peer, bool sends)
{
	struct net net = net_open(NEWEST_VERSION);

	return sends ? peer_connect(peer, &net) : peer_accept(peer, &net);
}

static void finish_bystander(struct stream *stream)
{
	streams_finish(1, stream);
	stream_close(stream);
	end_close(&stream->buffer.end);
}

/* Unmaps, but keeps the address, for new memory that nothing may touch. */
static void replace_with_poison(const struct buffer *buffer)
{
	CHECK(mmap(buffer->data, buffer->size, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == buffer->data);
	payload_poison(buffer_whole(buffer));
}

static atomic_int late_posts;

static bool carries_payload(struct spy_call call)
{
	return call.kind == CALL_WRITE || call.kind == CALL_TAGGED_SEND;
}

static int hold_payload(struct spy_call call)
{
	return carries_payload(call) ? -FI_EAGAIN : 0;
}

static int hold_payload_and_news(struct spy_call call)
{
	return call.kind == CALL_POLL ? -FI_EAGAIN : hold_payload(call);
}

static int hold_news(struct spy_call call)
{
	late_posts += carries_payload(call);
	return call.kind == CALL_POLL ? -FI_EAGAIN : 0;
}

/* Its message leaves only once the receiver has aborted, and used the address again. */
static void send_late(const struct peer *parent)
{
	struct end bystander = end_towards(parent, true), tx = end_towards(parent, true);
	struct stream stream = stream_open(&bystander, bystanding);
	struct buffer source = buffer_open(&tx, MEMORY_HOST, SIZE);
	struct request send = request_send(&tx, buffer_whole(&source));

	payload_write(buffer_whole(&source), 1);
	spy_intercept(hold_payload);
	request_post(&send);
	spy_intercept(hold_payload_and_news);
	peer_meet(parent);
	peer_meet(parent);
	spy_intercept(hold_news);
	while (!late_posts && !request_step(&send))
		sched_yield();
	CHECK(late_posts || setup_has(ON_TCP)); /* tcp gives up after long refusals. */
	spy_intercept(NULL);
	for (struct period period = moment(); period_lasts(period);)
		request_step(&send);
	peer_meet(parent);

	finish_bystander(&stream);
	buffer_close(&source);
	end_close(&tx);
	case_end_after_unanswered_sends();
}

static void abort_before_a_late_message(const struct peer *peer, bool comm_closes_first)
{
	setting("SOFTEFA_REUSE_KEYS", "1");

	struct end bystander = end_towards(peer, false), rx = end_towards(peer, false);
	struct stream stream = stream_open(&bystander, bystanding);
	struct channel heir = channel_open(MEMORY_HOST, SIZE);
	struct buffer own = heir.sink;

	heir.sink = buffer_open(&rx, MEMORY_HOST, own.size);

	struct request recv = request_recv(&rx, buffer_whole(&heir.sink));
	request_post(&recv);
	stream_post(&stream);
	peer_meet(peer);

	buffer_deregister(&heir.sink);
	replace_with_poison(&heir.sink);
	if (comm_closes_first)
		end_close(&rx);
	buffer_register(&heir.sink, &heir.link.rx);
	recv = channel_recv(&heir, SIZE);
	request_post(&recv);
	peer_meet(peer);
	peer_meet(peer);
	CHECK(!request_finishes_soon(&recv));
	payload_check_poison(buffer_whole(&heir.sink));
	if (!comm_closes_first)
		end_close(&rx);

	heir.seed = 1; /* The next is not the late message's. */
	struct request send = channel_send(&heir, SIZE);
	channel_finish(&heir, &send, &recv);
	finish_bystander(&stream);
	peer_join(peer);
	buffer_close(&own);
	channel_close(&heir);
}

/* The finalize would close this lane in any case, so the message comes before that. */
TEST_CASE(late_message_misses_the_next_owner_of_its_address_and_key, ANYWHERE)
{
	struct peer peer = peer_start(send_late);

	abort_before_a_late_message(&peer, false);
}

TEST_CASE(late_message_misses_the_next_owner_on_a_shared_lane, ON_RIG)
{
	struct peer peer = peer_start(send_late);

	share_lanes();
	abort_before_a_late_message(&peer, true);
}

static void stream_until_aborted(const struct peer *parent, bool sends)
{
	struct end bystander = end_towards(parent, sends), end = end_towards(parent, sends);
	struct stream streams[] = { stream_open(&bystander, bystanding),
				    stream_open(&end, endless) };

	for (; !stream_step(&streams[1]); sched_yield())
		stream_step(&streams[0]);
	CHECK_INT(streams[1].error, ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings(""), ==, 1);
	finish_bystander(&streams[0]);
	stream_close(&streams[1]);
	end_close(&end);
}

static void send_until_aborted(const struct peer *parent)
{
	stream_until_aborted(parent, true);
}

static void receive_until_aborted(const struct peer *parent)
{
	stream_until_aborted(parent, false);
}

static void abort_in_mid_stream_beside_a_mate(bool sends)
{
	setting("SOFTEFA_REUSE_KEYS", "1");
	setting("SOFTEFA_DELAY_US", "25000"); /* More than a deregistration waits. */

	struct peer peer = peer_start(sends ? receive_until_aborted : send_until_aborted);
	share_lanes();

	struct end bystander = end_towards(&peer, sends), end = end_towards(&peer, sends);
	struct stream streams[] = { stream_open(&bystander, bystanding),
				    stream_open(&end, endless) };
	struct buffer heir = streams[1].buffer;

	while (streams[0].finished < 10)
		streams_step(LENGTH(streams), streams);
	while (streams[1].finished < 10)
		streams_step(1, &streams[1]);
	stream_post(&streams[0]);
	stream_post(&streams[1]);
	buffer_deregister(&streams[1].buffer);
	replace_with_poison(&heir);
	buffer_register(&heir, &bystander);
	end_close(&end);
	streams_finish(1, &streams[0]);
	peer_join(&peer);
	payload_check_poison(buffer_whole(&heir));
	buffer_deregister(&heir);
	stream_free(&streams[1]);
	finish_bystander(&streams[0]);
}

TEST_CASE(lane_mate_loses_nothing_when_a_receiver_aborts_in_mid_stream, ON_RIG)
{
	abort_in_mid_stream_beside_a_mate(false);
}

TEST_CASE(lane_mate_loses_nothing_when_a_sender_aborts_in_mid_stream, ON_RIG)
{
	abort_in_mid_stream_beside_a_mate(true);
}

/* On one lane, the bystander's messages follow the CLOSE, so that has been read once they have. */
static void stay_out(const struct peer *parent)
{
	share_lanes();

	struct end bystander = end_towards(parent, false), rx = end_towards(parent, false);
	struct buffer sink = buffer_open(&rx, MEMORY_HOST, 4 * MIB);
	struct request recv = request_recv(&rx, buffer_whole(&sink));

	peer_meet(parent);
	stream_run(&bystander, bystanding);
	payload_poison(buffer_whole(&sink));
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings("gave it up"), ==, 1);
	payload_check_poison(buffer_whole(&sink));
	buffer_close(&sink);
	end_close(&rx);
	end_close(&bystander);
}

/* The usual abort: the peer never posted its receive, so the provider keeps the send for good. */
TEST_CASE(lane_mate_outlives_the_abort_of_a_send_that_nobody_receives, ON_RIG | IN_TAGGED)
{
	struct peer peer = peer_start(stay_out);

	share_lanes();

	struct end bystander = end_towards(&peer, true), tx = end_towards(&peer, true);
	struct buffer source = buffer_open(&tx, MEMORY_HOST, 4 * MIB);
	struct request send = request_send(&tx, buffer_whole(&source));

	CHECK(!request_finishes_soon(&send));
	buffer_deregister(&source);
	end_close(&tx);
	peer_meet(&peer);
	stream_run(&bystander, bystanding);
	peer_join(&peer);
	end_close(&bystander);
	buffer_free(&source);
}

static void abort_thousands_of_receives(void)
{
	enum { LINKS = 512, REGIONS = 8, REGION = 256 };
	struct channel bystander = channel_open(MEMORY_HOST, KIB);
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct buffer memory = buffer_alloc(MEMORY_HOST, LINKS * REGIONS * REGION);
	static struct buffer parts[LINKS * REGIONS], sources[LINKS];
	static struct link links[LINKS];

	for (int i = 0; i < LINKS; i++) {
		links[i] = link_connect(&sender, &receiver);
		sources[i] = buffer_open(&links[i].tx, MEMORY_HOST, REGION);
	}
	for (int i = 0; i < LENGTH(parts); i++) {
		parts[i] =
			(struct buffer){ memory.data + i * REGION, REGION, .memory = MEMORY_HOST };
		buffer_register(&parts[i], &links[i / REGIONS].rx);

		struct request recv = request_recv(&parts[i].end, buffer_whole(&parts[i]));
		request_post(&recv);
	}
	for (int i = 0; i < LENGTH(parts); i++) {
		struct buffer *from = &sources[i / REGIONS];
		struct slice message = buffer_whole(from);
		void *request;

		/* The sender goes on, and gets an error once it has heard. */
		if (i % REGIONS < REGIONS / 2)
			net_isend(&from->end, &message, &request);
		log_take_warnings("the connection to");
		buffer_deregister(&parts[i]);
	}
	replace_with_poison(&memory);
	for (int i = 0; i < LINKS; i++) {
		buffer_close(&sources[i]);
		link_disconnect(&links[i]);
	}
	payload_check_poison(buffer_whole(&memory));
	buffer_free(&memory);
	net_close(&receiver);
	net_close(&sender);
	channel_transfer(&bystander, KIB);
	channel_close(&bystander);
}

TEST_CASE(thousands_of_deregistrations_with_receives_open_finish, ANYWHERE)
{
	abort_thousands_of_receives();
}

TEST_CASE(thousands_of_deregistrations_finish_on_a_shared_lane, ON_RIG)
{
	share_lanes();
	abort_thousands_of_receives();
}

/* A lower key is free as well, so the keys of the aborted regions are not plugged at once. */
TEST_CASE(lane_mate_still_registers_after_an_abort_left_many_stale_keys, ON_EFA_DIRECT)
{
	share_lanes();
	setting("SOFTEFA_REUSE_KEYS", "1");
	setting("WEFT_MAX_RAILS", "1"); /* The rig's NICs share one supply of keys. */

	struct channel mate = channel_open(MEMORY_HOST, KIB);
	struct link aborted = link_open(NEWEST_VERSION);
	struct buffer hole = buffer_open(&mate.link.rx, MEMORY_HOST, KIB), buffers[100];

	for (int i = 0; i < LENGTH(buffers); i++) {
		struct link link = link_connect(&aborted.tx.net, &aborted.rx.net);

		buffers[i] = buffer_open(&link.rx, MEMORY_HOST, KIB);

		struct request recv = request_recv(&link.rx, buffer_whole(&buffers[i]));
		request_post(&recv);
	}
	buffer_close(&hole);
	for (int i = 0; i < LENGTH(buffers); i++)
		buffer_deregister(&buffers[i]);
	for (int i = 0; i < LENGTH(buffers); i++)
		buffer_register(&buffers[i], &mate.link.rx);
	channel_transfer(&mate, KIB);
	for (int i = 0; i < LENGTH(buffers); i++)
		buffer_close(&buffers[i]);
	link_close(&aborted);
	channel_close(&mate);
}

TEST_CASE(shared_lane_is_closed_if_the_nic_keeps_an_advertised_region, ON_EFA_DIRECT)
{
	share_lanes();

	struct channel aborted = channel_open(MEMORY_HOST, KIB); /* Its two ends share the lane. */
	struct request recv = channel_recv(&aborted, KIB);

	request_post(&recv);
	rig_inject("dereg_mr:count=1");
	CHECK_INT(rig_count("live_qps"), >, 0);
	buffer_deregister(&aborted.sink);
	CHECK_INT(rig_count("live_qps"), ==, 0);
	CHECK_INT(log_take_warnings("cannot close a memory region"), ==, 1);
	case_end_with_leftovers(); /* The region that the NIC kept. */
}

enum { FAILS_OVER = 1, SHARES = 2, LACKS_A_NIC = 4, SENDER_ABORTS = 8, COMBINATIONS = 16 };

static int combination;

static void abort_in_combination(const struct peer *unused)
{
	setting_number("WEFT_FAILOVER", !!(combination & FAILS_OVER));
	setting_number("WEFT_MAX_LANES", combination & SHARES ? 1 : 32);
	setting("SOFTEFA_REUSE_KEYS", "1");
	setting("SOFTEFA_RQ_DEPTH", "512");

	struct net first = net_open(NEWEST_VERSION);
	if (combination & LACKS_A_NIC)
		rig_inject("alloc_pd:nic=1");

	struct channel mate = channel_open(MEMORY_HOST, SIZE);
	for (int round = 0; round < 2; round++) {
		struct channel aborted = channel_open(MEMORY_HOST, SIZE);
		struct request recv = channel_recv(&aborted, SIZE),
			       send = channel_send(&aborted, SIZE);

		request_post(&recv);
		if (combination & SENDER_ABORTS) {
			spy_intercept(hold_payload);
			request_post(&send);
			buffer_close(&aborted.source);
			spy_intercept(NULL);
		}
		buffer_close(&aborted.sink);
		if (!(combination & SENDER_ABORTS))
			buffer_close(&aborted.source);
		link_close(&aborted.link);
		channel_transfer(&mate, SIZE);
	}
	channel_close(&mate);
	net_close(&first);
	if (combination & LACKS_A_NIC) {
		CHECK(log_take_warnings("goes on without it") && log_take_warnings("a domain"));
		log_take_warnings("is down: adding its address");
	}
}

TEST_CASE(abort_spares_its_mate_whatever_the_failover_sharing_and_nics, ON_EFA_DIRECT | WITH_RAILS)
{
	for (combination = 0; combination < COMBINATIONS; combination++) {
		if (combination & LACKS_A_NIC && !(combination & FAILS_OVER))
			continue; /* No lane opens then. */

		struct peer process = peer_start(abort_in_combination);
		peer_join(&process);
	}
}
