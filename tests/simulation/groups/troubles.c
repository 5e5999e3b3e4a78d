/* Groups whose ranks leave with work undone, and whose NICs fail in rare ways. */
#include <stdlib.h>

#include "simulation/directed.h"
#include "simulation/groups/scene.h"
#include "simulation/objects.h"
#include "simulation/outages.h"

enum { ORIGIN, TARGET };
enum { WORD = 1, SMALL_QUEUE = 64, BEYOND_CREDIT = 40, BURST = 150 };

static bool is_holding;
static int cut_writes;

static void hold_writes(struct flight *flight)
{
	if (flight->kind == FLIGHT_WRITE)
		flight->is_held_up = &is_holding;
}

static void leave(int rank)
{
	member_close(&group.members[rank]);
	group_finish_calls();
}

/* Leaves the origin with signals that wait for credit. */
static struct part *use_up_credit(void)
{
	struct part *parts = scene_open(IN_HOST);

	scene.tap = hold_writes;
	is_holding = true;
	for (int i = 0; i < BEYOND_CREDIT; i++)
		operation_start_blindly(&parts[ORIGIN], &parts[TARGET], false);
	return parts;
}

TEST_CASE(rank_that_leaves_drops_the_signals_that_wait_for_it_but_fails_a_put, 0)
{
	personality_set(EFA_DIRECT);
	personality.max_completions = SMALL_QUEUE;
	run_discover();
	use_up_credit();
	leave(TARGET);
	scene_wait(MILLISECONDS(1));
	is_holding = false;
	scene_settle();
	group_end();

	struct part *parts = use_up_credit();

	scene_put(&parts[ORIGIN], &parts[TARGET], 8, NO_WORD);
	leave(TARGET);
	scene_expect_failure(&group.members[ORIGIN], "rank 1 of a group of 2");
	group_end();
}

TEST_CASE(answer_to_a_get_that_has_not_left_is_refused, 0)
{
	personality_set(EFA_DIRECT);
	personality.max_completions = SMALL_QUEUE;
	personality.fails_over = true;
	run_discover();

	struct part *parts = use_up_credit();

	scene_get(&parts[ORIGIN], &parts[TARGET], 8);
	scene_forge_first_immediate(ORIGIN, TARGET, ACTION_ANSWER);
	scene_expect_failure(&group.members[ORIGIN], "an answer to no get");
	group_end();
}

TEST_CASE(signal_that_the_provider_keeps_is_dropped_once_its_target_has_left, 0)
{
	host_is(EFA_WRITE);

	struct part *parts = scene_open(IN_HOST);

	scene.tap = hold_writes;
	is_holding = true;
	operation_start_blindly(&parts[ORIGIN], &parts[TARGET], false);
	leave(TARGET);
	provider_report_error(audit_first_endpoint(group.members[ORIGIN].handle), FI_ENOTCONN,
			      NIC_PEER_GONE, true);
	scene_settle();
	/* The provider may end it after all. */
	is_holding = false;
	scene_wait(MILLISECONDS(1));
	group_end();
}

TEST_CASE(without_keepalives_a_signal_to_a_dead_rank_is_an_error, 0)
{
	CHECK_OK(setenv("WEFT_PROBE_INTERVAL", "0", 1));
	host_is(EFA_DIRECT);

	struct part *parts = scene_open(IN_HOST);

	provider_kill(group.members[TARGET].device);
	scene_put(&parts[ORIGIN], &parts[TARGET], 0, WORD);
	scene_expect_failure(&group.members[ORIGIN], "a signal");
	group_end();
}

TEST_CASE(put_that_cannot_be_posted_fails_its_group, 0)
{
	host_is(EFA_DIRECT);

	struct part *parts = scene_open(IN_HOST);

	group.may_fail = true;
	weather.errors[CALL_SEND] = -FI_EINVAL;
	scene_put(&parts[ORIGIN], &parts[TARGET], 8, NO_WORD);
	weather.errors[CALL_SEND] = 0;
	scene_expect_failure(&group.members[ORIGIN], "a put");
	group_end();
}

static void reject_reads(struct flight *flight)
{
	if (flight->kind != FLIGHT_READ)
		return;
	flight->error = FI_EINVAL;
	flight->status = NIC_BAD_REMOTE_KEY;
}

TEST_CASE(read_of_a_word_that_no_other_nic_could_mend_fails_the_group, WITH_GPU)
{
	host_fails_over(EFA_DIRECT);

	struct part *parts = scene_open(IN_GPU);

	scene.tap = reject_reads;
	scene_put(&parts[ORIGIN], &parts[TARGET], 0, WORD);
	scene_expect_failure(&group.members[TARGET], "the read of a signal");
	scene_expect_failure(&group.members[ORIGIN], "rank 1 of a group of 2");
	group_end();
}

TEST_CASE(signals_wait_while_no_nic_reaches_itself, WITH_GPU)
{
	host_fails_over(EFA_DIRECT);

	struct part *parts = scene_open(IN_GPU);
	uint64_t end = machine.now + SECONDS(5);

	for (int path = 0; path < personality.rails[1]; path++) {
		int nic = personality_nic(1, path);

		CHECK(outage_begin((struct outage){ OUTAGE_ERRORS, nic, nic, end }));
	}
	scene_put(&parts[ORIGIN], &parts[TARGET], 0, WORD);
	scene_wait(SECONDS(4));
	scene_put(&parts[TARGET], &parts[TARGET], 0, WORD + 1);
	scene_settle();
	CHECK(machine.now >= end);
	group_end();
}

/* The origin has NICs 0 and 1, which are paired with the target's 2 and 3. */
static struct part *open_with_dead_nics(unsigned int nics)
{
	host_fails_over(EFA_DIRECT);
	scene_begin(1, 2);
	scene_connect();
	weather.dead_nics = nics;
	return scene_add_window(IN_GPU);
}

TEST_CASE(window_is_reached_through_the_nics_that_could_register_it, WITH_GPU)
{
	struct part *parts = open_with_dead_nics(1 << 0);

	scene_put(&parts[ORIGIN], &parts[TARGET], MAX_TRANSFER, WORD);
	scene_put(&parts[TARGET], &parts[ORIGIN], MAX_TRANSFER, WORD);
	scene_get(&parts[ORIGIN], &parts[TARGET], MAX_TRANSFER);
	scene_settle();
	scene_flush(&group.members[ORIGIN]);
	scene_settle();
	CHECK(!parts[ORIGIN].got.at[0] && parts[ORIGIN].got.at[1]);
	group_end();
}

TEST_CASE(put_fails_if_no_path_has_the_window_at_both_ends, WITH_GPU)
{
	struct part *parts = open_with_dead_nics(1 << 0 | 1 << 3);

	group.may_fail = true;
	scene_put(&parts[ORIGIN], &parts[TARGET], 8, WORD);
	scene_expect_failure(&group.members[ORIGIN], "no path is left");
	group_end();
}

static void count_cut_writes(struct flight *flight)
{
	cut_writes += flight->kind == FLIGHT_WRITE && !flight_record(flight) &&
		      flight->length < group.largest;
}

/* Returns how many writes were only a part of their put. */
static int send_deep_bursts(int rails, size_t size)
{
	personality_set(EFA_DIRECT);
	personality.rails[0] = personality.rails[1] = rails;
	personality.queue_depth = 1024;
	personality.stripe_min = 131072;
	run_discover();
	scene_begin(1, 2);
	group.largest = size;
	scene_connect();

	struct part *parts = scene_add_window(IN_HOST);
	const uint64_t *word = (const uint64_t *)parts[TARGET].start + SCRATCH, first = *word;

	scene.tap = count_cut_writes;
	for (uint64_t sent = BURST; sent <= 64 * BURST; sent += BURST) {
		for (int i = 0; i < BURST; i++)
			operation_start_blindly(&parts[ORIGIN], &parts[TARGET], true);
		scene_settle();
		while (*word != first + sent)
			scene_step();
	}
	group_end();
	return cut_writes;
}

TEST_CASE(few_puts_of_a_deep_burst_are_cut_to_time_the_rails, 0)
{
	int cut = send_deep_bursts(2, MAX_TRANSFER);

	CHECK(cut > 0 && cut < 64 * BURST / 20);
}

TEST_CASE(put_that_is_too_short_to_time_the_rails_is_never_cut, 0)
{
	CHECK_INT(send_deep_bursts(2, 2000), ==, 0);
}

TEST_CASE(put_on_the_only_rail_is_never_cut, 0)
{
	CHECK_INT(send_deep_bursts(1, MAX_TRANSFER), ==, 0);
}
