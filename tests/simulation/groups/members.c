/* A member's life, from listen to close. Each blocking call is a task. */
#include <stdio.h>
#include <string.h>

#include "simulation/groups/model.h"
#include "simulation/machine.h"
#include "simulation/provider.h"
#include "simulation/run.h"
#include "support/check.h"
#include "support/log.h"

/* After this long weft stops waiting for its peers and its requests, which may fail the group. */
#define PATIENCE MILLISECONDS(2000)
#define PATIENCE_OF_CLOSE MILLISECONDS(700)

enum { BAD_MEMORY_TYPE = 0 };

struct group group;
static struct task tasks[MAX_MEMBERS];

static void print_group(void)
{
	for (const struct member *member = group.members; member < group.members + group.size;
	     member++)
		fprintf(stderr, "rank %d: state %d%s%s%s%s, %d windows, %d requests\n",
			member->rank, member->state, member_is_blocked(member) ? ", blocked" : "",
			member->is_finishing ? ", finishing" : "",
			member->abort_flag ? ", aborted" : "", member->has_failed ? ", failed" : "",
			member->registered, member->requests);
	for (const struct operation *open = group.operations;
	     open < group.operations + group.operation_count; open++)
		fprintf(stderr, "operation of kind %d from %d to %d:%s%s%s\n", open->kind,
			open->origin->rank, open->target->rank, open->request ? " request" : "",
			open->destination ? " data" : "", open->signal ? " signal" : "");
}

void group_begin(uint64_t seed, int size, unsigned int devices)
{
	run_begin(seed, 0);
	traffic.print = print_group;
	memset(group.members, 0, sizeof(group.members));
	group.size = size;
	group.window_count = group.operation_count = 0;
	group.largest = MAX_TRANSFER;
	group.hot_words = WORDS;
	group.may_fail = group.is_doomed = group.is_lied_to = false;
	memory_begin();
	for (int rank = 0; rank < size; rank++) {
		struct member *member = &group.members[rank];

		member->rank = rank;
		member->device = devices >> rank & 1;
		/* Members that shared a communicator's id would see each other's failures. */
		CHECK_OK(RMA.init(&member->instance, rank, (nccl_logger)log_capture));
		CHECK_OK(RMA.listen(member->instance, member->device, member->handle,
				    &member->listener));
	}
}

static void note_failure(struct member *member)
{
	if (!group.may_fail)
		FAIL("rank %d failed, although nothing had disturbed its group", member->rank);
	tally.failures += !member->has_failed;
	traffic.events += !member->has_failed;
	member->has_failed = group.is_doomed = true;
}

bool member_accepts(struct member *member, int result)
{
	provider_check_doorbells();
	if (!result)
		return true;
	note_failure(member);
	if (!member->error)
		member->error = result;
	return false;
}

/* Returns whether the group is sound at that member. */
static bool ask_for_error(struct member *member)
{
	bool has_failed;

	CHECK_OK(RMA.query_last_error(member->group, &has_failed));
	if (has_failed)
		note_failure(member);
	else
		CHECK(!member->has_failed);
	return !has_failed;
}

void member_poll(struct member *member)
{
	member_accepts(member, RMA.progress(member->group));
	ask_for_error(member);
}

bool member_is_blocked(const struct member *member)
{
	return tasks[member->rank].run;
}

static void start_call(struct member *member, void (*call)(void *member), struct part *part)
{
	member->called = part;
	member->called_at = machine.now;
	traffic.events++;
	task_start(&tasks[member->rank], call, member);
}

/* Only an outage may keep a call of a sound group waiting for so long. */
void member_resume(struct member *member)
{
	bool is_closing = member->state == MEMBER_CLOSING;

	if ((is_closing || (member->called && member->called->state == PART_DEREGISTERING)) &&
	    machine.now - member->called_at >= (is_closing ? PATIENCE_OF_CLOSE : PATIENCE)) {
		if (!group.may_fail && !personality.fails_over && !is_closing) {
			print_group();
			FAIL("a deregistration of rank %d has waited in vain", member->rank);
		}
		group.may_fail |= personality.fails_over;
	}
	task_resume(&tasks[member->rank]);
	traffic.events += !member_is_blocked(member);
}

static void call_connect(void *argument)
{
	struct member *member = argument;
	void *handles[MAX_MEMBERS];

	for (int rank = 0; rank < group.size; rank++)
		handles[rank] = group.members[rank].handle;
	member_accepts(member, RMA.connect(member->instance, handles, group.size, member->rank,
					   member->listener, &member->group, &member->abort_flag));
	CHECK(!member->group == member->has_failed);
	CHECK_OK(RMA.close_listen(member->listener));
	member->state = member->group ? MEMBER_OPEN : MEMBER_GONE;
}

void member_connect(struct member *member)
{
	member->state = MEMBER_CONNECTING;
	start_call(member, call_connect, NULL);
}

static void call_register(void *argument)
{
	struct member *member = argument;
	struct part *part = member->called;
	const struct window *window = part->window;
	int type = part->on_gpu ? NCCL_PTR_CUDA : NCCL_PTR_HOST;
	int result = RMA.reg_mr_sym(
		member->group, part->start, part->size,
		window->refusing_member == member->rank ? BAD_MEMORY_TYPE : type,
		window->is_never_reset ? NCCL_MR_SIGNAL_NEVER_RESET : 0, &part->handle);

	CHECK(!part->handle == !!result);
	if (!result) {
		CHECK(window->refusing_member < 0 || group.is_lied_to);
		part->state = PART_OPEN;
		tally.windows++;
		return;
	}
	if (ask_for_error(member))
		CHECK(window->refusing_member >= 0 || group.is_lied_to);
	operations_release(part, false);
	part_release(part);
}

void member_register_next(struct member *member)
{
	struct part *part = &group.windows[member->registered++].parts[member->rank];

	part_prepare(part);
	start_call(member, call_register, part);
}

static void call_deregister(void *argument)
{
	struct member *member = argument;
	struct part *part = member->called;

	CHECK_OK(RMA.dereg_mr_sym(member->group, part->handle));
	operations_release(part, ask_for_error(member) && !group.may_fail);
	part_release(part);
}

void member_deregister(struct part *part)
{
	part->state = PART_DEREGISTERING;
	start_call(part->member, call_deregister, part);
}

static void call_close(void *argument)
{
	struct member *member = argument;

	CHECK_OK(member->group ? RMA.close_group(member->group)
			       : RMA.close_listen(member->listener));
	for (int i = 0; i < member->registered; i++) {
		struct part *part = &group.windows[i].parts[member->rank];

		if (part->state != PART_OPEN)
			continue;
		operations_release(part, false);
		part_release(part);
	}
	member->state = MEMBER_GONE;
}

void member_close(struct member *member)
{
	for (int i = 0; i < group.operation_count; i++) {
		struct operation *operation = &group.operations[i];

		if (operation->origin != member || !operation->request)
			continue;
		operation->request = NULL;
		tally.cut_off++;
	}
	member->state = MEMBER_CLOSING;
	member->is_finishing = true;
	start_call(member, call_close, NULL);
}

void group_tick(void)
{
	signals_observe();
	run_tick();
	provider_check_doorbells();
	signals_observe();
	operations_prune();
}

void group_finish_calls(void)
{
	for (bool is_any_blocked = true; is_any_blocked; group_tick()) {
		is_any_blocked = false;
		for (int rank = 0; rank < group.size; rank++) {
			if (!member_is_blocked(&group.members[rank]))
				continue;
			member_resume(&group.members[rank]);
			is_any_blocked = true;
		}
	}
}

void group_end(void)
{
	memset(weather.errors, 0, sizeof(weather.errors));
	weather.is_frozen = false;
	weather.jammed_nics = 0;
	group.may_fail = true;
	for (int rank = 0; rank < group.size; rank++)
		group.members[rank].abort_flag = 1;
	group_finish_calls();
	for (int rank = 0; rank < group.size; rank++)
		if (group.members[rank].state != MEMBER_GONE)
			member_close(&group.members[rank]);
	group_finish_calls();
	for (int rank = 0; rank < group.size; rank++)
		CHECK_OK(RMA.finalize(group.members[rank].instance));
	memory_end();
	run_end();
}
