#include "simulation/groups/scene.h"

#include <string.h>

#include "simulation/audit.h"
#include "simulation/machine.h"
#include "support/check.h"
#include "support/log.h"

struct scene scene;

unsigned int flight_type(const struct flight *flight)
{
	const struct wire_header *header = (const struct wire_header *)flight->pieces[0].bytes;

	return flight->kind == FLIGHT_SEND ? header->type : 0;
}

struct wire_record *flight_record(const struct flight *flight)
{
	return flight->has_immediate && flight->immediate % (1 << ACTION_BITS) == ACTION_RECORD
		       ? (struct wire_record *)flight->pieces[0].bytes
		       : NULL;
}

static const struct wire_handle *handle_of(int rank)
{
	return (const struct wire_handle *)group.members[rank].handle;
}

/* Tokens are unique only within a lane, so the addressee is known by its endpoint. */
static void note_join(const struct wire_greeting *join, uint32_t endpoint)
{
	for (int rank = 0; rank < group.size; rank++)
		if (audit_first_endpoint(handle_of(rank)) == endpoint)
			scene.tokens[join->stream][rank] = join->token;
}

static void overhear(struct flight *flight)
{
	unsigned int type = flight_type(flight);

	if (type) {
		scene.latest[type].length = flight->length;
		memcpy(scene.latest[type].bytes, flight->pieces[0].bytes, flight->length);
	}
	if (type == WIRE_JOIN)
		note_join(&scene.latest[type].greeting, flight->to);
	if (flight->has_immediate)
		scene.latest_write = *flight;
	if (scene.tap)
		scene.tap(flight);
}

void scene_begin(uint64_t seed, int size)
{
	group_begin(seed, size, 0xa);
	memset(&scene, 0, sizeof(scene));
	weather.tap = overhear;
	for (int rank = 0; rank < size; rank++)
		scene.tokens[rank][LOOPBACK] = handle_of(rank)->listener;
}

void scene_connect(void)
{
	for (int rank = 0; rank < group.size; rank++)
		member_connect(&group.members[rank]);
	scene_settle();
}

struct part *scene_add_window(enum window_kind kind)
{
	struct window *window = window_plan();

	CHECK(window);
	for (int rank = 0; rank < group.size; rank++) {
		window->parts[rank].on_gpu = kind != IN_HOST;
		member_register_next(&group.members[rank]);
	}
	scene_settle();
	return window->parts;
}

struct part *scene_open(enum window_kind kind)
{
	scene_begin(1, 2);
	scene_connect();
	return scene_add_window(kind);
}

static void open_cells(struct operation *operation, struct part *from, struct part *to, size_t size)
{
	operation->payload = roll(UINT16_MAX);
	operation->source = cell_open(from, CELL_SOURCE, size, operation->payload);
	operation->destination = cell_open(to, CELL_DESTINATION, size, 0);
	CHECK(operation->source && operation->destination);
}

void scene_put(struct part *local, struct part *remote, size_t size, int word)
{
	struct operation put = { .kind = PUT,
				 .origin = local->member,
				 .target = remote->member,
				 .signal = word == NO_WORD ? NULL : remote,
				 .word = word,
				 .value = 1 };

	if (size)
		open_cells(&put, local, remote, size);
	operation_start(put, 0);
}

void scene_get(struct part *local, struct part *remote, size_t size)
{
	struct operation get = { .kind = GET, .origin = local->member, .target = remote->member };

	open_cells(&get, remote, local, size);
	operation_start(get, 0);
}

void scene_flush(struct member *member)
{
	operation_start((struct operation){ .kind = FLUSH, .origin = member, .target = member }, 0);
}

void scene_step(void)
{
	for (struct member *member = group.members; member < group.members + group.size; member++) {
		if (member_is_blocked(member))
			member_resume(member);
		if (member->state == MEMBER_OPEN)
			member_poll(member);
	}
	for (int i = 0; i < group.operation_count; i++)
		operation_test(i);
	group_tick();
}

void scene_wait(uint64_t duration)
{
	for (uint64_t end = machine.now + duration; machine.now < end;)
		scene_step();
}

static bool is_settled(void)
{
	for (int i = 0; i < group.operation_count; i++)
		if (group.operations[i].request || group.operations[i].signal)
			return false;
	for (int rank = 0; rank < group.size; rank++)
		if (member_is_blocked(&group.members[rank]))
			return false;
	return true;
}

void scene_settle(void)
{
	while (!is_settled())
		scene_step();
}

void scene_expect_failure(struct member *member, const char *text)
{
	group.may_fail = true;
	while (!member->has_failed)
		scene_step();
	if (!log_take_warnings(text))
		FAIL("no warning says \"%s\"", text);
}

/* About the write that a link begins with. */
static void sample_for_failover(struct group_message *message)
{
	const struct wire_greeting *join = &scene.latest[WIRE_JOIN].greeting;
	size_t size = join->address_size;

	message->length = wire_query_length(++message->header.count);
	message->query.stripes[0] =
		(struct wire_stripe){ .number = WIRE_FIRST_NUMBER, .reply = REPLY_LOST };
	for (size_t rail = 0; rail < join->header.count && message->header.type == WIRE_REPLY;
	     rail++, message->length += size)
		memcpy(&message->bytes[message->length], &join->addresses[(2 * rail + 1) * size],
		       size);
}

struct group_message scene_sample(enum wire_type type)
{
	struct group_message message = { sizeof(message.close), .header.type = type };

	if (scene.latest[type].length)
		return scene.latest[type];
	if (type == WIRE_WINDOW)
		message.length = sizeof(message.window);
	else if (type == WIRE_WITHDRAW || type == WIRE_WITHDRAWN)
		message.length = sizeof(message.withdrawal);
	else if (type == WIRE_QUERY || type == WIRE_REPLY)
		sample_for_failover(&message);
	else
		message.close.next_number = WIRE_FIRST_NUMBER; /* An ACK has the same layout. */
	return message;
}

bool scene_forge(int rank, int link, struct group_message *message)
{
	message->header.token = scene.tokens[rank][link];
	return network_forge_message(audit_first_endpoint(handle_of(rank)), message->bytes,
				     message->length);
}

void scene_forge_first_immediate(int rank, uint32_t origin, unsigned int action)
{
	unsigned int bits = wire_sequence_bits(group.size);
	uint32_t place = origin << bits | WIRE_FIRST_NUMBER % (1u << bits);

	CHECK(network_forge_immediate(audit_first_endpoint(handle_of(rank)),
				      place << ACTION_BITS | action, 0));
}
