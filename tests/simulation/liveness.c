/*
 * Peers that die without a word, peers that are only stopped, and the keepalives that tell which.
 */
#include <string.h>

#include "base/hash.h"
#include "simulation/directed.h"
#include "simulation/outages.h"

enum { MESSAGES = 4, CROWD = 16000, KEEPALIVES_PER_SECOND = 2560 };

/* Returns false if the victim had closed by that step. */
static bool kill_at(int victim, int step, uint64_t deadline)
{
	struct side *survivor = side_named(!victim);

	pair_begin((uint64_t)step % 4, NEWEST_VERSION, MESSAGES);
	/* Until it has a HELLO, a listener has no peer to send keepalives to. */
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

/* Nothing here proves a death. A route that has never carried gets 20 s before that counts. */
TEST_CASE(dead_peer_is_an_error_where_posts_are_only_refused, 0)
{
	personality_set(VERBS);
	personality.peer_timeout = 10;
	run_discover();
	kill_at_each_step(SECONDS(35));
}

/* Nor does the progress thread run, so only the NIC answers for the other side. */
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
		CHECK_INT(log_take_warnings("may only be slow, stopped"), ==, 1);
		log_check_no_warnings();
		pair_end();
	}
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

/* The sender keeps asking after its write. Other peers need the tx buffers of the other rails. */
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
		CHECK_INT(audit_paths_full_of_tx_buffers(), <=, 1);
	}
	CHECK_INT(audit_paths_full_of_tx_buffers(), ==, 1);
	weather.not_ready_odds = 0;
	expect_success();
	CHECK_INT(log_take_warnings("may only be slow, stopped"), ==, 1);
	log_check_no_warnings();
	pair_end();
}

static void cut_off(enum outage_kind kind, uint64_t length)
{
	for (int rail = 0; rail < personality.rails[SENDER]; rail++)
		CHECK(outage_begin((struct outage){ kind, personality_nic(SENDER, rail), ANY_NIC,
						    machine.now + length }));
}

/* Only the receiver calls, and the progress thread serves both. */
static void wait_alone(uint64_t length)
{
	uint64_t period = 0; /* A long wait is no hang here. */

	for (uint64_t end = machine.now + length; machine.now < end;) {
		side_step(side_named(RECEIVER));
		run_tick();
		traffic.events += machine.now / SECONDS(20) != period;
		period = machine.now / SECONDS(20);
	}
}

static void outlast_outages(void)
{
	for (enum outage_kind kind = 0; kind < OUTAGE_KINDS; kind++) {
		connect_pair();
		pair.flow.may_fail = false;
		wait_alone(SECONDS(2));
		/* Together these are longer than the time-out, which each one starts afresh. */
		for (int i = 0; i < 2; i++) {
			cut_off(kind, SECONDS(30));
			wait_alone(SECONDS(33));
			CHECK_INT(log_take_warnings("gets no answer from"), ==, 1);
		}
		CHECK(log_has_info("answers again"));
		expect_success();
		pair_end();
	}
}

TEST_CASE(side_that_only_waits_outlasts_an_outage, 0)
{
	host_is(EFA_DIRECT);
	outlast_outages();
}

TEST_CASE(side_that_only_waits_outlasts_an_outage_on_fabric_efa, 0)
{
	personality_set(EFA_TAGGED);
	personality.rails[0] = personality.rails[1] = 1;
	run_discover();
	outlast_outages();
}

TEST_CASE(silent_peer_is_given_up_at_the_stated_time_and_no_sooner, 0)
{
	host_is(EFA_DIRECT);
	for (int hangs = 0; hangs <= 1; hangs++) {
		connect_pair();
		wait_alone(SECONDS(2));
		weather.is_frozen = hangs;
		cut_off(OUTAGE_ERRORS, SECONDS(1000));
		wait_alone(SECONDS(39));
		CHECK_INT(pair.flow.receiver.state, ==, SIDE_OPEN);
		expect_failure(&pair.flow.receiver, RESULT_REMOTE,
			       hangs ? "for 40 s (WEFT_PEER_TIMEOUT); keepalives neither arrive"
				     : "for 40 s (WEFT_PEER_TIMEOUT); a keepalive on");
		CHECK_INT(machine.now, <=, SECONDS(hangs ? 54 : 45));
		pair_end();
	}
}

TEST_CASE(silent_peer_is_waited_for_without_end_if_the_user_says_so, 0)
{
	personality_set(EFA_DIRECT);
	personality.peer_timeout = 0;
	run_discover();
	connect_pair();
	pair.flow.may_fail = false;
	cut_off(OUTAGE_ERRORS, SECONDS(1000));
	wait_alone(SECONDS(1001));
	expect_success();
	pair_end();
}

TEST_CASE(time_in_which_this_process_was_stopped_is_not_the_peers_silence, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	pair.flow.may_fail = false;
	cut_off(OUTAGE_ERRORS, SECONDS(5));
	wait_alone(SECONDS(4));
	machine.now += SECONDS(50);
	wait_alone(SECONDS(2));
	expect_success();
	pair_end();
}

static int timed_out_type, timeouts_left;
static bool timeouts_arrive;

static void time_out_messages(struct flight *flight)
{
	const struct wire_header *header = (struct wire_header *)flight->pieces[0].bytes;

	if (flight->kind != FLIGHT_SEND || header->type != timed_out_type || !timeouts_left)
		return;
	timeouts_left--;
	flight->error = FI_ECONNABORTED;
	flight->status = NIC_TIMEOUT;
	flight->fails_after_arrival = timeouts_arrive;
}

static void time_out(int type, int count, bool arrive)
{
	timed_out_type = type;
	timeouts_left = count;
	timeouts_arrive = arrive;
	weather.tap = time_out_messages;
}

TEST_CASE(control_message_that_times_out_is_sent_again, 0)
{
	static const int types[] = { WIRE_WELCOME, WIRE_READY, WIRE_ADVERT };

	host_is(EFA_DIRECT);
	for (int i = 0; i < 2 * LENGTH(types); i++) {
		pair_begin(1, NEWEST_VERSION, 30);
		time_out(types[i / 2], 3, i % 2);
		pair.flow.may_fail = false;
		pair_step_past(SIDE_FAILED);
		CHECK_INT(pair.flow.receiver.finished, ==, 30);
		CHECK_INT(timeouts_left, <, 3);
		pair_end();
	}
}

TEST_CASE(eager_message_that_times_out_arrives_exactly_once, 0)
{
	int repeated = 0;

	host_is(EFA_DIRECT);
	for (uint64_t seed = 0; seed < 40; seed++) {
		pair_begin(seed, NEWEST_VERSION, 30);
		time_out(WIRE_EAGER, 3, seed % 2);
		pair.flow.may_fail = false;
		/* A receiver that has all may close, and leave a repetition unanswered. */
		while (pair.flow.sender.finished < 10)
			pair_step();
		weather.tap = NULL;
		pair_step_past(SIDE_FAILED);
		CHECK_INT(pair.flow.receiver.finished, ==, 30);
		repeated += timeouts_left < 3;
		pair_end();
	}
	CHECK_INT(repeated, >=, 10);
}

static void hold_up_one_keepalive(struct flight *flight)
{
	static const bool for_ever = true;

	flight->is_held_up = &for_ever;
	weather.tap = NULL;
}

TEST_CASE(keepalive_that_never_completes_is_followed_by_another, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	pair.flow.may_fail = false;
	wait_alone(SECONDS(2));
	weather.tap = hold_up_one_keepalive;
	wait_alone(SECONDS(personality.peer_timeout + 15));
	CHECK(!weather.tap);
	CHECK_INT(pair.flow.receiver.state, ==, SIDE_OPEN);
	expect_success();
	log_take_warnings("");
	pair_end();
}

/* The closer's lane lives on and answers keepalives, so only the CLOSE can tell the other end. */
TEST_CASE(close_is_repeated_through_an_outage_and_named_if_it_is_lost, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	time_out(WIRE_CLOSE, 20, false);
	side_close(side_named(SENDER), true);
	expect_failure(side_named(RECEIVER), RESULT_REMOTE, "the peer closed it");
	pair_end();

	connect_pair();
	cut_off(OUTAGE_ERRORS, SECONDS(1000));
	side_close(side_named(SENDER), true);
	while (!log_take_warnings("that a connection has closed"))
		run_tick();
	CHECK_INT(machine.now, >=, SECONDS(personality.peer_timeout));
	pair_end();
}

/* The provider would hold back all that follows, for every connection between the two lanes. */
TEST_CASE(lost_send_on_fabric_efa_fails_all_connections_to_that_peer, 0)
{
	struct flow other = { .sender.rank = &pair.ranks[SENDER],
			      .receiver = { .rank = &pair.ranks[RECEIVER], .device = 1 },
			      .may_fail = true };

	host_is(EFA_WRITE);
	connect_pair();
	flow_open(&other, 1);
	time_out(WIRE_HELLO, 1, false);
	expect_failure(&other.sender, RESULT_REMOTE, "the handshake");
	job_post(&pair.flow.sender);
	CHECK_INT(pair.flow.sender.error, ==, RESULT_REMOTE);
	side_close(&other.sender, true);
	side_close(&other.receiver, true);
	pair_end();
}

static unsigned int keepalives;

/* A HELLO arrives as a message for nobody, so its sender waits on. */
static void count_keepalives(struct flight *flight)
{
	struct wire_header *header = (struct wire_header *)flight->pieces[0].bytes;

	keepalives += header->type == WIRE_KEEPALIVE;
	if (header->type == WIRE_HELLO)
		*header = (struct wire_header){ .type = WIRE_KEEPALIVE };
}

static unsigned int keepalives_in_a_second(void)
{
	keepalives = 0;
	for (int i = 0; i < 200; i++) {
		machine.now += MILLISECONDS(5);
		machine_run_progress_thread();
		network_run_all();
		network_run_all();
	}
	return keepalives;
}

/* Leaves that many connections waiting, for that many peers. They share an endpoint. */
static void connect_crowd(int connections, int peers)
{
	struct end *end = &pair.flow.sender.end;

	pair_begin(1, NEWEST_VERSION, 1);
	weather.tap = count_keepalives;
	for (int i = 0; i < connections; i++) {
		struct wire_handle handle;
		void *comm = NULL;

		memcpy(&handle, pair.flow.handle, sizeof(handle));
		handle.lane += (uint64_t)(i % peers);
		handle.checksum = hash_bytes(&handle, offsetof(struct wire_handle, checksum));
		CHECK_OK(net_connect(&end->net, 0, &handle, &comm));
		network_run(4);
		if (i % 16 == 0) {
			machine_run_progress_thread();
			machine_run_progress_thread();
		}
	}
}

static void keepalive_crowd(unsigned int rails, unsigned int keepalives_of_one_peer)
{
	connect_pair();
	weather.tap = count_keepalives;
	for (int second = 0; second < 3; second++)
		CHECK_INT(keepalives_in_a_second(), ==, 0);
	pair_end();

	connect_crowd(100, 1);
	for (int second = 0; second < 3; second++)
		CHECK_INT(keepalives_in_a_second(), <=, keepalives_of_one_peer);
	CHECK(keepalives);
	pair_end();

	connect_crowd(CROWD, CROWD);
	CHECK_INT(audit_unprobed_peers(), ==, CROWD);
	for (int second = 0; second < 9; second++)
		CHECK_INT(keepalives_in_a_second(), <=, rails * KEEPALIVES_PER_SECOND);
	CHECK_INT(audit_unprobed_peers(), ==, 0);
	pair_end();
}

TEST_CASE(keepalives_are_per_peer_and_bounded_and_reach_all, 0)
{
	personality_set(EFA_DIRECT);
	personality.queue_depth = 256;
	run_discover();
	keepalive_crowd(1, 1);
}

TEST_CASE(keepalives_are_bounded_with_failover, 0)
{
	personality_set(EFA_DIRECT);
	personality.queue_depth = 256;
	personality.fails_over = true;
	run_discover();
	keepalive_crowd(2, 4);
}
