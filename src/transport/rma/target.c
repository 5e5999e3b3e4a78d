#include "transport/rma/target.h"

#include <stdlib.h>

#include "transport/conn/handshake_tx.h"
#include "transport/rma/origin.h"
#include "transport/rma/publish.h"

enum {
	ACKS_PER_CREDIT = 4,
	/* NCCL has at most 256 operations open for each of its contexts. */
	MAX_ANSWERS = 1 << 20,
};

/* This and the next four return false if the write has to wait, or the group has failed. */
static bool refuse(struct link *link, const char *what)
{
	link_fail_violation(link, what);
	return false;
}

static ALWAYS_INLINE bool take_signal(struct link *link, struct signal signal)
{
	struct window *window = group_find_window(link->group, signal.window);

	/* A deregistration does not wait for a rank that has left, nor for long for any other. */
	if (unlikely(!window))
		return (signal.window && signal.window <= link->group->announcement.number) ||
		       refuse(link, "a signal for a window that was never registered");
	if (unlikely(!range_fits(signal.offset, sizeof(uint64_t), window->size) ||
		     ((uintptr_t)window->region->start + signal.offset) % sizeof(uint64_t)))
		return refuse(link, "a signal for what is no word of its window");
	return publish_add(link, window, signal.offset, signal.value);
}

static bool define_signal(struct link *link, unsigned int action, struct signal signal)
{
	if (action < ACTION_FIRST_SIGNAL || action >= ACTION_FIRST_SIGNAL + WIRE_SIGNALS)
		return refuse(link, "a malformed signal");
	if (!link->target.defined)
		link->target.defined = calloc(WIRE_SIGNALS, sizeof(signal));
	if (link->target.defined)
		link->target.defined[action - ACTION_FIRST_SIGNAL] = signal;
	else
		group_fail(link->group, NULL, (struct failure){ .cause = CAUSE_NO_MEMORY });
	return link->target.defined;
}

static void answered(struct rma_request *request)
{
	request->link->target.answers--;
	rma_request_return(request);
}

static bool take_get(struct link *link, const struct wire_record *record)
{
	struct window *from = group_find_window(link->group, record->window);
	struct window *into = group_find_window(link->group, record->into.window);
	uint32_t size = record->into.size;

	if (!from || !into || into == link->group->mailbox)
		return refuse(link, "a get for a window that is not registered");
	if (!into->is_complete)
		return false;
	if (!size || !range_fits(record->offset, size, from->size) ||
	    !range_fits(record->into.offset, size, into->parts[link->rank].size) ||
	    link->target.answers == MAX_ANSWERS)
		return refuse(link, "a get that does not fit its window");
	if (link_has_left(link))
		return true;

	struct rma_request *request = rma_request_take(link->group);

	if (!request)
		return false;
	*request = (struct rma_request){
		.link = link,
		.kind = RMA_ANSWER,
		.local = { from, record->offset },
		.remote = { into, record->into.offset },
		.size = size,
		.finished = answered,
	};
	link->target.answers++;
	origin_start(request);
	return true;
}

static bool take_record(struct link *link, uint32_t place)
{
	const struct group *group = link->group;
	const struct wire_record *records = (struct wire_record *)group->mailbox->region->start;
	/* A copy, since the peer could change it between a check and its use. */
	struct wire_record record = records[link->rank * group->credit + place];
	struct signal signal = { record.offset, record.value, record.window };

	FORGET_LOADS();
	if (record.kind == RECORD_GET && group->policy->confirms)
		return take_get(link, &record);
	if (record.kind != RECORD_SIGNAL)
		return refuse(link, "a malformed record");
	return (!record.defines || define_signal(link, record.defines, signal)) &&
	       take_signal(link, signal);
}

static bool act(struct link *link, unsigned int action, uint32_t place)
{
	if (action == ACTION_NONE)
		return true;
	if (action == ACTION_RECORD)
		return take_record(link, place);
	if (action == ACTION_ANSWER)
		return origin_take_answer(link) || refuse(link, "an answer to no get");
	/* An entry that was never defined has window 0, which there never is. */
	return link->target.defined
		       ? take_signal(link, link->target.defined[action - ACTION_FIRST_SIGNAL])
		       : refuse(link, "a signal that it has not defined");
}

void target_resume(struct link *link)
{
	struct link_target *target = &link->target;
	const struct group *group = link->group;

	while (!group->failure.cause) {
		uint32_t place = target->retired & (group->credit - 1);

		if (!target->arrivals[place] || !act(link, target->arrivals[place] - 1u, place))
			break;
		target->arrivals[place] = 0;
		target->retired++;
	}

	uint64_t unacknowledged = target->retired - target->acknowledged;

	if (unacknowledged && !link->connection.is_ending &&
	    (unacknowledged * ACKS_PER_CREDIT >= group->credit || group->policy->confirms)) {
		target->acknowledged = target->retired;
		handshake_queue(&link->connection, WIRE_ACK);
	}
}

void target_take_immediate(struct group *group, struct iface *iface, uint64_t bits, size_t length)
{
	uint32_t place = (uint32_t)bits >> ACTION_BITS, rank = place >> group->rank_shift;
	unsigned int action = bits % (1u << ACTION_BITS);

	if (unlikely(!group->is_connected || rank > group->ranks))
		return;

	struct link *link = group->links[rank];
	uint32_t lead = (place - (uint32_t)link->target.retired) & group->sequence_mask;
	uint16_t *arrival = &link->target.arrivals[place & (group->credit - 1)];

	/* Late or repeated. */
	if (unlikely(lead >= group->credit || *arrival))
		return;
	if (action != ACTION_RECORD && link != group->loopback)
		tally_add(&iface->received,
			  group->lane->provider->length_in_immediate ? bits >> 32 : length);
	*arrival = (uint16_t)(action + 1);
	if (!lead)
		target_resume(link);
}

void target_take_store(struct link *loopback, uint64_t sequence)
{
	if (target_has_write(loopback, sequence))
		return;
	loopback->target.arrivals[sequence & (loopback->group->credit - 1)] = ACTION_NONE + 1;
	target_resume(loopback);
}

bool target_has_write(const struct link *link, uint64_t sequence)
{
	uint32_t credit = link->group->credit;

	return sequence < link->target.retired || (sequence - link->target.retired < credit &&
						   link->target.arrivals[sequence & (credit - 1)]);
}

bool group_do_deferred(struct group *group)
{
	bool progressed = false;

	while (!group->failure.cause &&
	       ((!list_is_empty(&group->due_words) && publish_due(group)) ||
		!list_is_empty(&group->unblocked))) {
		progressed = true;
		while (!list_is_empty(&group->unblocked))
			target_resume(
				owner_of(list_pop(&group->unblocked), struct link, target.in_word));
	}
	if (unlikely(group->failure.cause))
		publish_stop(group);
	return (group->staged_count && post_staged(group)) || progressed;
}
