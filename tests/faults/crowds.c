/* Many more connections than a lane has tx buffers or posted receives. */
#include <sched.h>
#include <stdlib.h>

#include "support/suite.h"

TEST_CASE(four_thousand_connections_opened_at_once_each_carry_a_message, ANYWHERE)
{
	setting("SOFTEFA_YIELD", "0");

	enum { COUNT = 4000, SIZE = 256 };
	static struct handshake handshakes[COUNT];
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct buffer source = buffer_alloc(MEMORY_HOST, COUNT * SIZE);
	struct buffer sink = buffer_alloc(MEMORY_HOST, COUNT * SIZE);
	struct request *sends = check_alloc(2 * COUNT, sizeof(*sends)), *recvs = sends + COUNT;

	for (int i = 0; i < COUNT; i++) {
		handshakes[i] = handshake_begin(&sender, &receiver);
		CHECK(!handshake_connect(&handshakes[i]));
	}
	for (int waiting = COUNT; waiting; sched_yield()) {
		waiting = 0;
		for (int i = 0; i < COUNT; i++)
			waiting += !handshake_accept(&handshakes[i]) +
				   !handshake_connect(&handshakes[i]);
	}
	for (int i = 0; i < COUNT; i++) {
		buffer_register(&source, &handshakes[i].link.tx);
		buffer_register(&sink, &handshakes[i].link.rx);
		sends[i] = request_send(&source.end, buffer_slice(&source, i * SIZE, SIZE));
		recvs[i] = request_recv(&sink.end, buffer_slice(&sink, i * SIZE, SIZE));
		payload_write(sends[i].slices[0], i);
		request_post(&recvs[i]);
	}
	for (int i = 0; i < COUNT; i++)
		request_post(&sends[i]);
	for (int i = 0; i < COUNT; i++) {
		request_wait_both(&sends[i], &recvs[i]);
		payload_check(recvs[i].slices[0], SIZE, i);
		link_disconnect(&handshakes[i].link);
	}
	free(sends);
	buffer_free(&source);
	buffer_free(&sink);
	net_close(&sender);
	net_close(&receiver);
}

/* A p5 has receives posted for 4,096 immediates on each rail. */
TEST_CASE(receives_that_are_never_served_starve_no_live_connection, ON_EFA_DIRECT)
{
	enum { IDLE = 4100 };
	setting("SOFTEFA_YIELD", "0");
	setting("WEFT_EAGER_MAX", "0"); /* Its copy has an immediate that needs no credit. */

	struct channel live = channel_open(MEMORY_HOST, MIB);
	struct buffer idle = buffer_alloc(MEMORY_HOST, KIB);

	for (int i = 0; i < IDLE; i++) {
		struct link link = link_connect(&live.link.tx.net, &live.link.rx.net);

		buffer_register(&idle, &link.rx);

		struct request recv = request_recv(&link.rx, buffer_whole(&idle));
		request_post(&recv);
	}

	int64_t immediates = rig_count("writes_with_imm");
	traffic_run(&live.link, (struct traffic){ .receives = 100, .max_size = MIB, .group = 3 });
	CHECK_INT(rig_count("writes_with_imm"), ==, immediates);
	channel_close(&live);
	buffer_free(&idle);
}

/* A rail has at most 128 posted receives, and 256 tx buffers. */
enum { CONNECTIONS_PER_RAIL = 150 };

struct crowd {
	struct net net;
	int count;
	struct stream *streams;
};

static struct crowd crowd_open(const struct peer *peer, bool sends)
{
	const struct traffic traffic = { .receives = 4,
					 .window = 4,
					 .min_size = 1,
					 .max_size = 32 * KIB,
					 .memory = MEMORY_HOST };
	struct crowd crowd = { net_open(NEWEST_VERSION), CONNECTIONS_PER_RAIL * setup.rails, NULL };

	crowd.streams = check_alloc(crowd.count, sizeof(*crowd.streams));
	for (int i = 0; i < crowd.count; i++) {
		struct end end = (sends ? peer_connect : peer_accept)(peer, &crowd.net);

		crowd.streams[i] = stream_open(&end, traffic);
	}
	return crowd;
}

static void crowd_post(const struct crowd *crowd)
{
	for (int i = 0; i < crowd->count; i++)
		stream_post(&crowd->streams[i]);
}

static void crowd_close(const struct crowd *crowd)
{
	for (int i = 0; i < crowd->count; i++) {
		stream_close(&crowd->streams[i]);
		CHECK_OK(net_close_comm(&crowd->streams[i].buffer.end));
	}
	free(crowd->streams);
	net_close(&crowd->net);
}

static void be_stopped(const struct peer *parent, bool sends)
{
	struct crowd crowd = crowd_open(parent, sends);
	char go;

	if (!sends)
		crowd_post(&crowd);
	peer_meet(parent);
	peer_read(parent, &go, 1);
	streams_finish(crowd.count, crowd.streams);
	crowd_close(&crowd);
}

static void be_a_stopped_sender(const struct peer *parent)
{
	be_stopped(parent, true);
}

static void be_a_stopped_receiver(const struct peer *parent)
{
	be_stopped(parent, false);
}

/* A delay would last as long as the stop, and so be a hang. */
static void work_beside_a_stopped_peer(bool peer_sends)
{
	struct peer peer = peer_start(peer_sends ? be_a_stopped_sender : be_a_stopped_receiver);
	struct crowd crowd = crowd_open(&peer, !peer_sends);
	struct net other = net_open(NEWEST_VERSION);

	peer_meet(&peer);
	peer_pause(&peer);
	crowd_post(&crowd);
	for (int i = 0; i < 2 * setup.rails; i++) {
		struct link link = i < setup.rails ? link_connect(&crowd.net, &other)
						   : link_connect(&other, &crowd.net);

		traffic_run(&link, (struct traffic){ .receives = 20, .max_size = 64 * KIB });
		link_disconnect(&link);
	}
	net_close(&other);

	peer_write(&peer, "", 1);
	for (int i = 0; i < crowd.count; i++)
		while (crowd.streams[i].finished < crowd.streams[i].total) {
			peer_resume(&peer);
			streams_step(crowd.count, crowd.streams);
		}
	crowd_close(&crowd);
	peer_join(&peer);
}

TEST_CASE(stopped_sender_with_many_connections_delays_no_other_peer, ANYWHERE)
{
	work_beside_a_stopped_peer(true);
}

TEST_CASE(stopped_receiver_with_many_connections_delays_no_other_peer, ANYWHERE)
{
	work_beside_a_stopped_peer(false);
}
