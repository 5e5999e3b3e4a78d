/* A side's sends, receives and flushes, and what each must have done when it ends. */
#include <string.h>

#include "simulation/flow.h"
#include "simulation/machine.h"
#include "support/check.h"
#include "support/payload.h"

/* Any of its group, as long as messages with the same tag stay in order. */
static int choose_message(const struct side *sender)
{
	const struct message *group = &sender->flow->messages[sender->next];
	int chosen = (int)roll(group->group);

	while (group[chosen].is_sent)
		chosen = (chosen + 1) % group->group;
	for (int i = chosen; i--;)
		if (!group[i].is_sent && group[i].tag == group[chosen].tag)
			chosen = i;
	return sender->next + chosen;
}

static void note_sent(struct side *sender, int number)
{
	struct message *messages = sender->flow->messages, *group = &messages[sender->next];

	messages[number].is_sent = true;
	for (int i = 0; i < group->group; i++)
		if (!group[i].is_sent)
			return;
	sender->next += group->group;
}

static void hand_back(struct job *job)
{
	for (int i = 0; i < job->count; i++) {
		slot_close(job->slots[i]);
		job->holdings[i]->buffers--;
	}
}

static bool prepare(struct side *side, struct job *job)
{
	struct flow *flow = side->flow;
	bool sends = side->end.sends;
	int count = sends ? 1 : flow->messages[side->next].group;

	*job = (struct job){ .first = sends ? choose_message(side) : side->next };
	for (int i = 0; i < count; i++, job->count++) {
		const struct message *message = &flow->messages[job->first + i];

		if (!holding_lend(side, sends ? message->size : message->capacity, &job->slots[i],
				  &job->holdings[i])) {
			hand_back(job);
			return false;
		}
		job->slots[i]->slice.tag = message->tag;
	}
	if (sends)
		payload_write(job->slots[0]->slice, flow->seed + job->first);
	return true;
}

static void list_slices(const struct job *job, struct slice *slices)
{
	for (int i = 0; i < job->count; i++)
		slices[i] = job->slots[i]->slice;
}

static void start(struct side *side, struct job *job)
{
	struct slice slices[MAX_GROUP];

	list_slices(job, slices);
	side_accepts(side, side->end.sends
				   ? net_isend(&side->end, slices, &job->request)
				   : net_irecv(&side->end, job->count, slices, &job->request));
	if (!job->request)
		return;
	traffic.events++;
	if (side->end.sends)
		note_sent(side, job->first);
	else
		side->next += job->count;
}

void job_post(struct side *side)
{
	struct job *job = &side->jobs[side->job_count];

	if (side->job_count && !job[-1].request && !job[-1].is_flush) {
		start(side, job - 1);
	} else if (side->job_count < side->depth && side->next < side->flow->message_count &&
		   prepare(side, job)) {
		side->job_count++;
		start(side, job);
	}
}

static int delivered_size(const struct message *message)
{
	return message->size < message->capacity ? message->size : message->capacity;
}

/* From v9 on, a send that was cut short may not have learnt of it. */
static void check_send(const struct flow *flow, const struct job *job, int size)
{
	const struct message *message = &flow->messages[job->first];
	bool is_exact = flow->sender.end.net.version < 9 || flow->receiver.end.net.version < 9;

	payload_check(job->slots[0]->slice, message->size, flow->seed + job->first);
	CHECK(size >= 0 && size <= message->size);
	if (!flow->is_lied_to && (is_exact || size != message->size))
		CHECK_INT(size, ==, delivered_size(message));
}

static void check_receive(const struct flow *flow, const struct job *job, const int *sizes)
{
	for (int i = 0; i < job->count; i++) {
		const struct message *message = &flow->messages[job->first + i];

		CHECK(sizes[i] >= 0 && sizes[i] <= message->capacity);
		if (flow->is_lied_to)
			continue;
		CHECK(message->is_sent);
		CHECK_INT(sizes[i], ==, delivered_size(message));
		payload_check(job->slots[i]->slice, sizes[i], flow->seed + job->first + i);
	}
}

static void finish(struct side *side, struct job *job)
{
	for (int i = 0; i < job->count && job->is_flush && !side->flow->is_lied_to; i++)
		fills_check_flushed(&job->slots[i]->fills);
	tally.flushes += job->is_flush;
	tally.messages += side->end.sends ? 0 : job->count;
	side->finished += job->count;
	hand_back(job);
	memmove(job, job + 1, (size_t)(&side->jobs[--side->job_count] - job) * sizeof(*job));
}

static void flush(struct side *side, struct job *job)
{
	struct slice slices[MAX_GROUP];

	list_slices(job, slices);
	for (int i = 0; i < job->count; i++)
		slices[i].size = job->sizes[i];
	traffic.events++;
	if (side_accepts(side, net_iflush(&side->end, job->count, slices, &job->request)) &&
	    !job->request)
		finish(side, job);
}

static void note_done(struct side *side, struct job *job)
{
	traffic.events++;
	machine_note(machine.now ^ (uint64_t)job->first << 48);
	job->request = NULL;
	if (side->end.sends) {
		check_send(side->flow, job, job->sizes[0]);
	} else if (!job->is_flush) {
		check_receive(side->flow, job, job->sizes);
		job->is_flush = side->memory == MEMORY_GPU || side->always_flushes;
		if (job->is_flush)
			return;
	}
	finish(side, job);
}

void job_test(struct side *side, struct job *job)
{
	int count = job->is_flush ? 0 : job->count;
	bool done;

	if (!job->request)
		(job->is_flush ? flush : start)(side, job);
	else if (side_accepts(side,
			      net_test(&side->end.net, job->request, &done, count, job->sizes)) &&
		 done)
		note_done(side, job);
}
