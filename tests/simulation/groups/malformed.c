/* Each rule of a group's wire format, broken in turn. Rank 1 is the liar, and rank 0 its victim. */
#include "simulation/directed.h"
#include "simulation/groups/scene.h"

enum { VICTIM, LIAR };
enum { WORD = 1, MAILBOX = 1, WINDOW = 2 };
enum { NO_SUCH_WINDOW = WINDOW + 4096 }; /* which a cache could take for it */

static struct part *parts;

static void open_group(void)
{
	parts = scene_open(IN_HOST);
}

static void expect_violation(const char *text)
{
	scene_expect_failure(&group.members[VICTIM], text);
	CHECK_INT(group.members[VICTIM].error, ==, RESULT_REMOTE);
	group_end();
}

static void expect_refusal(int link, struct group_message message, const char *text)
{
	CHECK(scene_forge(VICTIM, link, &message));
	expect_violation(text);
}

static void expect_no_harm(void)
{
	scene_put(&parts[LIAR], &parts[VICTIM], 512, WORD);
	scene_put(&parts[VICTIM], &parts[LIAR], 512, WORD);
	scene_settle();
	member_deregister(&parts[VICTIM]);
	scene_settle();
	log_check_no_warnings();
	group_end();
}

TEST_CASE(group_message_of_the_wrong_length_is_refused, 0)
{
	static const enum wire_type types[] = { WIRE_JOIN,      WIRE_WINDOW, WIRE_ACK,
						WIRE_WITHDRAW,  WIRE_CLOSE,  WIRE_QUERY,
						WIRE_WITHDRAWN, WIRE_REPLY };

	host_fails_over(EFA_DIRECT);
	for (int i = 0; i < LENGTH(types); i++) {
		open_group();

		struct group_message message = scene_sample(types[i]);

		message.length--;
		expect_refusal(types[i] == WIRE_JOIN ? LOOPBACK : LIAR, message, "malformed");
	}
}

TEST_CASE(message_that_is_not_for_that_link_is_refused, 0)
{
	static const struct {
		enum wire_type type;
		int link;
	} strays[] = { { WIRE_WINDOW, LOOPBACK }, { WIRE_WITHDRAW, LOOPBACK }, { WIRE_JOIN, LIAR },
		       { WIRE_ADVERT, LIAR },     { WIRE_EAGER, LIAR },        { WIRE_READY, LIAR },
		       { WIRE_FILLED, LIAR },     { WIRE_QUERY, LIAR } };

	host_is(EFA_DIRECT);
	for (int i = 0; i < LENGTH(strays); i++) {
		open_group();
		expect_refusal(strays[i].link, scene_sample(strays[i].type), "the peer sent");
	}
}

TEST_CASE(window_or_acknowledgement_from_the_future_is_refused, 0)
{
	struct group_message message;

	host_is(EFA_DIRECT);
	open_group();
	message = scene_sample(WIRE_WINDOW);
	message.window.number += 2;
	expect_refusal(LIAR, message, "a window out of turn");
	open_group();
	message = scene_sample(WIRE_ACK);
	message.ack.retired++;
	expect_refusal(LIAR, message, "a write that was never sent");
}

TEST_CASE(repeated_or_stale_group_message_is_ignored, 0)
{
	static const enum wire_type types[] = { WIRE_HELLO, WIRE_WINDOW, WIRE_ACK, WIRE_WITHDRAW,
						WIRE_WITHDRAWN };
	struct group_message message;

	host_is(EFA_DIRECT);
	open_group();
	for (int i = 0; i < LENGTH(types); i++) {
		message = scene_sample(types[i]);
		CHECK(scene_forge(VICTIM, LIAR, &message));
	}
	message = scene_sample(WIRE_JOIN);
	CHECK(scene_forge(VICTIM, LOOPBACK, &message));
	expect_no_harm();
}

TEST_CASE(join_of_a_stranger_is_ignored, 0)
{
	host_is(EFA_DIRECT);
	scene_begin(1, 2);
	member_connect(&group.members[VICTIM]);
	scene_wait(MILLISECONDS(1));

	/* The victim's own greeting, under another's rank and under one that there is not. */
	struct group_message join = scene_sample(WIRE_JOIN);

	for (join.greeting.stream = LIAR; join.greeting.stream <= 2; join.greeting.stream++)
		CHECK(scene_forge(VICTIM, LOOPBACK, &join));
	scene_wait(MILLISECONDS(1));
	member_connect(&group.members[LIAR]);
	scene_settle();
	parts = scene_add_window(IN_HOST);
	expect_no_harm();
}

TEST_CASE(query_or_reply_before_connect_is_refused, 0)
{
	host_fails_over(EFA_DIRECT);
	for (enum wire_type type = WIRE_QUERY; type <= WIRE_REPLY; type++) {
		scene_begin(1, 2);
		member_connect(&group.members[VICTIM]);
		expect_refusal(LOOPBACK, scene_sample(type), "a malformed control message");
	}
}

static void expect_early_close(uint16_t culprit, const char *text)
{
	struct group_message close;

	scene_begin(1, 2);
	close = scene_sample(WIRE_CLOSE);
	close.header.number = culprit;
	CHECK(scene_forge(VICTIM, LOOPBACK, &close));
	scene_wait(MILLISECONDS(200));
	group.may_fail = true;
	member_connect(&group.members[VICTIM]);
	expect_violation(text);
}

TEST_CASE(close_before_connect_may_blame_any_number, 0)
{
	host_is(EFA_DIRECT);
	expect_early_close(LIAR, "a host that is not yet known, rank 1");
	expect_early_close(UINT16_MAX, "a one-sided operation");
	open_group();

	struct group_message close = scene_sample(WIRE_CLOSE);

	close.header.count = CLOSE_ESTABLISHED | CLOSE_ABORTED;
	close.header.number = UINT16_MAX;
	expect_refusal(LIAR, close, "rank 1 of a group of 2");
}

static uint64_t forged_credit;

static void resize_mailbox(struct flight *flight)
{
	if (flight_type(flight) == WIRE_WINDOW)
		((struct wire_window *)flight->pieces[0].bytes)->size =
			forged_credit * (group.size + 1) * sizeof(struct wire_record);
}

TEST_CASE(mailbox_of_the_wrong_size_is_refused, 0)
{
	static const uint64_t credits[] = { 0, 3, 2 * WIRE_MAX_CREDIT };

	host_is(EFA_DIRECT);
	for (int i = 0; i < LENGTH(credits); i++) {
		scene_begin(1, 2);
		forged_credit = credits[i];
		scene.tap = resize_mailbox;
		group.may_fail = true;
		scene_connect();
		expect_violation("a mailbox of the wrong size");
	}
}

static struct wire_record forged_record;

static void replace_record(struct flight *flight)
{
	if (flight_record(flight))
		*flight_record(flight) = forged_record;
}

static void expect_bad_record(struct wire_record record, const char *text)
{
	open_group();
	forged_record = record;
	scene.tap = replace_record;
	scene_put(&parts[LIAR], &parts[VICTIM], 0, WORD);
	expect_violation(text);
}

static struct wire_record signal_to(uint32_t window, uint64_t offset, uint16_t defines)
{
	return (struct wire_record){ RECORD_SIGNAL, defines, window, offset, .value = 1 };
}

TEST_CASE(record_of_a_signal_to_no_word_is_refused, 0)
{
	host_is(EFA_DIRECT);
	expect_bad_record(signal_to(0, 8, 0), "never registered");
	expect_bad_record(signal_to(NO_SUCH_WINDOW, 8, 0), "never registered");
	expect_bad_record(signal_to(MAILBOX, 8, 0), "no word of its window");
	expect_bad_record(signal_to(WINDOW, 12, 0), "no word of its window");
	expect_bad_record(signal_to(WINDOW, -8, 0), "no word of its window");
	expect_bad_record(signal_to(WINDOW, 8, ACTION_ANSWER), "a malformed signal");
	expect_bad_record(signal_to(WINDOW, 8, 1 << ACTION_BITS), "a malformed signal");
	expect_bad_record((struct wire_record){ .kind = RECORD_GET }, "a malformed record");
}

static struct wire_record get_of(uint32_t from, uint64_t offset, uint32_t into,
				 uint64_t into_offset, uint32_t size)
{
	return (struct wire_record){ RECORD_GET, 0, from, offset,
				     .into = { into_offset, into, size } };
}

TEST_CASE(record_of_a_get_beyond_its_windows_is_refused, 0)
{
	host_fails_over(EFA_DIRECT);
	expect_bad_record(get_of(NO_SUCH_WINDOW, 0, WINDOW, 0, 8), "not registered");
	expect_bad_record(get_of(WINDOW, 0, NO_SUCH_WINDOW, 0, 8), "not registered");
	expect_bad_record(get_of(WINDOW, 0, MAILBOX, 0, 8), "not registered");
	expect_bad_record(get_of(MAILBOX, 0, WINDOW, 0, 8), "does not fit");
	expect_bad_record(get_of(WINDOW, 0, WINDOW, 0, 0), "does not fit");
	expect_bad_record(get_of(WINDOW, -4, WINDOW, 0, 8), "does not fit");
	expect_bad_record(get_of(WINDOW, 0, WINDOW, -4, 8), "does not fit");
}

TEST_CASE(immediate_of_an_action_that_cannot_be_is_refused, 0)
{
	host_is(EFA_DIRECT);
	open_group();
	scene_forge_first_immediate(VICTIM, LIAR, ACTION_FIRST_SIGNAL);
	expect_violation("a signal that it has not defined");
	open_group();
	scene_forge_first_immediate(VICTIM, LIAR, ACTION_ANSWER);
	expect_violation("an answer to no get");
	open_group();
	scene_forge_first_immediate(VICTIM, LIAR, ACTION_RECORD);
	expect_violation("a malformed record");
}

static void name_another_signal(struct flight *flight)
{
	flight->immediate ^= flight->has_immediate;
}

TEST_CASE(immediate_of_a_signal_beside_a_defined_one_is_refused, 0)
{
	host_is(EFA_DIRECT);
	open_group();
	scene_put(&parts[LIAR], &parts[VICTIM], 8, WORD);
	scene_settle();
	scene.tap = name_another_signal;
	scene_put(&parts[LIAR], &parts[VICTIM], 8, WORD);
	expect_violation("never registered");
}

/* Nothing could finish the answer, and the deregistration would wait for it. */
TEST_CASE(get_of_a_rank_that_has_said_it_left_is_not_answered, 0)
{
	host_fails_over(EFA_DIRECT);
	open_group();

	struct group_message close = scene_sample(WIRE_CLOSE);

	close.header.count = CLOSE_ESTABLISHED;
	scene_get(&parts[LIAR], &parts[VICTIM], 8);
	CHECK(scene_forge(VICTIM, LIAR, &close));
	for (int i = 0; i < 50; i++) {
		member_poll(&group.members[VICTIM]);
		group_tick();
	}
	group.may_fail = true;
	member_deregister(&parts[VICTIM]);
	group_finish_calls();
	CHECK(!group.members[VICTIM].has_failed);
	group_end();
}

TEST_CASE(immediate_before_connect_or_of_no_rank_is_ignored, 0)
{
	host_is(EFA_DIRECT);
	scene_begin(1, 2);
	scene_forge_first_immediate(VICTIM, LIAR, ACTION_ANSWER);
	scene_connect();
	parts = scene_add_window(IN_HOST);
	scene_forge_first_immediate(VICTIM, 3, ACTION_ANSWER);
	expect_no_harm();
}
