/* Messages, immediates and handles that break the wire format, one rule at a time. */
#include <string.h>

#include "base/hash.h"
#include "simulation/directed.h"

#define FIRST ((uint16_t)WIRE_FIRST_NUMBER)
#define UNPOSTED (WIRE_FIRST_NUMBER + 1)
#define HEADER sizeof(struct wire_header)
#define ADVERT (HEADER + sizeof(struct wire_buffer))

static const char control[] = "malformed control message", advert[] = "malformed advertisement";

TEST_CASE(malformed_message_fails_its_connection_and_is_named, 0)
{
	static const struct {
		int to;
		size_t length;
		struct wire_header header;
		uint8_t key_slot;
		const char *warning;
	} forgeries[] = {
		{ SENDER, HEADER, { .type = 0 }, 0, control },
		{ RECEIVER, HEADER, { .type = WIRE_REPLY + 1 }, 0, control },
		{ SENDER, sizeof(struct wire_done), { .type = WIRE_DONE }, 0, control },
		{ RECEIVER, HEADER, { .type = WIRE_QUERY }, 0, control },
		{ SENDER, HEADER, { .type = WIRE_READY }, 0, control },
		{ SENDER, HEADER, { .type = WIRE_CLOSE }, 0, control },
		{ SENDER, HEADER, { .type = WIRE_WELCOME }, 0, control },
		{ RECEIVER, HEADER, { .type = WIRE_WELCOME }, 0, control },
		{ RECEIVER, ADVERT, { 0, WIRE_ADVERT, 1, FIRST }, 0, advert },
		{ SENDER, ADVERT - 1, { 0, WIRE_ADVERT, 1, FIRST }, 0, advert },
		{ SENDER, ADVERT + 1, { 0, WIRE_ADVERT, 1, FIRST }, 0, advert },
		{ SENDER, ADVERT, { 0, WIRE_ADVERT, 2, FIRST }, 0, advert },
		{ SENDER, ADVERT, { 0, WIRE_ADVERT, 1, FIRST }, WIRE_KEY_SLOTS, advert },
		{ SENDER, ADVERT, { 0, WIRE_ADVERT, 1, FIRST }, BUFFER_KEYS_FOLLOW, advert },
		{ SENDER, ADVERT, { 0, WIRE_ADVERT, 1, (uint16_t)(FIRST + WIRE_RING) }, 0, advert },
		{ SENDER, ADVERT, { .type = WIRE_EAGER }, 0, "malformed eager" },
		{ RECEIVER, HEADER, { .type = WIRE_EAGER }, 0, "malformed eager" },
		{ RECEIVER, HEADER + 4 + 101, { .type = WIRE_EAGER }, 0, "malformed eager" },
		{ RECEIVER, HEADER, { .type = WIRE_FILLED }, 0, "malformed notice" },
	};

	personality_set(EFA_DIRECT);
	personality.eager_max = 100;
	run_discover();
	for (int i = 0; i < LENGTH(forgeries); i++) {
		struct control_message message = { .length = forgeries[i].length };

		message.header = forgeries[i].header;
		message.advert.buffer.key_slot = forgeries[i].key_slot;
		connect_pair();
		CHECK(pair_forge(forgeries[i].to, &message));
		expect_failure(side_named(forgeries[i].to), RESULT_REMOTE, forgeries[i].warning);
		pair_end();
	}
}

TEST_CASE(malformed_message_of_failover_is_named, 0)
{
	enum { WRITTEN = sizeof(struct wire_written), DONE = sizeof(struct wire_done) };
	enum { QUERY = HEADER + sizeof(struct wire_stripe), TARGETS = 2 * 32 };
	enum { TOO_MANY = WIRE_MAX_QUERIED + 1, LONG_QUERY = HEADER + TOO_MANY * (QUERY - HEADER) };
	static const char notice[] = "malformed notice", done[] = "malformed confirmation",
			  query[] = "malformed query", reply[] = "malformed reply";
	static const struct {
		int to;
		uint8_t type, count;
		size_t length;
		struct wire_stripe stripe; /* its number is also that of a WRITTEN */
		const char *warning;
	} forgeries[] = {
		{ RECEIVER, WIRE_REPLY + 1, 0, HEADER, { 0 }, control },
		{ RECEIVER, WIRE_FILLED, 0, sizeof(struct wire_filled), { 0 }, notice },
		{ RECEIVER,
		  WIRE_EAGER,
		  EAGER_IS_LONG,
		  sizeof(struct wire_eager),
		  { 0 },
		  "malformed eager" },
		{ SENDER, WIRE_ADVERT, ADVERT_HAS_WHOLE_NUMBER, HEADER + 7, { 0 }, advert },
		{ SENDER, WIRE_WRITTEN, 0, WRITTEN, { 0 }, notice },
		{ RECEIVER, WIRE_WRITTEN, 0, WRITTEN - 1, { 0 }, notice },
		{ RECEIVER, WIRE_WRITTEN, 0, WRITTEN, { .number = UNPOSTED }, notice },
		{ RECEIVER, WIRE_WRITTEN, 1 << 2, WRITTEN, { 0 }, notice },
		{ RECEIVER, WIRE_DONE, 0, DONE, { 0 }, done },
		{ SENDER, WIRE_DONE, 0, DONE + 1, { 0 }, done },
		{ SENDER, WIRE_QUERY, 1, QUERY, { 0 }, query },
		{ RECEIVER, WIRE_QUERY, 2, QUERY, { 0 }, query },
		{ RECEIVER, WIRE_QUERY, TOO_MANY, LONG_QUERY, { 0 }, query },
		{ RECEIVER, WIRE_QUERY, 1, QUERY, { .number = UNPOSTED }, query },
		{ RECEIVER, WIRE_QUERY, 1, QUERY, { .index = WIRE_MAX_RAILS }, query },
		{ RECEIVER, WIRE_QUERY, 1, QUERY, { .rail = 2 }, query },
		{ RECEIVER, WIRE_REPLY, 1, QUERY + TARGETS, { 0 }, reply },
		{ SENDER, WIRE_REPLY, 1, QUERY + TARGETS - 1, { 0 }, reply },
		{ SENDER, WIRE_REPLY, TOO_MANY, LONG_QUERY + TARGETS, { 0 }, reply },
	};

	host_fails_over(EFA_DIRECT);
	for (int i = 0; i < LENGTH(forgeries); i++) {
		struct control_message message = {
			.length = forgeries[i].length,
			.query = { { 0, forgeries[i].type, forgeries[i].count, 0 },
				   { forgeries[i].stripe } },
		};

		connect_pair();
		CHECK(pair_forge(forgeries[i].to, &message));
		expect_failure(side_named(forgeries[i].to), RESULT_REMOTE, forgeries[i].warning);
		pair_end();
	}
}

static void forge_eager(unsigned int sequence)
{
	enum { TAG_OF_NO_RECEIVE = 99 };
	struct control_message message = {
		.length = sizeof(struct wire_eager) + 4,
		.header = { 0, WIRE_EAGER, (uint8_t)sequence, TAG_OF_NO_RECEIVE },
	};

	CHECK(pair_forge(RECEIVER, &message));
	pass_time(10);
}

TEST_CASE(more_unmatched_eager_messages_than_the_window_are_a_violation, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	for (unsigned int sequence = 0; sequence <= WIRE_EAGER_WINDOW; sequence++)
		forge_eager(sequence);
	expect_failure(&pair.flow.receiver, RESULT_REMOTE, "more eager messages");
	pair_end();
}

TEST_CASE(eager_message_that_is_further_ahead_than_a_sender_can_get_is_a_violation, 0)
{
	host_is(EFA_DIRECT);
	connect_pair();
	forge_eager(2);
	forge_eager(2);
	forge_eager(WIRE_RING + WIRE_EAGER_WINDOW);
	expect_failure(&pair.flow.receiver, RESULT_REMOTE, "out of turn");
	pair_end();
}

static uint32_t post_receive(void)
{
	connect_pair();
	job_post(&pair.flow.receiver);
	CHECK(pair.flow.receiver.jobs[0].request);
	return pair.latest[WIRE_ADVERT].advert.buffer.cookie;
}

static void forge_immediate(struct immediate fields)
{
	CHECK(network_forge_immediate(pair.endpoints[RECEIVER], immediate_pack(fields),
				      fields.length));
}

static void forge_filled(int side, uint32_t cookie, uint32_t size)
{
	struct control_message message = { .length = sizeof(struct wire_filled),
					   .filled = { { .type = WIRE_FILLED }, cookie, size } };

	CHECK(pair_forge(side, &message));
}

static void expect_misfit(void)
{
	expect_failure(&pair.flow.receiver, RESULT_REMOTE, "does not fit its buffer");
	pair_end();
}

TEST_CASE(write_that_does_not_fit_its_buffer_is_a_violation, 0)
{
	host_is(EFA_DIRECT);
	forge_immediate((struct immediate){ post_receive(), 0, 1, 513 });
	expect_misfit();
	forge_immediate((struct immediate){ post_receive(), 2, 2, 1 });
	expect_misfit();
	forge_filled(RECEIVER, post_receive(), 513);
	expect_misfit();

	uint32_t cookie = post_receive();

	forge_immediate((struct immediate){ cookie, 0, 2, 1 });
	forge_immediate((struct immediate){ cookie, 1, 3, 1 });
	expect_misfit();
}

TEST_CASE(late_repeated_and_stray_input_changes_nothing, 0)
{
	struct control_message runt = { .length = HEADER - 1 };
	struct control_message giant = { .length = WIRE_MAX_MESSAGE + 1 };

	host_is(EFA_DIRECT);

	uint32_t cookie = post_receive();

	forge_immediate((struct immediate){ cookie ^ 1, 0, 1, 1 });
	forge_immediate((struct immediate){ cookie | 0xff0000, 0, 1, 1 });
	CHECK(network_forge_immediate(
		pair.endpoints[RECEIVER],
		immediate_pack((struct immediate){ cookie, 0, 1, 1 }) | 1u << 30, 1));
	forge_filled(RECEIVER, cookie ^ 1, 1);
	forge_filled(SENDER, cookie, 1);
	CHECK(pair_forge(RECEIVER, &runt) && pair_forge(RECEIVER, &giant));
	CHECK(pair_forge(RECEIVER, &pair.latest[WIRE_HELLO]));
	CHECK(pair_forge(RECEIVER, &pair.latest[WIRE_READY]));
	CHECK(pair_forge(SENDER, &pair.latest[WIRE_WELCOME]));
	CHECK(pair_forge(SENDER, &pair.latest[WIRE_ADVERT]));
	pair.latest[WIRE_ADVERT].header.number--;
	CHECK(pair_forge(SENDER, &pair.latest[WIRE_ADVERT]));
	expect_success();
	pair_end();
}

TEST_CASE(overtaken_advertisement_does_not_bring_old_keys_back, 0)
{
	host_is(EFA_DIRECT);
	post_receive();

	struct control_message earlier = pair.latest[WIRE_ADVERT], later = earlier;

	later.header.number++;
	memset(&earlier.bytes[ADVERT], 0xff, earlier.length - ADVERT);
	CHECK(pair_forge(SENDER, &later) && pair_forge(SENDER, &earlier));
	expect_success();
	pair_end();
}

TEST_CASE(tagged_protocol_takes_nothing_of_the_write_protocol, 0)
{
	struct control_message message = { .length = ADVERT,
					   .header = { 0, WIRE_ADVERT, 1, FIRST } };

	host_is(EFA_TAGGED);
	connect_pair();
	forge_filled(RECEIVER, 0, 0);
	CHECK(pair_forge(SENDER, &message));
	pass_time(200);
	expect_failure(&pair.flow.receiver, RESULT_REMOTE, "malformed notice");
	expect_failure(&pair.flow.sender, RESULT_REMOTE, advert);
	pair_end();
}

/* Returns the WELCOME that the sender has yet to see. Nothing else will reach it. */
static struct control_message hold_welcome_back(void)
{
	pair_begin(1, NEWEST_VERSION, 1);
	side_step(&pair.flow.sender);
	network_run(100);
	weather.is_frozen = true;
	side_step(&pair.flow.receiver);
	CHECK(pair.latest[WIRE_WELCOME].length);
	return pair.latest[WIRE_WELCOME];
}

#define AT(field) offsetof(struct wire_greeting, field)

TEST_CASE(each_field_of_a_greeting_is_checked, 0)
{
	static const struct {
		size_t offset, bytes;
		uint64_t value;
		int result;
		const char *warning;
	} edits[] = {
		{ AT(version), 1, WIRE_VERSION + 1, RESULT_REMOTE, control },
		{ AT(header.count), 1, 0, RESULT_REMOTE, control },
		{ AT(header.count), 1, 1, RESULT_REMOTE, control },
		{ AT(header.count), 1, WIRE_MAX_RAILS + 1, RESULT_REMOTE, control },
		{ AT(address_size), 1, 16, RESULT_REMOTE, control },
		{ AT(token), 8, 0, RESULT_REMOTE, control },
		{ AT(max_transfer), 4, 0, RESULT_REMOTE, control },
		{ AT(max_transfer), 4, 129, RESULT_REMOTE, control },
		{ AT(eager_limit), 2, MAX_EAGER + 2, RESULT_REMOTE, control },
		{ AT(eager_window), 1, 2 * WIRE_EAGER_WINDOW, RESULT_REMOTE, control },
		{ AT(eager_window), 1, 3, RESULT_REMOTE, control },
		{ AT(eager_window), 1, 0, RESULT_REMOTE, control },
		{ AT(path), 1, 2, RESULT_REMOTE, control },
		{ AT(protocol), 1, 2, RESULT_INVALID_USAGE, "same WEFT_PROTOCOL" },
		{ AT(job_settings.buffer), 1, '5', RESULT_INVALID_USAGE,
		  "4194304 here and 5194304 there" },
		{ AT(addresses) + 32, 4, 0, RESULT_SYSTEM, "cannot add a peer's address" },
		{ AT(addresses) + 64, 4, 0, RESULT_SYSTEM, "cannot add a peer's address" },
	};

	host_is(EFA_DIRECT);
	for (int i = 0; i < LENGTH(edits); i++) {
		struct control_message welcome = hold_welcome_back();

		memcpy(&welcome.bytes[edits[i].offset], &edits[i].value, edits[i].bytes);
		CHECK(pair_forge(SENDER, &welcome));
		expect_failure(&pair.flow.sender, edits[i].result, edits[i].warning);
		pair_end();
	}
}

static size_t longest_write;

static void measure_write(struct flight *flight)
{
	if (flight->kind == FLIGHT_WRITE && flight->length > longest_write)
		longest_write = flight->length;
}

TEST_CASE(no_write_is_longer_than_the_greeting_allows, 0)
{
	host_is(EFA_DIRECT);

	struct control_message welcome = hold_welcome_back();

	pair.flow.messages[0] = (struct message){ .size = 512, .capacity = 512, .group = 1 };
	welcome.greeting.max_transfer = 128;
	welcome.greeting.eager_limit = 0;
	CHECK(pair_forge(SENDER, &welcome));
	weather.tap = measure_write;
	weather.is_frozen = false;
	expect_success();
	CHECK_INT(longest_write, ==, 128);
	pair_end();
}

TEST_CASE(advertisement_before_the_handshake_ends_is_a_violation, 0)
{
	struct control_message message = { .length = HEADER, .header.type = WIRE_ADVERT };

	host_is(EFA_DIRECT);
	hold_welcome_back();
	CHECK(pair_forge(SENDER, &message));
	expect_failure(&pair.flow.sender, RESULT_REMOTE, advert);
	pair_end();
}

/* Returns the HELLO that the listener has yet to see. */
static struct control_message hold_hello_back(void)
{
	pair_begin(1, NEWEST_VERSION, 1);
	weather.is_frozen = true;
	side_step(&pair.flow.sender);
	return pair.latest[WIRE_HELLO];
}

TEST_CASE(listener_refuses_other_terms_and_bad_addresses, 0)
{
	host_is(EFA_DIRECT_WITH_RECEIVES);

	struct control_message hello = hold_hello_back();

	hello.greeting.flags |= GREETING_FAILOVER;
	CHECK(pair_forge(RECEIVER, &hello));
	expect_failure(&pair.flow.receiver, RESULT_INVALID_USAGE, "is off here");
	pair_end();
	for (int offset = 0; offset <= 32; offset += 32) {
		hello = hold_hello_back();
		hello.greeting.addresses[offset] ^= 1;
		CHECK(pair_forge(RECEIVER, &hello));
		expect_failure(&pair.flow.receiver, RESULT_SYSTEM, "same availability zone");
		pair_end();
	}
}

TEST_CASE(malformed_hello_does_not_take_the_listener, 0)
{
	host_is(EFA_DIRECT);

	struct control_message hello = hold_hello_back();

	hello.length--;
	CHECK(pair_forge(RECEIVER, &hello));
	weather.is_frozen = false;
	expect_success();
	pair_end();
}

#define IN_HANDLE(field) offsetof(struct wire_handle, field)

TEST_CASE(each_field_of_a_handle_is_checked, 0)
{
	static const struct {
		size_t offset;
		uint8_t flip;
		int result;
		const char *warning;
	} edits[] = {
		{ IN_HANDLE(magic), 1, RESULT_INVALID_ARGUMENT, "not weft's" },
		{ IN_HANDLE(family), 1, RESULT_INVALID_USAGE, "another provider" },
		{ IN_HANDLE(address_size), 1, RESULT_INVALID_ARGUMENT, "damaged" },
		{ IN_HANDLE(address_count), 4, RESULT_INVALID_ARGUMENT, "damaged" },
		{ IN_HANDLE(addresses) + 4, 1, RESULT_SYSTEM, "cannot add a peer's address" },
		{ IN_HANDLE(listener) + 5, 1, RESULT_REMOTE, "no longer listens" },
		{ IN_HANDLE(checksum), 1, RESULT_INVALID_ARGUMENT, "damaged" },
		{ IN_HANDLE(attempt), 1, RESULT_INVALID_ARGUMENT, "damaged" },
	};
	struct wire_handle *handle = (struct wire_handle *)pair.flow.handle;

	host_is(VERBS);
	for (int i = 0; i < LENGTH(edits); i++) {
		pair_begin(1, NEWEST_VERSION, 1);
		pair.flow.handle[edits[i].offset] ^= edits[i].flip;
		if (edits[i].offset < IN_HANDLE(checksum))
			handle->checksum = hash_bytes(handle, IN_HANDLE(checksum));
		expect_failure(&pair.flow.sender, edits[i].result, edits[i].warning);
		pair_end();
	}
}

TEST_CASE(handle_of_another_version_is_named, 0)
{
	struct wire_handle *handle = (struct wire_handle *)pair.flow.handle;

	host_is(VERBS);
	pair_begin(1, NEWEST_VERSION, 1);
	handle->version = 1;
	memset(handle->host, 'h', sizeof(handle->host));
	handle->checksum = hash_bytes(handle, IN_HANDLE(checksum));
	expect_failure(&pair.flow.sender, RESULT_INVALID_USAGE,
		       "hhh: weft's wire version is 2 here and 1 there");
	pair_end();
}
