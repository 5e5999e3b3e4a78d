/* What an operation does at its target. Memory is touched as late as a provider could. */
#include <string.h>

#include "simulation/flow.h"
#include "simulation/machine.h"
#include "simulation/objects.h"
#include "support/check.h"

/* A tagged message up to this size need not wait for its receive. */
enum { UNEXPECTED_BYTES = 256 };

/* Too short for a request's place to be used 256 times, after which its cookie comes round. */
#define ECHO_LIFE MICROSECONDS(300)

static void fail(struct flight *flight, int error, enum nic_status status)
{
	flight->error = error;
	flight->status = status;
	flight->has_arrived = true;
}

/* Only efa-direct survives the closing of a region that an operation still needs. */
static bool is_usable(const struct piece *piece)
{
	if (!piece->region || !piece->region->object.is_closed)
		return true;
	if (!personality.is_direct)
		FAIL("a region was closed while an operation still used it");
	return false;
}

static bool has_local_memory(const struct flight *flight)
{
	return flight->copy || (is_usable(&flight->pieces[0]) && is_usable(&flight->pieces[1]));
}

static bool has_lost_its_slot(const struct flight *flight, const struct piece *piece)
{
	const struct slot *slot = piece->length ? arena_slot_at(piece->bytes) : NULL;

	return slot && (!slot->is_open || slot->opened_at != flight->source_opened_at);
}

/*
 * An abort on a shared lane of fabric efa keeps a tagged send's region, but not its contents. And
 * with failover, an eager send ends once any copy of it is confirmed. Returns the bytes that are
 * still good.
 */
static size_t sound_length(const struct flight *flight)
{
	if (flight->kind == FLIGHT_TAGGED && personality.is_efa && personality.endpoints &&
	    has_lost_its_slot(flight, &flight->pieces[0]))
		return 0;
	if (flight->kind == FLIGHT_SEND && personality.fails_over &&
	    has_lost_its_slot(flight, &flight->pieces[1]))
		return flight->pieces[0].length;
	return flight->length;
}

static void gather(const struct flight *flight, char *to, size_t offset, size_t length)
{
	size_t sound = flight->copy ? flight->length : sound_length(flight);

	if (length > sound) {
		/* The model fails a receive that takes this for good. */
		memset(to + sound, 0xee, length - sound);
		length = sound;
	}
	if (flight->copy) {
		memcpy(to, flight->copy + offset, length);
		return;
	}
	for (const struct piece *piece = flight->pieces; length; piece++, offset = 0) {
		size_t part = piece->length - offset < length ? piece->length - offset : length;

		arena_touch(flight->from->object.nic, piece->bytes + offset, part, TOUCH_SEND);
		memcpy(to, piece->bytes + offset, part);
		to += part;
		length -= part;
	}
}

/* With failover, a send ends on the receiver's word, be that a lie, and not with its writes. */
static bool may_have_lost_its_source(const struct flight *flight)
{
	return personality.fails_over && flight->kind == FLIGHT_WRITE &&
	       (weather.loses_payloads || !mock_endpoint_find(flight->to));
}

void delivery_detach(struct flight *flight)
{
	if (!has_local_memory(flight) || may_have_lost_its_source(flight))
		return;

	char *copy = check_alloc(1, flight->length + 1);

	gather(flight, copy, 0, flight->length);
	flight->copy = copy;
}

static void fill(const struct flight *flight, struct mock_endpoint *target,
		 struct mock_receive **list, struct mock_receive *receive)
{
	size_t room = receive->piece.length, length = flight->length < room ? flight->length : room;

	object_of(receive->piece.region, FI_CLASS_MR);
	arena_touch(target->object.nic, receive->piece.bytes, length, TOUCH_FILL);
	gather(flight, receive->piece.bytes, 0, length);
	mock_receive_end(
		target, list, receive,
		(struct fi_cq_err_entry){ .flags = FI_RECV,
					  .len = length,
					  .olen = flight->length - length,
					  .err = length < flight->length ? FI_ETRUNC : 0 });
}

static void advance_send(struct flight *flight, struct mock_endpoint *target)
{
	if (flight->from->reports_not_ready &&
	    (!target->receives || one_in(weather.not_ready_odds))) {
		fail(flight, FI_ENOBUFS, NIC_NOT_READY);
	} else if (target->receives) {
		bool fits = flight->length <= target->receives->piece.length;

		fill(flight, target, &target->receives, target->receives);
		flight->has_arrived = true;
		if (!fits)
			fail(flight, FI_EMSGSIZE, NIC_TOO_LONG);
	}
}

static void advance_tagged(struct flight *flight, struct mock_endpoint *target)
{
	struct mock_receive *receive = target->tagged_receives;

	if (flight->receive) {
		fill(flight, target, &target->tagged_receives, flight->receive);
		flight->has_arrived = true;
		return;
	}
	while (receive && (receive->tag != flight->tag || receive->is_matched))
		receive = receive->next;
	flight->receive = receive;
	if (receive) {
		receive->is_matched = true;
	} else if (!flight->is_parked) {
		flight->is_parked = true;
		flight->from->sends--;
		if (flight->length <= UNEXPECTED_BYTES)
			delivery_detach(flight);
	}
}

static struct fi_cq_err_entry immediate_entry(uint64_t bits, size_t length)
{
	return (struct fi_cq_err_entry){
		.flags = FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA,
		.len = personality.is_tcp ? 0 : length,
		.data = personality.immediate_bytes == 8 ? bits : (uint32_t)bits,
	};
}

bool network_forge_immediate(uint32_t endpoint, uint64_t bits, size_t length)
{
	struct mock_endpoint *target = mock_endpoint_find(endpoint);

	if (target)
		mock_queue_add(target->completions,
			       (struct completion){ .endpoint = target,
						    .entry = immediate_entry(bits, length),
						    .is_extra = true });
	return target;
}

bool network_forge_message(uint32_t endpoint, const void *bytes, size_t length)
{
	struct mock_endpoint *target = mock_endpoint_find(endpoint);
	const struct flight flight = { .copy = (char *)bytes, .length = length };

	if (!target || !target->receives)
		return false;
	fill(&flight, target, &target->receives, target->receives);
	return true;
}

/* Returns false if it has to wait for a receive. */
static bool announce(const struct flight *flight, struct mock_endpoint *target)
{
	struct fi_cq_err_entry entry = immediate_entry(flight->immediate, flight->length);

	if (one_in(weather.lost_immediate_odds)) {
		tally.lost_immediates++;
		return true;
	}
	if (personality.family != EFA_DIRECT_WITH_RECEIVES)
		mock_queue_add(target->completions,
			       (struct completion){ .endpoint = target, .entry = entry });
	else if (target->receives)
		mock_receive_end(target, &target->receives, target->receives, entry);
	else
		return false;
	if (one_in(weather.echo_odds))
		network_launch(&(struct flight){ .kind = FLIGHT_ECHO,
						 .from = flight->from,
						 .to = flight->to,
						 .length = flight->length,
						 .immediate = flight->immediate,
						 .expiry = machine.now + ECHO_LIFE });
	return true;
}

static bool knows(const struct mock_endpoint *target, const struct mock_endpoint *initiator)
{
	/* EFA asks no more than this. Without failover, weft promises the endpoint's own address.
	 */
	if (personality.fails_over)
		return mock_nic_knows(target->object.nic, initiator->object.nic);
	for (size_t i = 0; i < target->addresses->count; i++)
		if (target->addresses->endpoints[i] == initiator->id)
			return true;
	return !personality.is_efa;
}

/* tcp checks the key once, and then goes on into a region that has been closed. */
static bool reach(struct flight *flight, const struct mock_endpoint *target, uint64_t access)
{
	if (!knows(target, flight->from)) {
		fail(flight, FI_ENOTCONN, NIC_UNKNOWN_PEER);
		return false;
	}
	if (!flight->target || !personality.is_tcp)
		flight->target = mock_region_reach(target->object.nic, flight->key, flight->address,
						   flight->length, access);
	if (!flight->target)
		fail(flight, FI_EINVAL, NIC_BAD_REMOTE_KEY);
	return flight->target;
}

static void advance_write(struct flight *flight, struct mock_endpoint *target)
{
	size_t left = flight->length - flight->moved;
	size_t part = one_in(4) ? roll((unsigned int)left + 1) : left;

	/* weft takes it that no NIC tears the store of a signal. */
	if (weather.watch && flight->length == sizeof(uint64_t) && part != left)
		part = 0;
	if (weather.loses_payloads && !may_have_lost_its_source(flight))
		arena_touch(0, flight->pieces[0].bytes, flight->copy ? 0 : flight->length,
			    TOUCH_SEND);
	if (!reach(flight, target, FI_REMOTE_WRITE))
		return;
	if (!weather.loses_payloads) {
		arena_touch(target->object.nic, flight->target + flight->moved, part, TOUCH_FILL);
		gather(flight, flight->target + flight->moved, flight->moved, part);
	}
	flight->moved += part;
	flight->has_arrived = part == left && (!flight->has_immediate || announce(flight, target));
}

static void advance_read(struct flight *flight, struct mock_endpoint *target)
{
	if (!reach(flight, target, FI_REMOTE_READ))
		return;
	flight->has_arrived = true;
	/* Its flush may have ended by another NIC. It can only have been a read into scratch. */
	if (flight->was_stopped && !weather.watch) {
		CHECK(!arena_slot_at(flight->pieces[0].bytes));
		arena_settle(target->object.nic);
		return;
	}
	arena_touch(target->object.nic, flight->target, flight->length, TOUCH_FLUSH);
	arena_touch(flight->from->object.nic, flight->pieces[0].bytes, flight->length, TOUCH_FILL);
	memcpy(flight->pieces[0].bytes, flight->target, flight->length);
}

static void advance_echo(struct flight *flight, struct mock_endpoint *target)
{
	if (machine.now <= flight->expiry)
		network_forge_immediate(target->id, flight->immediate, flight->length);
	flight->has_arrived = true;
}

void delivery_advance(struct flight *flight)
{
	static void (*const advance[])(struct flight *, struct mock_endpoint *) = {
		[FLIGHT_SEND] = advance_send,   [FLIGHT_TAGGED] = advance_tagged,
		[FLIGHT_WRITE] = advance_write, [FLIGHT_READ] = advance_read,
		[FLIGHT_ECHO] = advance_echo,
	};
	struct mock_endpoint *target = mock_endpoint_find(flight->to);

	if (!has_local_memory(flight))
		fail(flight, FI_EINVAL, NIC_BAD_LOCAL_KEY);
	else if (!target)
		fail(flight, FI_ENOTCONN, NIC_PEER_GONE);
	else
		advance[flight->kind](flight, target);
}
