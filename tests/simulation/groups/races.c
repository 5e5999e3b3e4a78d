/* Orders of events that few seeds reach. The model judges each step. */
#include "simulation/directed.h"
#include "simulation/groups/scene.h"
#include "simulation/objects.h"
#include "simulation/outages.h"

enum { WORD = 1, STRIPED = 4096 };

static bool is_holding;
static int seen;

TEST_CASE(immediate_that_comes_again_many_credits_later_counts_once, 0)
{
	personality_set(EFA_DIRECT);
	personality.max_completions = 64;
	run_discover();

	struct part *parts = scene_open(IN_HOST);

	/* The first defines the signal, and the second has it in its immediate. */
	for (int i = 0; i < 2; i++)
		scene_put(&parts[0], &parts[1], 8, WORD);

	struct flight signal = scene.latest_write;

	CHECK(signal.immediate % (1 << ACTION_BITS) >= ACTION_FIRST_SIGNAL);
	for (int i = 0; i < 100; i++) {
		scene_settle();
		CHECK(network_forge_immediate(signal.to, signal.immediate, signal.length));
		scene_put(&parts[0], &parts[1], 8, WORD + 1);
	}
	scene_settle();
	group_end();
}

TEST_CASE(rank_that_closes_first_sends_the_signal_that_is_still_queued, 0)
{
	host_is(EFA_DIRECT);

	struct part *parts = scene_open(IN_HOST);

	weather.jammed_nics = ~0u;
	scene_put(&parts[0], &parts[1], 0, WORD);
	member_close(&group.members[0]);
	scene_wait(MILLISECONDS(10));
	weather.jammed_nics = 0;
	scene_settle();
	group_end();
}

static void hold_window_for_rank_1(struct flight *flight)
{
	if (flight_type(flight) == WIRE_WINDOW && mock_nic_of(flight->to) >= personality.rails[0] &&
	    flight->from->object.nic < personality.rails[0])
		flight->is_held_up = &is_holding;
}

TEST_CASE(close_does_not_overtake_the_last_window, 0)
{
	host_is(EFA_DIRECT);
	scene_begin(1, 2);
	scene_connect();
	scene.tap = hold_window_for_rank_1;
	is_holding = true;

	struct window *window = window_plan();

	member_register_next(&group.members[0]);
	member_register_next(&group.members[1]);
	while (member_is_blocked(&group.members[0]))
		scene_step();
	member_close(&group.members[0]);
	scene_wait(MILLISECONDS(100));
	CHECK_INT(window->parts[1].state, ==, PART_REGISTERING);
	is_holding = false;
	scene_settle();
	CHECK_INT(window->parts[1].state, ==, PART_OPEN);
	group_end();
}

static void hold_records(struct flight *flight)
{
	if (flight_record(flight))
		flight->is_held_up = &is_holding;
}

TEST_CASE(signal_that_outlasts_the_deregistration_of_its_word_is_dropped, 0)
{
	host_is(EFA_DIRECT);

	struct part *gone = scene_open(IN_HOST), *kept = scene_add_window(IN_HOST);

	/* This defines a signal, which later waits in an immediate behind the held record. */
	operation_start_blindly(&gone[0], &gone[1], true);
	scene_settle();
	scene.tap = hold_records;
	is_holding = group.may_fail = true;
	scene_put(&gone[0], &gone[1], 0, WORD);
	operation_start_blindly(&gone[0], &gone[1], true);
	member_deregister(&gone[1]);
	while (member_is_blocked(&group.members[1]))
		scene_step();
	is_holding = group.may_fail = false;
	scene_put(&kept[0], &kept[1], 8, WORD);
	scene_settle();
	group_end();
}

static void hold_writes(struct flight *flight)
{
	if (flight->kind == FLIGHT_WRITE)
		flight->is_held_up = &is_holding;
}

/* The next window has the same addresses, and this NIC would give it the same keys. */
TEST_CASE(put_that_outlasts_a_deregistration_misses_the_next_window, 0)
{
	host_is(EFA_DIRECT);

	struct part *gone = scene_open(IN_HOST), *kept = scene_add_window(IN_HOST);

	scene.tap = hold_writes;
	is_holding = group.may_fail = true;
	scene_put(&kept[0], &gone[1], 512, NO_WORD);
	member_deregister(&gone[1]);
	group_finish_calls();

	struct window *next = window_plan();

	next->parts[1].start = gone[1].start;
	for (int rank = 0; rank < group.size; rank++)
		member_register_next(&group.members[rank]);
	group_finish_calls();
	CHECK_INT(next->parts[1].state, ==, PART_OPEN);
	is_holding = false;
	scene_expect_failure(&group.members[0], "has deregistered");
	group_end();
}

TEST_CASE(signal_that_tcp_refuses_is_dropped_once_its_target_has_left, 0)
{
	host_is(TCP_WRITE);

	struct part *parts = scene_open(IN_HOST);

	weather.jammed_nics = (1u << personality.rails[0]) - 1;
	operation_start_blindly(&parts[0], &parts[1], false);
	member_close(&group.members[1]);
	while (member_is_blocked(&group.members[1]))
		scene_step();
	weather.jammed_nics = 0;
	member_deregister(&parts[0]);
	scene_settle();
	group_end();
}

static void lose_immediate_of_store(struct flight *flight)
{
	if (flight->kind != FLIGHT_WRITE || flight->length != sizeof(uint64_t))
		return;
	flight->has_immediate = seen++;
}

TEST_CASE(store_whose_immediate_is_lost_does_not_undo_a_reset, WITH_GPU)
{
	host_fails_over(EFA_DIRECT);

	struct part *parts = scene_open(IN_GPU);

	scene.tap = lose_immediate_of_store;
	scene_put(&parts[0], &parts[1], 0, WORD);
	scene_settle();
	while (parts[1].is_in_doubt[WORD])
		scene_step();
	signal_try_reset(&parts[1], WORD);
	/* This one can show only once the first store is known to have ended. */
	scene_put(&parts[0], &parts[1], 0, WORD + 1);
	scene_settle();
	CHECK_INT(seen, ==, 2);
	group_end();
}

TEST_CASE(flush_covers_a_get_after_the_window_of_a_later_one_has_gone, WITH_GPU)
{
	host_is(EFA_DIRECT);

	struct part *kept = scene_open(IN_GPU), *gone = scene_add_window(IN_GPU);

	scene_get(&kept[0], &kept[1], STRIPED);
	scene_get(&gone[0], &gone[1], STRIPED);
	scene_settle();
	member_deregister(&gone[0]);
	scene_settle();
	scene_flush(&group.members[0]);
	scene_settle();
	CHECK_INT(tally.flushes, ==, 1);
	group_end();
}

/* NIC 1 fails its first read, and then the keepalives that would bring its own path back. */
static void cut_nic_off_from_itself(struct flight *flight)
{
	if (flight->from->object.nic != 1 || mock_nic_of(flight->to) != 1 ||
	    (flight->kind == FLIGHT_READ && seen++))
		return;
	flight->error = FI_ECONNABORTED;
	flight->status = NIC_TIMEOUT;
}

TEST_CASE(flush_reads_through_a_nic_that_peers_use_while_its_own_path_is_down, WITH_GPU)
{
	host_fails_over(EFA_DIRECT);

	struct part *parts = scene_open(IN_GPU);

	scene.tap = cut_nic_off_from_itself;
	for (int word = WORD; word < WORD + personality.rails[0]; word++)
		scene_put(&parts[1], &parts[0], 0, word);
	scene_settle();
	CHECK(log_take_warnings("is down"));
	scene_get(&parts[0], &parts[1], STRIPED);
	scene_settle();
	CHECK(parts[0].got.at[1]);
	scene_flush(&group.members[0]);
	scene_settle();
	group_end();
}

TEST_CASE(flush_does_not_wait_for_room_on_a_nic_that_has_hung, WITH_GPU)
{
	host_fails_over(EFA_DIRECT);

	struct part *parts = scene_open(IN_GPU);
	size_t flushes = 2 * personality.queue_depth;

	scene_get(&parts[0], &parts[1], STRIPED);
	scene_settle();
	CHECK(outage_begin((struct outage){ OUTAGE_HANG, 1, ANY_NIC, SECONDS(1000) }));
	for (size_t i = 0; i < flushes; i++)
		scene_flush(&group.members[0]);
	scene_settle();
	CHECK_INT(tally.flushes, ==, flushes);
	group_end();
}
