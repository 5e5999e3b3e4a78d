/* Peers that die without a word, peers that are only stopped, and the probes that tell which. */
#include <string.h>

#include "base/hash.h"
#include "simulation/directed.h"

enum { MESSAGES = 4, CROWD = 16000, PROBES_PER_SECOND = 2560 };

/* Returns false if the victim had closed by that step. */
static bool kill_at(int victim, int step, uint64_t deadline)
{
	struct side *survivor = side_named(!victim);

	pair_begin((uint64_t)step % 4, NEWEST_VERSION, MESSAGES);
	/* Until it has a HELLO, a listener knows of nobody to probe. */
	while (victim == SENDER && !pair.latest[WIRE_WELCOME].length)
		pair_step();
	for (int i = 0; i < step; i++)
		pair_step();

	bool was_open = side_named(victim)->state != SIDE_CLOSED;

	provider_kill(victim);
	deadline += machine.now;
	while (survivor->state < SIDE_FAILED) {
		side_step(survivor);
		run_tick();
	}
	CHECK_INT(machine.now, <=, deadline);
	if (survivor->finished < MESSAGES) {
		CHECK_INT(survivor->error, ==, RESULT_REMOTE);
		CHECK_INT(log_take_warnings("failed: "), ==, 1);
	}
	log_take_warnings("truncated");
	pair_end();
	return was_open;
}

static void kill_at_each_step(uint64_t deadline)
{
	for (int victim = 0; victim < SIDES; victim++)
		for (int step = 0; kill_at(victim, step, deadline); step++)
			;
	CHECK_INT(tally.failures, >, 2 * MESSAGES);
}

TEST_CASE(dead_peer_is_an_error_to_whoever_waits, 0)
{
	host_is(EFA_DIRECT);
	kill_at_each_step(SECONDS(10));
}

TEST_CASE(dead_peer_is_an_error_with_failover, 0)
{
	host_fails_over(EFA_DIRECT);
	kill_at_each_step(SECONDS(10));
}

TEST_CASE(dead_peer_is_an_error_in_the_tagged_protocol, 0)
{
	personality_set(EFA_TAGGED);
	personality.rails[0] = personality.rails[1] = 1;
	run_discover();
	kill_at_each_step(SECONDS(10));
}

/* Nothing answers a knock here, so a route that has never carried gets its 20 s. */
TEST_CASE(dead_peer_is_an_error_where_posts_are_only_refused, 0)
{
	host_is(VERBS);
	kill_at_each_step(SECONDS(25));
}

/* Nor does the keeper run, so only the NIC answers for the other side. */
static void wait_for_stopped_peer(void)
{
	for (int side = 0; side < SIDES; side++) {
		connect_pair();
		pair.flow.may_fail = false;
		while (machine.now < SECONDS(3600)) {
			side_step(side_named(side));
			network_run(4);
			machine.now += MILLISECONDS(50);
		}
		expect_success();
		log_check_no_warnings();
		pair_end();
	}
	CHECK(log_has_info("may only be slow, stopped"));
}

TEST_CASE(peer_that_is_stopped_for_an_hour_is_not_dead, 0)
{
	host_is(EFA_DIRECT);
	wait_for_stopped_peer();
}

TEST_CASE(stopped_peer_is_not_dead_with_failover, 0)
{
	host_fails_over(EFA_DIRECT);
	wait_for_stopped_peer();
}

/* The sender keeps asking after its write. Other peers need the packets of the other rails. */
TEST_CASE(questions_to_a_stopped_peer_pile_up_on_one_rail_only, 0)
{
	personality_set(EFA_DIRECT);
	personality.queue_depth = 256;
	personality.rails[0] = personality.rails[1] = 4;
	personality.fails_over = true;
	run_discover();
	connect_pair();
	pair.flow.may_fail = false;
	while (!pair.latest[WIRE_ADVERT].length)
		side_step(side_named(RECEIVER));
	network_run_all();
	weather.not_ready_odds = 1;
	while (machine.now < SECONDS(600)) {
		side_step(side_named(SENDER));
		network_run(8);
		machine.now += MILLISECONDS(5);
		CHECK_INT(audit_paths_full_of_packets(), <=, 1);
	}
	CHECK_INT(audit_paths_full_of_packets(), ==, 1);
	weather.not_ready_odds = 0;
	expect_success();
	log_check_no_warnings();
	pair_end();
}

static unsigned int probes;

/* A HELLO arrives as a message for nobody, so its sender waits on. */
static void count_probes(struct flight *flight)
{
	struct wire_header *header = (struct wire_header *)flight->pieces[0].bytes;

	probes += header->type == WIRE_PROBE;
	if (header->type == WIRE_HELLO)
		*header = (struct wire_header){ .type = WIRE_PROBE };
}

static unsigned int probes_in_a_second(void)
{
	probes = 0;
	for (int i = 0; i < 200; i++) {
		machine.now += MILLISECONDS(5);
		machine_run_keeper();
		network_run_all();
		network_run_all();
	}
	return probes;
}

/* Leaves that many connections waiting, for that many peers. They share an endpoint. */
static void dial_crowd(int connections, int peers)
{
	struct end *end = &pair.flow.sender.end;

	pair_begin(1, NEWEST_VERSION, 1);
	weather.tap = count_probes;
	for (int i = 0; i < connections; i++) {
		struct wire_handle handle;
		void *comm = NULL;

		memcpy(&handle, pair.flow.handle, sizeof(handle));
		handle.lane += (uint64_t)(i % peers);
		handle.checksum = hash_bytes(&handle, offsetof(struct wire_handle, checksum));
		CHECK_OK(net_connect(&end->net, 0, &handle, &comm));
		network_run(4);
		if (i % 16 == 0) {
			machine_run_keeper();
			machine_run_keeper();
		}
	}
}

static void probe_crowd(unsigned int rails, unsigned int probes_of_one_peer)
{
	connect_pair();
	weather.tap = count_probes;
	for (int second = 0; second < 3; second++)
		CHECK_INT(probes_in_a_second(), ==, 0);
	pair_end();

	dial_crowd(100, 1);
	for (int second = 0; second < 3; second++)
		CHECK_INT(probes_in_a_second(), <=, probes_of_one_peer);
	CHECK(probes);
	pair_end();

	dial_crowd(CROWD, CROWD);
	CHECK_INT(audit_unprobed_peers(), ==, CROWD);
	for (int second = 0; second < 9; second++)
		CHECK_INT(probes_in_a_second(), <=, rails * PROBES_PER_SECOND);
	CHECK_INT(audit_unprobed_peers(), ==, 0);
	pair_end();
}

TEST_CASE(probes_are_per_peer_and_bounded_and_reach_all, 0)
{
	personality_set(EFA_DIRECT);
	personality.queue_depth = 256;
	run_discover();
	probe_crowd(1, 1);
}

TEST_CASE(probes_are_bounded_with_failover, 0)
{
	personality_set(EFA_DIRECT);
	personality.queue_depth = 256;
	personality.fails_over = true;
	run_discover();
	probe_crowd(2, 4);
}
