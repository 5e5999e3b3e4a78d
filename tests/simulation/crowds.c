/* Aborts on a lane that others share, and more requests, peers and lanes than a seed has. */
#include <string.h>

#include "simulation/directed.h"

enum { PER_CONNECTION = 256, PER_LANE = 49152, WITH_FLUSHES = 65536, LANES = 12 };

static struct rank bystander;
static struct flow other;
static bool writes_are_held_up;

static void hold_writes_up(struct flight *flight)
{
	if (flight->kind == FLIGHT_WRITE)
		flight->is_held_up = &writes_are_held_up;
}

static void step_other(void)
{
	side_step(&other.sender);
	side_step(&other.receiver);
	run_tick();
}

/* Another communicator connects from the pair's sending lane to its receiving one. */
static void connect_bystander(int message_count)
{
	memset(&other, 0, sizeof(other));
	rank_open(&bystander, NEWEST_VERSION);
	other.sender.rank = other.receiver.rank = &bystander;
	other.receiver.device = 1;
	flow_open(&other, message_count);
	other.receiver.memory = MEMORY_HOST;
	other.receiver.depth = 1;
	for (int i = 0; i < message_count; i++)
		other.messages[i] = (struct message){ .size = 256, .capacity = 256, .group = 1 };
	while (!other.sender.end.comm || other.receiver.state == SIDE_CONNECTING) {
		other.sender.pause = other.sender.end.comm ? 1 : 0;
		other.receiver.pause = other.receiver.end.comm ? 1 : 0;
		step_other();
	}
}

/* A write of the pair's is on the wire. Returns its immediate. */
static uint64_t share_lanes_under_a_write(enum keys keys, int message_count)
{
	personality.keys = keys;
	connect_pair();
	job_post(&pair.flow.receiver);
	network_run(100);

	uint32_t cookie = pair.latest[WIRE_ADVERT].advert.buffer.cookie;

	weather.tap = hold_writes_up;
	writes_are_held_up = true;
	job_post(&pair.flow.sender);
	weather.tap = NULL;
	connect_bystander(message_count);
	return immediate_pack((struct immediate){ .cookie = cookie, .stripes = 1 });
}

static void share_lanes_of(enum family family)
{
	personality_set(family);
	personality.max_lanes = 1;
	run_discover();
}

static void end_with_bystander(void)
{
	while (other.sender.state != SIDE_CLOSED || other.receiver.state != SIDE_CLOSED)
		step_other();
	rank_close(&bystander);
	pair_end();
}

static void register_and_release(const struct end *end, struct area *area, int times)
{
	void *mhandles[8];

	CHECK_INT(times, <=, LENGTH(mhandles));
	for (int i = 0; i < times; i++)
		CHECK_OK(net_reg_mr(end, area->start, area->size - i, MEMORY_HOST, &mhandles[i]));
	pass_time(10);
	while (times--)
		CHECK_OK(net_dereg_mr(end, mhandles[times]));
}

TEST_CASE(late_write_misses_memory_that_another_communicator_registers_again, 0)
{
	share_lanes_of(EFA_DIRECT);
	for (int round = 0; round < 16; round++) {
		share_lanes_under_a_write(round ? KEYS_ANY_FREED : KEYS_LAST_FREED, 4);

		struct area *area = pair.flow.receiver.jobs[0].holdings[0]->area;

		machine.dice += round;
		register_and_release(&other.receiver.end, area, 8);
		side_close(&pair.flow.receiver, true);
		writes_are_held_up = false;
		register_and_release(&other.receiver.end, area, 8);
		end_with_bystander();
		CHECK_INT(other.receiver.finished, ==, 4);
	}
}

TEST_CASE(stale_key_that_could_not_be_plugged_is_still_not_reused, 0)
{
	share_lanes_of(EFA_DIRECT);
	share_lanes_under_a_write(KEYS_LAST_FREED, 4);

	struct area *area = pair.flow.receiver.jobs[0].holdings[0]->area;

	weather.errors[CALL_REGISTER] = -FI_ENOMEM;
	side_close(&pair.flow.receiver, true);
	weather.errors[CALL_REGISTER] = 0;
	writes_are_held_up = false;
	register_and_release(&other.receiver.end, area, 1);
	end_with_bystander();
}

TEST_CASE(late_immediate_names_no_later_buffer_however_often_generations_wrap, 0)
{
	share_lanes_of(EFA_DIRECT);

	uint64_t immediate = share_lanes_under_a_write(KEYS_LAST_FREED, 600);

	side_close(&pair.flow.receiver, true);
	while (other.receiver.state == SIDE_OPEN) {
		network_forge_immediate(pair.endpoints[RECEIVER], immediate, 1);
		step_other();
	}
	CHECK_INT(other.receiver.finished, ==, 600);
	end_with_bystander();
}

TEST_CASE(abort_in_memory_that_a_lane_mate_has_registered_too_leaves_it_running, 0)
{
	void *mhandle;

	share_lanes_of(EFA_DIRECT);
	share_lanes_under_a_write(KEYS_LAST_FREED, 4);

	struct area *area = pair.flow.receiver.jobs[0].holdings[0]->area;

	CHECK_OK(net_reg_mr(&other.receiver.end, area->start, area->size, MEMORY_HOST, &mhandle));
	side_close(&pair.flow.receiver, true);
	writes_are_held_up = false;
	pass_time(10);
	end_with_bystander();
	CHECK_INT(other.receiver.finished, ==, 4);
}

static bool registers_anew(const struct end *end, struct area *area, void **mhandle)
{
	weather.errors[CALL_REGISTER] = -FI_ENOMEM;

	bool is_new = net_reg_mr(end, area->start, area->size, MEMORY_HOST, mhandle);

	weather.errors[CALL_REGISTER] = 0;
	log_take_warnings("cannot register");
	if (is_new)
		CHECK_OK(net_reg_mr(end, area->start, area->size, MEMORY_HOST, mhandle));
	return is_new;
}

/* The simulation has no userfaultfd, like a container with Docker's defaults. */
TEST_CASE(unwatched_host_memory_is_shared_while_cuda_gives_it_one_buffer_id, 0)
{
	static const uint64_t ids[] = { 0, 0, 7, 7, 8, 0 };
	void *mhandles[LENGTH(ids)];

	host_is(EFA_DIRECT);
	connect_pair();
	job_post(&pair.flow.receiver);

	const struct end *end = &pair.flow.receiver.end;
	struct area *area = pair.flow.receiver.jobs[0].holdings[0]->area;

	for (int i = 0; i < LENGTH(ids); i++) {
		machine.pinned_buffer_id = ids[i];
		CHECK_INT(registers_anew(end, area, &mhandles[i]), ==, i != 3);
	}
	for (int i = 0; i < LENGTH(ids); i++)
		CHECK_OK(net_dereg_mr(end, mhandles[i]));
	expect_success();
	pair_end();
}

/* There a write goes on into a region that is closed, so only closing the endpoints stops it. */
TEST_CASE(abort_on_fabric_efa_harms_a_lane_mate_only_if_the_nic_had_no_endpoints, 0)
{
	share_lanes_of(EFA_WRITE);
	for (personality.endpoints = 0; personality.endpoints <= 2; personality.endpoints += 2) {
		share_lanes_under_a_write(KEYS_LAST_FREED, 4);
		side_close(&pair.flow.receiver, true);
		writes_are_held_up = false;
		other.may_fail = personality.endpoints;
		if (other.may_fail)
			expect_failure(&other.receiver, RESULT_SYSTEM, "too few endpoints");
		end_with_bystander();
		CHECK_INT(other.receiver.finished, ==, other.may_fail ? 0 : 4);
	}
}

/* The idle receives are on another connection of the same lane, and hold all its credit. */
static void outlast_idle_receives(bool fails_over)
{
	enum { CREDIT = 40 }; /* what the control messages and writes leave of that queue */

	personality_set(EFA_DIRECT);
	personality.max_lanes = 1;
	personality.max_completions = 64;
	personality.fails_over = fails_over;
	run_discover();
	pair_begin(1, NEWEST_VERSION, 40);
	pair_step_past(SIDE_CONNECTING);
	connect_bystander(CREDIT);
	other.receiver.depth = CREDIT;
	for (int i = 0; i < CREDIT; i++)
		job_post(&other.receiver);
	pass_time(500);
	CHECK_INT(audit_lanes().credit_lent, >=, CREDIT);
	pair.flow.may_fail = false;
	pair_step_past(SIDE_FAILED);
	CHECK_INT(pair.flow.receiver.finished, ==, 40);
	end_with_bystander();
	CHECK_INT(other.receiver.finished, ==, CREDIT);
}

TEST_CASE(receives_that_are_not_served_starve_no_other_connection, 0)
{
	outlast_idle_receives(false);
}

TEST_CASE(receives_that_are_not_served_starve_none_with_failover, 0)
{
	outlast_idle_receives(true);
}

static bool is_done(const struct end *end, void *request, int *size)
{
	bool done;

	run_tick();
	CHECK_OK(net_test(&end->net, request, &done, 1, size));
	return done;
}

static void *start_empty(const struct end *end, int tag)
{
	const struct slice slice = { .tag = tag };
	void *request;

	CHECK_OK(end->sends ? net_isend(end, &slice, &request)
			    : net_irecv(end, 1, &slice, &request));
	return request;
}

TEST_CASE(early_eager_message_waits_for_a_receive_with_its_tag, 0)
{
	const struct end *sender = &pair.flow.sender.end, *receiver = &pair.flow.receiver.end;
	int size;

	host_is(EFA_DIRECT);
	connect_pair();
	for (void *send = start_empty(sender, 7); !is_done(sender, send, &size);)
		;
	pass_time(300);

	void *wrong = start_empty(receiver, 8), *right = start_empty(receiver, 7);

	CHECK(is_done(receiver, right, &size) && !is_done(receiver, wrong, &size));
	pair_end();
}

TEST_CASE(connection_at_its_limit_of_requests_says_try_again, 0)
{
	host_is(EFA_TAGGED);
	connect_pair();
	for (int i = 0; i < PER_CONNECTION; i++)
		CHECK(start_empty(&pair.flow.sender.end, 0) &&
		      start_empty(&pair.flow.receiver.end, 0));
	CHECK(!start_empty(&pair.flow.sender.end, 0) && !start_empty(&pair.flow.receiver.end, 0));
	pair_end();
}

/* Flushes have no limit for each connection, so one can use up the lane's requests. */
TEST_CASE(lane_at_its_limit_of_requests_says_try_again_and_then_refuses_a_flush, 0)
{
	static char byte;
	struct slice slice = { .data = &byte, .size = 1 };
	const struct end *receiver = &pair.flow.receiver.end;
	void *request;

	share_lanes_of(EFA_DIRECT);
	connect_pair();
	connect_bystander(1);
	weather.is_frozen = true;
	CHECK_OK(net_reg_mr(receiver, &byte, 1, MEMORY_HOST, &slice.mhandle));
	for (int i = 0; i < WITH_FLUSHES; i++) {
		if (i == PER_LANE)
			CHECK(!start_empty(&other.receiver.end, 0));
		CHECK_OK(net_iflush(receiver, 1, &slice, &request));
	}
	CHECK_INT(net_iflush(receiver, 1, &slice, &request), ==, RESULT_SYSTEM);
	CHECK_INT(log_take_warnings("limit of 65536"), ==, 1);
	weather.is_frozen = false;
	side_close(&pair.flow.receiver, true);
	end_with_bystander();
	CHECK_INT(other.receiver.finished, ==, 1);
}

/* The progress thread polls only a few idle lanes in a pass. */
TEST_CASE(every_idle_lane_gets_its_turn_with_the_progress_thread, 0)
{
	unsigned char handles[LANES][HANDLE_BYTES];
	struct rank ranks[LANES];
	void *listener, *comm;

	host_is(EFA_DIRECT);
	pair_begin(1, NEWEST_VERSION, 1);
	for (int i = 0; i < LANES; i++) {
		rank_open(&ranks[i], NEWEST_VERSION);
		CHECK_OK(net_listen(&ranks[i].net, 1, handles[i], &listener));
		CHECK_OK(net_close_listen(&ranks[i].net, listener));
	}
	pass_time(300);
	for (int i = 0; i < LANES; i++)
		while (!net_connect(&pair.ranks[SENDER].net, 0, handles[i], &comm))
			run_tick();
	CHECK_INT(log_take_warnings("no longer listens"), ==, LANES);
	for (int i = 0; i < LANES; i++)
		rank_close(&ranks[i]);
	pair_end();
}

/* Each of its connect attempts has a HELLO pending, so more wait than one poll retries. */
TEST_CASE(many_stalled_handshakes_all_end, 0)
{
	enum { ATTEMPTS = 48 };
	unsigned char handles[ATTEMPTS][HANDLE_BYTES];
	const struct net *net = &pair.ranks[SENDER].net;
	void *comm;

	personality_set(EFA_DIRECT);
	personality.queue_depth = 40;
	run_discover();
	pair_begin(1, NEWEST_VERSION, 1);
	weather.errors[CALL_SEND] = -FI_EAGAIN;
	for (int i = 0; i < ATTEMPTS; i++) {
		memcpy(handles[i], pair.flow.handle, HANDLE_BYTES);
		CHECK_OK(net_connect(net, 0, handles[i], &comm));
	}
	CHECK_OK(net_connect(net, 0, handles[0], &comm));
	weather.errors[CALL_SEND] = 0;
	side_close(&pair.flow.receiver, true);
	for (int i = 0; i < ATTEMPTS; i++)
		while (!net_connect(net, 0, handles[i], &comm))
			run_tick();
	CHECK_INT(log_take_warnings("no longer listens"), ==, ATTEMPTS);
	pair_end();
}

TEST_CASE(receiver_that_does_not_poll_is_not_overrun_by_immediates, 0)
{
	struct side *sender = &pair.flow.sender, *receiver = &pair.flow.receiver;

	personality_set(EFA_DIRECT);
	personality.rails[0] = 4;
	personality.rails[1] = 1;
	personality.max_completions = 64;
	run_discover();
	pair_begin(1, NEWEST_VERSION, MAX_DEPTH);
	pair_step_past(SIDE_CONNECTING);
	sender->depth = receiver->depth = MAX_DEPTH;
	for (int i = 0; i < MAX_DEPTH; i++)
		pair.flow.messages[i] =
			(struct message){ .size = 512, .capacity = 512, .group = 1 };
	for (int i = 0; i < MAX_DEPTH; i++)
		job_post(receiver);
	pass_time(500);
	for (int i = 0; i < 500; i++) {
		side_step(sender);
		network_run(16);
	}
	CHECK(sender->finished > 0 && sender->finished < MAX_DEPTH);
	expect_success();
	pair_end();
}
