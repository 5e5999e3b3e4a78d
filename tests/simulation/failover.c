/* Rail failover, one circumstance at a time. The seeds mix them. */
#include "simulation/directed.h"
#include "simulation/outages.h"

enum { MESSAGES = 3 };

static struct {
	struct outage outage;
	int posts_left;
} ambush;

static void count_down(struct flight *flight)
{
	if (ambush.posts_left-- == 0)
		CHECK(outage_begin(ambush.outage));
}

/* Returns the longest time for which neither side moved. */
static uint64_t run_to_success(void)
{
	uint64_t longest = 0, since = machine.now, events = traffic.events;

	pair.flow.may_fail = false;
	while (pair.flow.sender.state != SIDE_CLOSED || pair.flow.receiver.state != SIDE_CLOSED) {
		pair_step();
		longest = machine.now - since > longest ? machine.now - since : longest;
		since = events == traffic.events ? since : machine.now;
		events = traffic.events;
	}
	CHECK_INT(pair.flow.receiver.finished, ==, pair.flow.message_count);
	return longest;
}

/* Returns false if the run has fewer posts than that. */
static bool survive(struct outage outage, int post)
{
	pair_begin((uint64_t)post, NEWEST_VERSION, MESSAGES);
	ambush.outage = outage;
	ambush.posts_left = post;
	weather.tap = count_down;
	/* This NIC takes up to a second to report an error. */
	CHECK_INT(run_to_success(), <=, SECONDS(outage.kind == OUTAGE_ERRORS ? 2 : 4));
	pair_end();
	return ambush.posts_left < 0;
}

static void lose_each_nic_at_each_post(enum family family, unsigned int eager_max)
{
	personality_set(family);
	personality.fails_over = true;
	personality.eager_max = eager_max;
	run_discover();
	for (int nic = 0; nic < personality.rails[0] + personality.rails[1]; nic++)
		for (enum outage_kind kind = 0; kind < OUTAGE_KINDS; kind++) {
			int post = 0;

			while (survive((struct outage){ kind, nic, ANY_NIC, UINT64_MAX }, post))
				post++;
			CHECK_INT(post, >, 2 * MESSAGES);
		}
	CHECK(tally.fences);
	log_take_warnings("");
}

TEST_CASE(traffic_soon_resumes_whenever_a_nic_is_lost, 0)
{
	lose_each_nic_at_each_post(EFA_DIRECT, 0);
}

TEST_CASE(eager_traffic_soon_resumes_whenever_a_nic_is_lost, 0)
{
	lose_each_nic_at_each_post(EFA_DIRECT, 8192);
}

TEST_CASE(traffic_soon_resumes_where_immediates_take_receives, 0)
{
	lose_each_nic_at_each_post(EFA_DIRECT_WITH_RECEIVES, 0);
}

TEST_CASE(silence_on_all_paths_is_not_a_failure, 0)
{
	host_fails_over(EFA_DIRECT);
	connect_pair();
	job_post(&pair.flow.receiver);
	network_run(100);
	weather.is_frozen = true;
	while (machine.now < SECONDS(30))
		pair_step();
	weather.is_frozen = false;
	expect_success();
	CHECK_INT(machine.fences, ==, 0);
	CHECK_INT(log_take_warnings("neither arrive nor fail"), ==, SIDES);
	log_check_no_warnings();
	pair_end();
}

TEST_CASE(loss_of_every_path_is_named_at_both_ends, 0)
{
	host_fails_over(EFA_DIRECT);
	connect_pair();
	for (int nic = 0; nic < personality.rails[0]; nic++)
		CHECK(outage_begin((struct outage){ OUTAGE_ERRORS, nic, ANY_NIC, UINT64_MAX }));
	expect_failure(&pair.flow.sender, RESULT_REMOTE,
		       "for 40 s (WEFT_PEER_TIMEOUT); no path is left");
	traffic.events++;
	expect_failure(&pair.flow.receiver, RESULT_REMOTE, "no path is left");
	log_take_warnings("is down");
	pair_end();
}

/* As when operations that are stuck on the way to other peers fill the last rail's send queue. */
TEST_CASE(keepalive_that_cannot_leave_is_no_evidence_for_a_long_time, 0)
{
	host_fails_over(EFA_DIRECT);
	for (int clears = 0; clears <= 1; clears++) {
		connect_pair();
		job_post(&pair.flow.receiver);
		weather.jammed_nics = 1 << personality_nic(RECEIVER, 1);
		while (!audit_paths_down())
			pass_time(1);
		CHECK(outage_begin((struct outage){ OUTAGE_ERRORS, 0, ANY_NIC, UINT64_MAX }));
		while (machine.now < SECONDS(20))
			pass_time(1);
		if (clears) {
			weather.jammed_nics = 0;
			run_to_success();
		} else {
			expect_failure(&pair.flow.receiver, RESULT_REMOTE, "no path is left");
		}
		pair_end();
	}
}

/* The write is acknowledged, and never surfaces. */
static void lose_immediates(void)
{
	connect_pair();
	weather.lost_immediate_odds = 1;
	for (uint64_t lost = tally.lost_immediates; tally.lost_immediates == lost;)
		pair_step();
	weather.lost_immediate_odds = 0;
}

static void forbid_writes(struct flight *flight)
{
	CHECK(flight->kind != FLIGHT_WRITE);
}

static void expect_fence_to_fail(void)
{
	weather.tap = forbid_writes;
	while (pair.flow.receiver.state < SIDE_FAILED)
		pair_step();
	expect_failure(&pair.flow.receiver, RESULT_SYSTEM, "cannot safely be sent again");
	pair_step_past(SIDE_OPEN);
	pair_end();
}

TEST_CASE(lost_immediate_is_mended_only_behind_a_fence_that_worked, 0)
{
	host_fails_over(EFA_DIRECT);
	lose_immediates();
	expect_success();
	CHECK(machine.fences);
	pair_end();
	lose_immediates();
	machine.blocks_fences = true;
	expect_fence_to_fail();
	lose_immediates();
	machine.refuses_fences = true;
	expect_fence_to_fail();
	lose_immediates();
	weather.errors[CALL_CLOSE_QUEUE] = -FI_EBUSY;
	expect_fence_to_fail();
}

static void pass_seconds(int seconds)
{
	for (uint64_t until = machine.now + SECONDS(seconds); machine.now < until;)
		run_tick();
}

static uint32_t written_endpoint;
static bool writes_are_held;

static void note_target(struct flight *flight)
{
	if (flight->kind != FLIGHT_WRITE)
		return;
	written_endpoint = flight->to;
	flight->is_held_up = &writes_are_held;
}

/* The writes are held meanwhile, since a lane that expects none seldom reads that queue. */
static void fail_write_endpoint(int status, int error_of_reopening)
{
	connect_pair();
	weather.errors[CALL_OPEN_QUEUE] = error_of_reopening;
	written_endpoint = 0;
	writes_are_held = true;
	weather.tap = note_target;
	while (!written_endpoint)
		pair_step();
	provider_report_error(written_endpoint, FI_EINVAL, status, false);
	pass_seconds(1);
	writes_are_held = false;
}

TEST_CASE(write_endpoint_is_replaced_only_after_a_fatal_status, 0)
{
	host_fails_over(EFA_DIRECT);
	fail_write_endpoint(NIC_BAD_REMOTE_KEY, 0);
	run_to_success();
	CHECK_INT(machine.fences, ==, 0);
	pair_end();
	fail_write_endpoint(NIC_INTERNAL, 0);
	run_to_success();
	CHECK_INT(machine.fences, ==, 1);
	pair_end();
}

TEST_CASE(write_endpoint_that_does_not_reopen_is_tried_until_it_does, 0)
{
	host_fails_over(EFA_DIRECT);
	fail_write_endpoint(NIC_INTERNAL, -FI_ENOMEM);
	while (machine.fences < 3)
		pass_time(1);
	machine.refuses_fences = true;
	pass_seconds(5);
	machine.refuses_fences = false;
	weather.errors[CALL_OPEN_QUEUE] = 0;
	pass_seconds(5);
	CHECK_INT(machine.fences, ==, 4);
	run_to_success();
	pair_end();
}

TEST_CASE(message_of_more_writes_than_can_be_repeated_is_refused, 0)
{
	personality_set(EFA_DIRECT);
	personality.fails_over = true;
	personality.max_transfer = 128;
	run_discover();
	connect_pair();
	pair.flow.messages[0].size = pair.flow.messages[0].capacity = 8 * 128;
	expect_success();
	pair_end();
	connect_pair();
	pair.flow.messages[0].size = pair.flow.messages[0].capacity = 8 * 128 + 1;
	job_post(side_named(RECEIVER));
	expect_failure(side_named(SENDER), RESULT_SYSTEM, "Fix: WEFT_FAILOVER=0");
	pair_end();
}

TEST_CASE(fatal_status_costs_only_its_rail, 0)
{
	host_fails_over(EFA_DIRECT);
	for (int side = 0; side < SIDES; side++) {
		connect_pair();
		provider_report_error(pair.endpoints[side], FI_EINVAL, NIC_INTERNAL, false);
		run_to_success();
		CHECK_INT(log_take_warnings("goes on without it"), ==, 1);
		pair_end();
	}
}

TEST_CASE(broken_queue_is_named_as_it_may_hold_messages, 0)
{
	host_fails_over(EFA_DIRECT);
	connect_pair();
	provider_report_error(pair.endpoints[RECEIVER], FI_EIO, 0, false);
	weather.errors[CALL_READ_ERROR] = -FI_EIO;
	expect_failure(&pair.flow.receiver, RESULT_SYSTEM, "reading completions");
	pair_end();
}

static bool writes_are_wedged;
static int writes_to_wedge;

static void wedge_writes(struct flight *flight)
{
	if (flight->kind == FLIGHT_WRITE && writes_to_wedge-- > 0)
		flight->is_held_up = &writes_are_wedged;
}

/* One of the message's two stripes, and then both, which could be congestion for much longer. */
TEST_CASE(write_that_hangs_while_keepalives_are_answered_is_sent_again, 0)
{
	host_fails_over(EFA_DIRECT);
	for (int stripes = 1; stripes <= 2; stripes++) {
		connect_pair();
		writes_are_wedged = true;
		writes_to_wedge = stripes;
		weather.tap = wedge_writes;

		uint64_t wait = run_to_success();

		CHECK_INT(wait, >=, SECONDS(stripes == 1 ? 2 : 15));
		CHECK_INT(wait, <=, SECONDS(stripes == 1 ? 5 : 25));
		CHECK(machine.fences);
		pair_end();
	}
}

static void flush_beside(enum outage_kind kind, int dead_nics, uint64_t length)
{
	connect_pair();
	pair.flow.receiver.always_flushes = true;
	while (!pair.flow.receiver.job_count || !pair.flow.receiver.jobs[0].is_flush) {
		network_run_all();
		side_step(&pair.flow.sender);
		run_tick();
		weather.is_frozen = true;
		side_step(&pair.flow.receiver);
		weather.is_frozen = false;
	}
	for (int rail = 0; rail < dead_nics; rail++)
		CHECK(outage_begin((struct outage){ kind, personality_nic(RECEIVER, rail), ANY_NIC,
						    machine.now + length }));
}

TEST_CASE(flush_outlives_a_nic_that_dies_after_its_write, 0)
{
	host_fails_over(EFA_DIRECT);
	for (enum outage_kind kind = 0; kind < OUTAGE_KINDS; kind++) {
		uint64_t stopped = tally.stopped;

		flush_beside(kind, 1, SECONDS(1000));
		CHECK_INT(run_to_success(), <=, SECONDS(2));
		CHECK_INT(tally.stopped, >, stopped);
		pair_end();
		flush_beside(kind, personality.rails[RECEIVER], SECONDS(9));
		run_to_success();
		pair_end();
	}
}

TEST_CASE(flush_that_no_nic_answers_is_named, 0)
{
	host_fails_over(EFA_DIRECT);
	flush_beside(OUTAGE_HANG, personality.rails[RECEIVER], SECONDS(1000));
	expect_failure(&pair.flow.receiver, RESULT_SYSTEM, "none of this host's NICs answers");
	CHECK_INT(machine.now, >=, SECONDS(personality.peer_timeout));
	pair_end();
}

TEST_CASE(traffic_outlasts_an_outage_of_every_path, 0)
{
	host_fails_over(EFA_DIRECT);
	for (enum outage_kind kind = 0; kind < OUTAGE_KINDS; kind++)
		for (int steps = 0; steps < 12; steps++) {
			pair_begin((uint64_t)steps, NEWEST_VERSION, MESSAGES);
			for (int i = 0; i < steps; i++)
				pair_step();
			for (int nic = 0; nic < personality.rails[SENDER]; nic++)
				CHECK(outage_begin(
					(struct outage){ kind, nic, ANY_NIC, SECONDS(20) }));
			CHECK_INT(run_to_success(), <=, SECONDS(24));
			CHECK_INT(log_take_warnings("is down:"), ==, 0);
			pair_end();
		}
}

/* Each lane has a CLOSE for the peer, and no path that will ever carry it. */
TEST_CASE(closing_takes_a_second_when_the_peers_machine_is_gone, 0)
{
	host_fails_over(EFA_DIRECT);
	connect_pair();
	for (int nic = 0; nic < personality.rails[SENDER]; nic++)
		CHECK(outage_begin((struct outage){ OUTAGE_STALL, nic, ANY_NIC, UINT64_MAX }));

	uint64_t began = machine.now;

	side_close(side_named(RECEIVER), true);
	rank_close(&pair.ranks[RECEIVER]);
	CHECK_INT(machine.now - began, <=, MILLISECONDS(1100));
	pair_end();
}

/* Fails rail 0 until the waiting receiver has noticed. Returns how long the path then stays out. */
static uint64_t flap(void)
{
	CHECK(outage_begin((struct outage){ OUTAGE_ERRORS, 0, ANY_NIC, UINT64_MAX }));
	while (!audit_paths_down())
		pass_time(1);
	outages_end();

	uint64_t since = machine.now;

	while (audit_paths_down())
		pass_time(1);
	traffic.events++;
	return machine.now - since;
}

TEST_CASE(path_rejoins_and_a_flapping_one_stays_out_longer, 0)
{
	uint64_t absence = 0;

	host_fails_over(EFA_DIRECT);
	connect_pair();
	job_post(&pair.flow.receiver);
	CHECK_INT(flap(), <, SECONDS(1));
	for (int i = 0; i < 5; i++)
		absence = flap();
	CHECK_INT(absence, >=, SECONDS(8));
	expect_success();
	pair_end();
}

static int closes;

static void lose_a_close_on_each_path(struct flight *flight)
{
	const struct wire_header *header = (struct wire_header *)flight->pieces[0].bytes;

	if (flight->kind != FLIGHT_SEND || header->type != WIRE_CLOSE ||
	    closes++ >= personality.rails[RECEIVER])
		return;
	flight->error = FI_ECONNABORTED;
	flight->status = NIC_TIMEOUT;
}

/* A lane that lives on answers keepalives, so nothing else would tell the sender. */
TEST_CASE(close_outlasts_a_moment_in_which_every_path_is_down, 0)
{
	host_fails_over(EFA_DIRECT);
	connect_pair();
	weather.tap = lose_a_close_on_each_path;
	side_close(side_named(RECEIVER), true);
	expect_failure(side_named(SENDER), RESULT_REMOTE, "the peer closed it");
	CHECK_INT(closes, ==, personality.rails[RECEIVER] + 1);
	pair_end();
}

/* Its path is not known to be down yet, and is full of messages that neither arrive nor fail. */
TEST_CASE(close_that_finds_no_room_on_a_stalled_path_takes_another, 0)
{
	personality_set(EFA_DIRECT);
	personality.fails_over = true;
	personality.queue_depth = 2;
	run_discover();
	for (int rail = 0; rail < personality.rails[RECEIVER]; rail++) {
		connect_pair();
		CHECK(outage_begin((struct outage){ OUTAGE_STALL, personality_nic(RECEIVER, rail),
						    ANY_NIC, UINT64_MAX }));
		job_post(side_named(RECEIVER));
		pass_time(1);
		side_close(side_named(RECEIVER), true);
		rank_close(&pair.ranks[RECEIVER]);
		expect_failure(side_named(SENDER), RESULT_REMOTE, "the peer gave it up");
		pair_end();
	}
}
