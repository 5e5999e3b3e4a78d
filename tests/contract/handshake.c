/* listen, connect and accept. */
#include <rdma/fabric.h>
#include <sched.h>
#include <stdlib.h>

#include "support/suite.h"

static void connect_with_head_start(bool (*early_side)(struct handshake *))
{
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct handshake handshake = handshake_begin(&sender, &receiver);

	for (struct period period = moment(); !early_side(&handshake) && period_lasts(period);)
		;
	CHECK(!handshake.link.rx.comm);

	struct link link = handshake_finish(&handshake);
	link_check(link);
	link_close(&link);
}

TEST_CASE(connect_does_not_block_before_accept, ANYWHERE)
{
	connect_with_head_start(handshake_connect);
}

TEST_CASE(accept_does_not_block_before_connect, ANYWHERE)
{
	connect_with_head_start(handshake_accept);
}

TEST_CASE(one_thread_finishes_a_thousand_pending_connections, ANYWHERE)
{
	enum { COUNT = 1000 };
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct handshake *pending = check_alloc(COUNT, sizeof(*pending));

	for (int i = 0; i < COUNT; i++)
		pending[i] = handshake_begin(&sender, &receiver);
	for (int sides = 0; sides < 2 * COUNT; sched_yield()) {
		sides = 0;
		for (int i = 0; i < COUNT; i++)
			sides += handshake_connect(&pending[i]);
		for (int i = COUNT - 1; i >= 0; i--)
			sides += handshake_accept(&pending[i]);
	}
	for (int i = 0; i < COUNT; i++) {
		if (i % 37 == 0)
			link_check(pending[i].link);
		link_disconnect(&pending[i].link);
	}
	free(pending);
	net_close(&sender);
	net_close(&receiver);
}

static void accept_and_receive(const struct peer *parent)
{
	struct net net = net_open(NEWEST_VERSION);
	struct end rx = peer_accept(parent, &net);

	stream_run(&rx, (struct traffic){ .receives = 20, .max_size = MIB });
	end_close(&rx);
}

/* Each side blocks in the meeting as soon as it has its comm. */
TEST_CASE(handshake_needs_no_call_from_a_side_that_has_its_comm, ANYWHERE)
{
	struct peer peer = peer_start(accept_and_receive);
	struct net net = net_open(NEWEST_VERSION);
	struct end tx = peer_connect(&peer, &net);

	stream_run(&tx, (struct traffic){ .receives = 20, .max_size = MIB });
	end_close(&tx);
	peer_join(&peer);
}

TEST_CASE(thread_connects_to_itself_with_the_buffer_that_listen_filled, ANYWHERE)
{
	struct net net = net_open(8);
	struct handshake handshake;

	net.bare = true;
	handshake = handshake_begin(&net, &net);
	CHECK_OK(net_close_listen(&net, handshake.listener));
	CHECK_OK(net_listen(&net, 0, handshake.handle, &handshake.listener));

	struct link link = handshake_finish(&handshake);
	link.tx.net.bare = link.rx.net.bare = false;
	link_check(link);
	link_disconnect(&link);
}

/* NCCL up to 2.26: each side takes its first comm for a shared slot, and drops the other tries. */
static void race_for_one_slot(const struct net *sender, const struct net *receiver, uint64_t seed)
{
	struct handshake rivals[8];
	struct link link = { 0 };

	for (int i = 0; i < LENGTH(rivals); i++)
		rivals[i] = handshake_begin(sender, receiver);
	while (!link.tx.comm || !link.rx.comm) {
		struct handshake *tried = &rivals[random_below(&seed, LENGTH(rivals))];
		struct handshake *answered = &rivals[random_below(&seed, LENGTH(rivals))];

		if (!link.tx.comm && handshake_connect(tried))
			link.tx = tried->link.tx;
		if (!link.rx.comm && handshake_accept(answered))
			link.rx = answered->link.rx;
		sched_yield();
	}
	for (int i = 0; i < LENGTH(rivals); i++) {
		handshake_drop_handle(&rivals[i]);
		if (rivals[i].listener)
			CHECK_OK(net_close_listen(receiver, rivals[i].listener));
	}
	link_check(link);
	link_disconnect(&link);
}

static void race_many_times(int version)
{
	struct net sender = net_open(version), receiver = net_open(version);

	for (int seed = 0; seed < 30; seed++)
		race_for_one_slot(&sender, &receiver, seed);
	net_close(&sender);
	net_close(&receiver);
}

TEST_CASE(both_sides_pick_the_same_of_eight_rival_connections, ANYWHERE)
{
	race_many_times(NEWEST_VERSION);
}

TEST_CASE(both_sides_pick_the_same_rival_in_v10_and_the_losers_go, IN_WRITE)
{
	race_many_times(10);

	/* The last refusals may still have been on their way. A later close collects them. */
	while (resources_since_mark().count[RESOURCE_THREADS] >
	       setup.kept_by_libfabric.count[RESOURCE_THREADS]) {
		struct link link = link_open(10);

		link_close(&link);
	}
}

/* Returns whether both sides had their comm by then. */
static bool abandon_after(int turns)
{
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct handshake handshake = handshake_begin(&sender, &receiver);
	const struct link *link = &handshake.link;

	for (int turn = 0; turn < turns; turn++) {
		bool (*side)(struct handshake *) = turn % 2 ? handshake_accept : handshake_connect;

		for (struct period period = period_of(turns);
		     !side(&handshake) && period_lasts(period);)
			;
	}
	handshake_drop_handle(&handshake);
	if (link->tx.comm)
		CHECK_OK(net_close_comm(&link->tx));
	net_close(&sender);
	if (link->rx.comm)
		CHECK_OK(net_close_comm(&link->rx));
	net_close(&receiver);
	return link->tx.comm && link->rx.comm;
}

TEST_CASE(finalize_reclaims_a_handshake_abandoned_at_any_step, ANYWHERE)
{
	/* libfabric 1.17 forgets a socket that it has accepted but not yet read from. */
	bool may_lose_a_socket = setup_has(ON_TCP) && fi_version() < FI_VERSION(1, 18);

	for (int turns = 0; !abandon_after(turns); turns++) {
		setup.kept_by_libfabric.count[RESOURCE_DESCRIPTORS] += may_lose_a_socket;
		case_check_clean();
	}
}

TEST_CASE(closing_and_deregistering_null_succeeds, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	const struct abi_table *table = link.tx.net.table;

	CHECK_OK(table->close_send(NULL));
	CHECK_OK(table->close_recv(NULL));
	CHECK_OK(table->close_listen(NULL));
	CHECK_OK(table->dereg_mr(NULL, NULL));
	CHECK_OK(table->dereg_mr(link.tx.comm, NULL));
	CHECK_OK(table->dereg_mr(link.rx.comm, NULL));
	link_check(link);
	link_close(&link);
}

/* The provider keeps one entry for an address, however often it was inserted. */
TEST_CASE(closing_one_connection_leaves_another_to_that_peer_working, ANYWHERE)
{
	struct link kept = link_open(NEWEST_VERSION);
	struct traffic traffic = { .receives = 4, .min_size = MIB, .max_size = MIB };

	for (int i = 0; i < 3; i++) {
		struct link other = link_connect(&kept.tx.net, &kept.rx.net);

		traffic_run(&other, traffic);
		link_disconnect(&other);
		traffic_run(&kept, traffic);
	}
	link_close(&kept);
}
