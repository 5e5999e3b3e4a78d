/* Each thing that must keep a message off its connection's fast path, one at a time. */
#include <string.h>

#include "fabric/headers.h"
#include "simulation/directed.h"

/* No multiple of 128 bytes is sent eagerly. */
enum { SIZE = 128, EAGER_SIZE = 8, REGION = 2048, REGIONS = 2, ALL_STEPS = 4000 };
enum { FULL_BATCH = 7, PER_CONNECTION = 256 };

static const struct end *const sender = &pair.flow.sender.end;
static const struct end *const receiver = &pair.flow.receiver.end;

static char memory[SIDES][REGIONS][REGION];
static void *mhandles[SIDES][REGIONS];

static struct slice slice_of(const struct end *end, int region, size_t size, int tag)
{
	int side = end->sends ? SENDER : RECEIVER;

	return (struct slice){ memory[side][region], size, mhandles[side][region], MEMORY_HOST,
			       tag };
}

static int attempt(const struct end *end, struct slice slice, void **request)
{
	return end->sends ? net_isend(end, &slice, request) : net_irecv(end, 1, &slice, request);
}

/* NULL for "try again". */
static void *try_once(const struct end *end, struct slice slice)
{
	void *request;

	CHECK_OK(attempt(end, slice, &request));
	return request;
}

static void *start(const struct end *end, struct slice slice)
{
	void *request;

	while (!(request = try_once(end, slice)))
		run_tick();
	return request;
}

static struct slice usual(const struct end *end, int tag)
{
	return slice_of(end, 0, SIZE, tag);
}

/* Polls its lane, unless it is done already. */
static bool is_done(const struct end *end, void *request)
{
	bool done;

	CHECK_OK(net_test(&end->net, request, &done, 0, NULL));
	return done;
}

static int finish(const struct end *end, void *request)
{
	int size;

	for (bool done = false; !done; run_tick())
		CHECK_OK(net_test(&end->net, request, &done, 1, &size));
	traffic.events++;
	return size;
}

static void send_now(struct slice slice)
{
	finish(sender, start(sender, slice));
}

static void exchange(struct slice from, struct slice to)
{
	void *receive = start(receiver, to);

	send_now(from);
	CHECK_INT(finish(receiver, receive), ==, from.size);
	CHECK(!memcmp(from.data, to.data, from.size));
}

/* Lets the progress thread poll both lanes until nothing is in flight. */
static void settle(void)
{
	traffic.events++;
	pass_time(400);
}

/* On the host that is set. Both ends' fast paths are then open, for region 0. */
static void open_fast_paths(void)
{
	connect_pair();
	memset(memory[SENDER], 's', sizeof(memory[SENDER]));
	memset(memory[RECEIVER], 0, sizeof(memory[RECEIVER]));
	for (int i = 0; i < REGIONS; i++) {
		CHECK_OK(net_reg_mr(sender, memory[SENDER][i], REGION, MEMORY_HOST,
				    &mhandles[SENDER][i]));
		CHECK_OK(net_reg_mr(receiver, memory[RECEIVER][i], REGION, MEMORY_HOST,
				    &mhandles[RECEIVER][i]));
	}
	exchange(usual(sender, 0), usual(receiver, 0));
	settle();
}

static void begin(void)
{
	host_is(EFA_DIRECT);
	open_fast_paths();
}

static void expect_refusal(const struct end *end, struct slice slice, int result, const char *text)
{
	void *request;

	CHECK_INT(attempt(end, slice, &request), ==, result);
	CHECK_INT(log_take_warnings(text), ==, 1);
}

/* The sender then knows of that many buffers with tag 0. */
static void advertise(int count)
{
	while (count--)
		start(receiver, usual(receiver, 0));
	settle();
}

static void *start_refused_flush(void)
{
	const struct slice slice = usual(receiver, 0);
	void *flush;

	weather.errors[CALL_SEND] = -FI_EAGAIN;
	CHECK_OK(net_iflush(receiver, 1, &slice, &flush));
	weather.errors[CALL_SEND] = 0;
	return flush;
}

TEST_CASE(refused_flush_is_posted_however_many_receives_follow_it, 0)
{
	host_is(EFA_DIRECT);
	for (int receives = 1; receives <= FULL_BATCH + 2; receives++) {
		open_fast_paths();

		void *flush = start_refused_flush();

		for (int i = 0; i < receives; i++)
			CHECK(try_once(receiver, usual(receiver, 0)));
		while (!is_done(receiver, flush))
			run_tick();
		pair_end();
	}
}

TEST_CASE(buffer_outside_the_usual_region_is_refused, 0)
{
	personality_set(EFA_DIRECT);
	personality.rails[0] = personality.rails[1] = 1;
	run_discover();
	open_fast_paths();
	advertise(1);
	for (int side = 0; side < SIDES; side++) {
		const struct end *end = side == SENDER ? sender : receiver;
		struct slice before = usual(end, 0), beyond = before, misnamed = before;

		before.data--;
		beyond.data += REGION - SIZE + 1;
		misnamed.mhandle = mhandles[side][1];
		expect_refusal(end, before, RESULT_INVALID_ARGUMENT, "outside");
		expect_refusal(end, beyond, RESULT_INVALID_ARGUMENT, "outside");
		expect_refusal(end, misnamed, RESULT_INVALID_ARGUMENT, "outside");
		expect_refusal(end, slice_of(end, 0, REGION + 1, 0), RESULT_INVALID_ARGUMENT,
			       "outside");
	}
	pair_end();
}

TEST_CASE(usual_region_is_refused_once_it_is_deregistered, 0)
{
	begin();
	CHECK_OK(net_dereg_mr(receiver, mhandles[RECEIVER][0]));
	expect_refusal(receiver, usual(receiver, 0), RESULT_INVALID_ARGUMENT, "deregistered");
	start(receiver, slice_of(receiver, 1, SIZE, 0));
	settle();
	CHECK_OK(net_dereg_mr(sender, mhandles[SENDER][0]));
	expect_refusal(sender, usual(sender, 0), RESULT_INVALID_ARGUMENT, "deregistered");
	pair_end();
}

TEST_CASE(failed_connection_starts_no_usual_message, 0)
{
	struct control_message nonsense = { .length = sizeof(struct wire_header) };

	begin();
	advertise(1);
	CHECK(pair_forge(SENDER, &nonsense) && pair_forge(RECEIVER, &nonsense));
	weather.is_frozen = true;
	settle();
	expect_refusal(sender, usual(sender, 0), RESULT_REMOTE, "malformed");
	expect_refusal(receiver, usual(receiver, 0), RESULT_REMOTE, "malformed");
	pair_end();
}

TEST_CASE(send_that_fails_is_the_last, 0)
{
	begin();
	advertise(2);
	weather.errors[CALL_SEND] = -FI_EINVAL;
	CHECK(try_once(sender, slice_of(sender, 1, SIZE, 0)));
	weather.errors[CALL_SEND] = 0;
	expect_refusal(sender, slice_of(sender, 1, SIZE, 0), RESULT_SYSTEM, "a write");
	pair_end();
}

TEST_CASE(receive_whose_copy_to_the_gpu_fails_is_the_last, 0)
{
	begin();

	struct slice slice = slice_of(receiver, 1, SIZE, 0);

	CHECK_OK(net_reg_mr(receiver, slice.data, REGION, MEMORY_GPU, &slice.mhandle));
	send_now(slice_of(sender, 0, EAGER_SIZE, 0));
	settle();
	weather.errors[CALL_SEND] = -FI_EINVAL;
	CHECK(try_once(receiver, slice));
	weather.errors[CALL_SEND] = 0;
	expect_refusal(receiver, slice, RESULT_SYSTEM, "a copy into GPU memory");
	pair_end();
}

/* The sender reads the advertisement and the CLOSE before its call, or within it. */
TEST_CASE(nothing_is_written_to_a_receiver_that_has_left, 0)
{
	struct control_message close = { .length = sizeof(struct wire_close),
					 .header.type = WIRE_CLOSE };

	host_is(EFA_DIRECT);
	for (int has_polled = 0; has_polled < 2; has_polled++) {
		open_fast_paths();
		start(receiver, usual(receiver, 0));
		network_run(ALL_STEPS);
		CHECK(pair_forge(SENDER, &close));
		if (has_polled)
			settle();
		expect_refusal(sender, usual(sender, 0), RESULT_REMOTE, "closed it");
		pair_end();
	}
}

TEST_CASE(buffer_that_was_taken_out_of_turn_is_not_taken_again, 0)
{
	begin();

	void *first = start(receiver, usual(receiver, 1));
	void *second = start(receiver, usual(receiver, 2));
	void *third = start(receiver, usual(receiver, 2));

	settle();
	send_now(slice_of(sender, 0, 2, 2));
	send_now(slice_of(sender, 0, 1, 1));
	send_now(slice_of(sender, 0, 3, 2));
	CHECK_INT(finish(receiver, first), ==, 1);
	CHECK_INT(finish(receiver, second), ==, 2);
	CHECK_INT(finish(receiver, third), ==, 3);
	pair_end();
}

static void forbid_posts(struct flight *flight)
{
	FAIL("something was posted ahead of a send that waits");
}

/* A stream of them could otherwise take every slot that comes free. */
TEST_CASE(usual_send_does_not_overtake_a_refused_one, 0)
{
	void *sends[3];

	begin();
	advertise(LENGTH(sends));
	weather.errors[CALL_SEND] = -FI_EAGAIN;
	weather.tap = forbid_posts;
	for (int i = 0; i < LENGTH(sends); i++) {
		CHECK((sends[i] = try_once(sender, usual(sender, 0))));
		weather.errors[CALL_SEND] = 0;
	}
	weather.tap = NULL;
	for (int i = 0; i < LENGTH(sends); i++)
		CHECK_INT(finish(sender, sends[i]), ==, SIZE);
	pair_end();
}

TEST_CASE(usual_receive_takes_an_early_message, 0)
{
	begin();
	for (int others = 0; others < 2; others++) {
		send_now(slice_of(sender, 0, EAGER_SIZE, 7));
		settle();
		if (others)
			start(receiver, usual(receiver, 8));
		CHECK_INT(finish(receiver, start(receiver, usual(receiver, 7))), ==, EAGER_SIZE);
		settle();
	}
	pair_end();
}

TEST_CASE(usual_receive_does_not_overtake_a_group_that_waits_for_room, 0)
{
	enum { EARLIER = WIRE_RING - 4 };
	struct slice slices[MAX_GROUP];
	void *group;

	begin();
	advertise(EARLIER);
	for (int i = 0; i < MAX_GROUP; i++)
		slices[i] = usual(receiver, 0);
	CHECK_OK(net_irecv(receiver, MAX_GROUP, slices, &group));

	void *last = start(receiver, usual(receiver, 0));

	for (int i = 0; i < EARLIER + MAX_GROUP; i++)
		send_now(usual(sender, 0));
	send_now(slice_of(sender, 0, 1, 0));
	CHECK_INT(finish(receiver, last), ==, 1);
	pair_end();
}

TEST_CASE(usual_receive_has_its_own_keys_after_a_group_in_two_regions, 0)
{
	void *group;

	begin();

	const struct slice slices[] = { usual(receiver, 1), slice_of(receiver, 1, SIZE, 2) };

	CHECK_OK(net_irecv(receiver, LENGTH(slices), slices, &group));
	send_now(usual(sender, 1));
	send_now(usual(sender, 2));
	exchange(usual(sender, 0), usual(receiver, 0));
	pair_end();
}

/* Posts them all with nothing moving, and then lets each arrive. */
static void exchange_many(int count)
{
	void *receives[WIRE_RING];

	weather.is_frozen = true;
	for (int i = 0; i < count; i++)
		CHECK((receives[i] = try_once(receiver, usual(receiver, i))));
	weather.is_frozen = false;
	settle();
	CHECK_INT(pair.latest[WIRE_ADVERT].header.count, <=, MAX_GROUP);
	for (int i = 0; i < count; i++) {
		send_now(usual(sender, i));
		CHECK_INT(finish(receiver, receives[i]), ==, SIZE);
	}
	settle();
}

TEST_CASE(batch_that_finds_no_tx_buffer_stops_growing, 0)
{
	personality_set(EFA_DIRECT);
	personality.queue_depth = 2;
	run_discover();
	open_fast_paths();
	exchange_many(1 + MAX_GROUP + 1);
	exchange_many(WIRE_RING - 1);
	pair_end();
}

/* Buffers, since the fast paths opened. */
static uint16_t advertised(void)
{
	const struct wire_header *header = &pair.latest[WIRE_ADVERT].header;

	return (uint16_t)(header->number + header->count - WIRE_FIRST_NUMBER - 1);
}

/* How many buffers the sender hears of, if it fills none. */
static int most_advertised(void)
{
	open_fast_paths();
	for (int i = 0; i < WIRE_RING; i += FULL_BATCH)
		advertise(FULL_BATCH);

	int count = advertised();

	pair_end();
	return count;
}

TEST_CASE(usual_receives_keep_within_the_ring, 0)
{
	host_is(EFA_DIRECT);
	CHECK_INT(most_advertised(), ==, WIRE_RING - WIRE_EAGER_WINDOW);
}

static int invitations;

static void count_invitations(struct flight *flight)
{
	const char *bytes = flight->pieces[0].bytes + sizeof(struct wire_header);
	const struct wire_header *header = (struct wire_header *)flight->pieces[0].bytes;

	if (flight->kind != FLIGHT_SEND || header->type != WIRE_ADVERT)
		return;
	for (const struct wire_buffer *buffer = (const struct wire_buffer *)bytes;
	     buffer < (const struct wire_buffer *)bytes + header->count; buffer++)
		invitations += !(buffer->key_slot & BUFFER_TAKES_NO_IMMEDIATE);
}

/* Each stripe takes an entry of the queue. */
TEST_CASE(usual_receives_keep_within_the_credit, 0)
{
	enum { PATHS = 4, QUEUE = 64 };

	personality_set(EFA_DIRECT);
	personality.rails[0] = PATHS;
	personality.rails[1] = 1;
	personality.max_completions = QUEUE;
	run_discover();
	open_fast_paths();
	weather.tap = count_invitations;
	for (int i = 0; i < WIRE_RING; i += FULL_BATCH)
		advertise(FULL_BATCH);
	CHECK(invitations > 0 && invitations < QUEUE / PATHS);
	pair_end();
}

TEST_CASE(batch_leaves_at_once_if_the_sender_has_no_buffer_and_else_when_full_or_polled, 0)
{
	begin();

	void *first = try_once(receiver, usual(receiver, 0));

	for (int i = 0; i < FULL_BATCH; i++) {
		CHECK_INT(advertised(), ==, 1);
		CHECK(try_once(receiver, usual(receiver, 0)));
	}
	CHECK_INT(advertised(), ==, 1 + FULL_BATCH);
	CHECK(try_once(receiver, usual(receiver, 0)) && !is_done(receiver, first));
	CHECK_INT(advertised(), ==, 2 + FULL_BATCH);
	pair_end();
}

TEST_CASE(usual_messages_count_towards_the_limit_of_requests, 0)
{
	begin();
	for (int i = 0; i < PER_CONNECTION; i++) {
		start(receiver, usual(receiver, 0));
		start(sender, usual(sender, 0));
		traffic.events++;
	}
	settle();
	CHECK(!try_once(receiver, usual(receiver, 0)));
	pair_end();

	open_fast_paths();
	for (int i = 0; i < PER_CONNECTION; i++) {
		void *receive = start(receiver, usual(receiver, 0));

		start(sender, usual(sender, 0));
		finish(receiver, receive);
	}
	advertise(1);
	CHECK(!try_once(sender, usual(sender, 0)));
	pair_end();
}

TEST_CASE(usual_send_is_cut_to_its_receive_and_to_the_largest_transfer, 0)
{
	personality_set(EFA_DIRECT);
	personality.rails[0] = personality.rails[1] = 1;
	personality.max_transfer = personality.max_send = REGION / 2;
	run_discover();
	open_fast_paths();

	void *receive = start(receiver, usual(receiver, 0));

	CHECK_INT(finish(sender, start(sender, slice_of(sender, 0, SIZE + SIZE, 0))), ==, SIZE);
	CHECK_INT(finish(receiver, receive), ==, SIZE);
	CHECK(!memory[RECEIVER][0][SIZE]);
	CHECK_INT(log_take_warnings("truncated"), ==, 1);
	exchange(slice_of(sender, 0, REGION, 0), slice_of(receiver, 0, REGION, 0));
	pair_end();
}

/* Each is the next in order and has no keys, like the usual one. */
TEST_CASE(malformed_advertisement_is_refused_on_the_fast_path_too, 0)
{
	enum { ADVERT = sizeof(struct wire_header) + sizeof(struct wire_buffer) };
	static const struct {
		size_t length;
		uint8_t count, key_slot;
	} forgeries[] = {
		{ ADVERT + 1, 1, 0 },
		{ ADVERT, 2, 0 },
		{ ADVERT, 1, WIRE_KEY_SLOTS },
		{ ADVERT + WIRE_RING * sizeof(struct wire_buffer), WIRE_RING + 1, 0 },
	};

	host_is(EFA_DIRECT);
	for (int i = 0; i < LENGTH(forgeries); i++) {
		struct control_message message = { .length = forgeries[i].length };

		message.header = (struct wire_header){ 0, WIRE_ADVERT, forgeries[i].count,
						       (uint16_t)(WIRE_FIRST_NUMBER + 1) };
		message.advert.buffer.key_slot = forgeries[i].key_slot;
		open_fast_paths();
		CHECK(pair_forge(SENDER, &message));
		settle();
		expect_refusal(sender, usual(sender, 0), RESULT_REMOTE, "malformed advertisement");
		pair_end();
	}
}
