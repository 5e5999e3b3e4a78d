/* What a member does next: anything that a correct program may. */
#include "simulation/audit.h"
#include "simulation/groups/model.h"
#include "simulation/machine.h"
#include "support/log.h"

static struct {
	int windows;             /* to register, in all */
	unsigned int churn_odds; /* of a new window, or the end of one, at each turn */
	unsigned int aggregate_odds;
	bool failed_members_stay; /* until all have failed, so none learns of it by their closing */
} conduct;

void conduct_begin(int operations, int windows)
{
	conduct.windows = windows;
	conduct.churn_odds =
		2 + ((unsigned int)operations << (1 + roll(4))) / (unsigned int)windows;
	conduct.aggregate_odds = roll(4);
	conduct.failed_members_stay = one_in(2);
	group.hot_words = one_in(2) ? 2 + (int)roll(4) : WORDS;
	for (int rank = 0; rank < group.size; rank++) {
		group.members[rank].budget = one_in(8) ? 0 : (int)roll(2 * operations);
		group.members[rank].depth = 1 << roll(6);
	}
}

static bool is_usable(const struct member *origin, const struct part *part)
{
	return part->size && part->window->parts[origin->rank].state == PART_OPEN &&
	       part->state <= PART_OPEN && !part->member->is_finishing;
}

/* One of the holder's that the origin may name now, or NULL. */
static struct part *draw_part(const struct member *origin, const struct member *holder)
{
	for (int i = 0, first = (int)roll(origin->registered); i < origin->registered; i++) {
		struct part *part =
			&group.windows[(first + i) % origin->registered].parts[holder->rank];

		if (is_usable(origin, part))
			return part;
	}
	return NULL;
}

static size_t draw_size(void)
{
	unsigned int largest = (unsigned int)group.largest;

	return one_in(4) ? 128 * (1 + roll(largest / 128)) : 1 + roll(one_in(2) ? 64 : largest);
}

/* Leaves both cells NULL unless there is room at both ends. */
static void draw_data(struct operation *operation)
{
	struct part *local = draw_part(operation->origin, operation->origin);
	struct part *remote = draw_part(operation->origin, operation->target);
	bool is_get = operation->kind == GET;
	size_t size = draw_size();

	/* With failover the target answers a get by a put, so it must still have both windows. */
	if (!local || !remote ||
	    (is_get && local->window->parts[operation->target->rank].state > PART_OPEN))
		return;
	operation->payload = roll(UINT16_MAX);
	operation->source =
		cell_open(is_get ? remote : local, CELL_SOURCE, size, operation->payload);
	if (operation->source)
		operation->destination =
			cell_open(is_get ? local : remote, CELL_DESTINATION, size, 0);
	if (!operation->destination)
		cell_close(&operation->source);
}

static void draw_signal(struct operation *put)
{
	struct part *part = draw_part(put->origin, put->target);

	put->word = SCRATCH + 1 + (int)roll(group.hot_words - 1);
	put->value = part ? signal_draw_value(put->origin, part, put->word) : 0;
	put->signal = put->value ? part : NULL;
}

/* Such as a credit that nobody waits for. Its target may have deregistered the window, or left. */
static void send_needless_signal(struct member *origin, const struct member *target)
{
	struct part *own = draw_part(origin, origin);

	if (own && own->window->parts[target->rank].size)
		operation_start_blindly(own, &own->window->parts[target->rank], false);
}

static void start_operation(struct member *origin)
{
	struct operation operation = { .kind = one_in(5) ? GET : PUT,
				       .origin = origin,
				       .target = &group.members[roll(group.size)] };

	origin->budget--;
	if (one_in(16)) {
		send_needless_signal(origin, operation.target);
		return;
	}
	if (one_in(12) && !origin->is_flushing) {
		operation_start(
			(struct operation){ .kind = FLUSH, .origin = origin, .target = origin }, 0);
		return;
	}
	if (!one_in(5))
		draw_data(&operation);
	if (!operation.source)
		operation.kind = PUT;
	if (operation.kind == PUT && (!operation.source || one_in(2)))
		draw_signal(&operation);
	operation_start(operation, conduct.aggregate_odds && !one_in(1u << conduct.aggregate_odds)
					   ? NCCL_RMA_AGGREGATE
					   : 0);
}

static void test_some(struct member *member)
{
	for (int i = 0; i < group.operation_count; i++)
		if (group.operations[i].origin == member && !one_in(4))
			operation_test(i);
}

/* NCCL's proxy thread, and the kernel that feeds it. */
static void drive(struct member *member)
{
	struct part *own = draw_part(member, member);

	if (own && one_in(2))
		signal_try_reset(own, SCRATCH + 1 + (int)roll(group.hot_words - 1));
	for (unsigned int burst = own && one_in(2) ? 1 + roll(member->depth) : 0;
	     burst && member->budget && member->requests < member->depth && !member->has_failed &&
	     group.operation_count < MAX_OPEN - 1;
	     burst--)
		start_operation(member);
	/* It may never have a window again. */
	if ((!own && !member_is_blocked(member)) || group.operation_count >= MAX_OPEN - 1)
		member->budget = member->budget * 127 / 128;
	if (one_in(2))
		test_some(member);
	if (one_in(2))
		member_poll(member);
}

static void plan_window(void)
{
	for (int rank = 0; rank < group.size; rank++)
		if (group.members[rank].is_finishing)
			return;

	struct window *window = group.window_count < conduct.windows ? window_plan() : NULL;
	bool on_gpu = !one_in(3);

	if (!window)
		return;
	window->is_never_reset = one_in(3);
	window->refusing_member = one_in(16) ? (int)roll(group.size) : -1;
	for (int rank = 0; rank < group.size; rank++) {
		window->parts[rank].on_gpu = audit_gpu_is_offered() && on_gpu != one_in(16);
		if (one_in(32))
			window->parts[rank].size = 0;
	}
}

static bool is_needed(const struct part *part)
{
	for (const struct operation *open = group.operations;
	     open < group.operations + group.operation_count; open++)
		if (open->signal == part || (open->source && open->source->part == part) ||
		    (open->destination && open->destination->part == part))
			return true;
	return false;
}

/* A window that is of no more use may stay registered to the end. NULL if none has to go. */
static struct part *find_part_to_deregister(struct member *member)
{
	for (int i = 0; i < member->registered; i++) {
		struct part *part = &group.windows[i].parts[member->rank];

		if (part->state == PART_OPEN &&
		    (member->is_finishing ? is_needed(part) || one_in(2)
					  : part->window->is_retiring && one_in(4)))
			return part;
	}
	return NULL;
}

static bool all_members(bool (*holds)(const struct member *member))
{
	for (int rank = 0; rank < group.size; rank++)
		if (!holds(&group.members[rank]))
			return false;
	return true;
}

static bool has_spent_budget(const struct member *member)
{
	return !member->budget || member->is_finishing;
}

static bool knows_of_failure(const struct member *member)
{
	return member->has_failed || member->state >= MEMBER_CLOSING;
}

static bool has_gone(const struct member *member)
{
	return member->state == MEMBER_GONE;
}

/* As a kernel would, which makes a signal that is lost show as a hang. */
static bool awaits_signal(const struct member *member)
{
	for (int i = 0; i < group.operation_count; i++)
		if (group.operations[i].signal && group.operations[i].target == member &&
		    group.operations[i].signal->window->is_never_reset)
			return true;
	return false;
}

static void finish(struct member *member)
{
	struct part *part = find_part_to_deregister(member);

	member->budget = 0;
	if (part)
		member_deregister(part);
	else if (!member->requests || member->has_failed || one_in(4))
		member_close(member);
}

/* The program's own thread, between its blocking calls. */
static void manage(struct member *member)
{
	struct part *part;

	if (member->has_failed) {
		member->is_finishing = true;
		if (!conduct.failed_members_stay || all_members(knows_of_failure))
			finish(member);
	} else if (member->registered < group.window_count) {
		member_register_next(member);
	} else if (member->is_finishing) {
		if (!group.is_doomed && !awaits_signal(member))
			finish(member);
	} else if ((part = find_part_to_deregister(member))) {
		member_deregister(part);
	} else if (one_in(draw_part(member, member) ? conduct.churn_odds / 2 + 2 : 2)) {
		plan_window();
	} else if (group.window_count && one_in(conduct.churn_odds)) {
		group.windows[roll(group.window_count)].is_retiring = true;
	} else if (!member->budget) {
		member->is_finishing = all_members(has_spent_budget) || one_in(128);
	}
}

void conduct_step(struct member *member)
{
	if (member->state == MEMBER_LISTENING)
		member_connect(member);
	else if (member->state == MEMBER_OPEN && !member->pause && one_in(2))
		drive(member);
	else if (member_is_blocked(member))
		member_resume(member);
	else if (member->state == MEMBER_OPEN)
		manage(member);
	if (member->pause)
		member->pause--;
	else if (one_in(traffic.pause_odds))
		member->pause = roll(40);
	log_take_warnings("");
}

bool group_has_ended(void)
{
	return all_members(has_gone);
}
