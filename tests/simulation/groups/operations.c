/* Puts, gets and flushes: starting them, and what must hold when they end. */
#include "simulation/groups/model.h"
#include "simulation/machine.h"
#include "support/check.h"

/* The origin's name for the window that the part is of. */
static void *handle_of(const struct member *origin, const struct part *part)
{
	return part ? part->window->parts[origin->rank].handle : NULL;
}

static int post_put(struct operation *put, uint32_t flags)
{
	static const struct cell none;
	const struct member *origin = put->origin;
	const struct cell *from = put->source ? put->source : &none;
	const struct cell *to = put->destination ? put->destination : &none;
	bool increments = put->value == 1 && one_in(2);

	if (!put->signal)
		return RMA.iput(origin->group, 0, from->offset, handle_of(origin, from->part),
				from->size, to->offset, handle_of(origin, to->part),
				put->target->rank, flags, &put->request);
	return RMA.iput_signal(origin->group, 0, from->offset, handle_of(origin, from->part),
			       from->size, to->offset, handle_of(origin, to->part),
			       put->target->rank, put->word * sizeof(uint64_t),
			       handle_of(origin, put->signal), increments ? 0 : put->value,
			       increments ? NCCL_SIGNAL_INC : NCCL_SIGNAL_ADD, true, flags,
			       &put->request);
}

static int post_get(struct operation *get, uint32_t flags)
{
	const struct member *origin = get->origin;
	const struct cell *from = get->source, *to = get->destination;

	return RMA.iget(origin->group, 0, from->offset, handle_of(origin, from->part), from->size,
			to->offset, handle_of(origin, to->part), get->target->rank, flags,
			&get->request);
}

static void end_flush(struct member *member)
{
	for (int i = 0; i < member->registered && !group.is_lied_to; i++) {
		const struct part *part = &group.windows[i].parts[member->rank];

		if (part->state == PART_OPEN && part->on_gpu)
			fills_check_flushed(&part->flushing);
	}
	member->is_flushing = false;
}

static int post_flush(struct operation *flush)
{
	struct member *member = flush->origin;

	for (int i = 0; i < member->registered; i++) {
		struct part *part = &group.windows[i].parts[member->rank];

		part->flushing = part->got;
	}
	member->is_flushing = true;

	int result = RMA.iflush(member->group, 0, NULL, member->rank, &flush->request);

	if (!result && !flush->request)
		end_flush(member);
	return result;
}

static struct operation *add(struct operation operation)
{
	CHECK_INT(group.operation_count, <, MAX_OPEN);
	group.operations[group.operation_count] = operation;
	return &group.operations[group.operation_count++];
}

static void note_post(struct operation *operation, int result)
{
	if (member_accepts(operation->origin, result))
		CHECK(operation->request || operation->kind == FLUSH);
	else
		CHECK(!operation->request);
	operation->origin->requests += operation->request != NULL;
	traffic.events++;
}

void operation_start(struct operation operation, uint32_t flags)
{
	struct operation *added = add(operation);

	note_post(added, added->kind == PUT   ? post_put(added, flags)
			 : added->kind == GET ? post_get(added, flags)
					      : post_flush(added));
}

void operation_start_blindly(struct part *source, const struct part *target, bool has_data)
{
	const size_t cell = WORDS * sizeof(uint64_t);
	struct member *origin = source->member;
	struct operation *put =
		add((struct operation){ .origin = origin, .target = target->member });

	note_post(put,
		  RMA.iput_signal(origin->group, 0, cell, source->handle,
				  has_data ? group.largest : 0, cell, handle_of(origin, target),
				  target->member->rank, SCRATCH, handle_of(origin, target), 1,
				  NCCL_SIGNAL_ADD, true, 0, &put->request));
}

static void end_get(struct operation *get)
{
	struct cell *destination = get->destination;

	if (!destination)
		return;
	if (!cell_holds(destination, get->payload))
		FAIL("a get of %zu bytes was done without its data", destination->size);
	fills_merge(&destination->part->got, &destination->fills);
	cell_close(&get->destination);
	tally.gets++;
}

void operation_test(int index)
{
	struct operation *operation = &group.operations[index];
	struct member *origin = operation->origin;
	int done = 0;

	if (!operation->request ||
	    !member_accepts(origin, RMA.test(origin->group, operation->request, &done)) || !done)
		return;
	operation->request = NULL;
	origin->requests--;
	traffic.events++;
	cell_close(&operation->source);
	if (operation->kind == GET)
		end_get(operation);
	if (operation->kind == FLUSH)
		end_flush(origin);
	tally.flushes += operation->kind == FLUSH;
}

void operations_prune(void)
{
	int kept = 0;

	for (int i = 0; i < group.operation_count; i++) {
		const struct operation *operation = &group.operations[i];

		if (!operation->request && !operation->source && !operation->destination &&
		    !operation->signal)
			continue;
		if (kept != i)
			group.operations[kept] = *operation;
		kept++;
	}
	group.operation_count = kept;
}

void operations_release(const struct part *part, bool must_be_complete)
{
	signals_observe();
	for (int i = 0; i < group.operation_count; i++) {
		struct operation *operation = &group.operations[i];
		/* Nothing waits for the last words of a member that is leaving. */
		bool is_due = must_be_complete && operation->origin->state == MEMBER_OPEN;

		if (operation->signal == part && is_due)
			FAIL("a signal was lost to a deregistration that began after it");
		if (operation->signal == part)
			operation->signal = NULL;
		if (operation->source && operation->source->part == part)
			cell_close(&operation->source);
		if (!operation->destination || operation->destination->part != part)
			continue;
		if (is_due && !cell_holds(operation->destination, operation->payload))
			FAIL("a transfer was lost to a deregistration that began after it");
		cell_close(&operation->destination);
	}
}
