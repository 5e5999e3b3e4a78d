#include "sweep/pair.h"

#include <string.h>
#include <unistd.h>

#include "support/suite.h"
#include "sweep/ledger.h"
#include "sweep/lockstep.h"
#include "sweep/trial.h"

enum { MAX_WINDOWS = 8, MAX_OPEN = 8, LINGERING_TURNS = 32 };

/* After a fault and so many turns, a rank is waiting for a time-out. */
enum { PATIENT_TURNS = 100 };

static struct member {
	struct rma_group group;
	char handle[HANDLE_BYTES];
	struct window windows[MAX_WINDOWS];
	void *requests[MAX_OPEN];
	int window_count, open, meetings, warnings;
	bool has_listened, has_error, has_ended;
} members[SIDES];

static void (*given_scenario)(void);
static _Thread_local enum side own_side;

#define OWN (&members[own_side])
#define OTHER (&members[own_side == SENDER ? RECEIVER : SENDER])
#define SUCCEEDS(call) (!OWN->has_error && note_result(AS(own_side, call)))

int pair_rank(void)
{
	return own_side == RECEIVER;
}

bool pair_has_failed(void)
{
	return OWN->has_error;
}

static void count_warning(bool is_warning, const char *text)
{
	fprintf(stderr, "rank %d %s %s\n", acting == RECEIVER, is_warning ? "WARN" : "INFO", text);
	CHECK(!is_warning || trial_may_complain());
	members[acting].warnings += is_warning;
}

/* Each rank's error must come with a warning of its own. */
static bool note_result(long result)
{
	if (!result)
		return true;
	if (!trial_may_complain())
		FAIL("error %ld, with no fault to explain it", result);
	if (!OWN->warnings)
		FAIL("error %ld of rank %d came without a warning", result, pair_rank());
	OWN->has_error = outcome->gave_error = true;
	return false;
}

static void make_pass(int turn)
{
	struct member *own = OWN;
	int kept = 0;

	for (int i = 0; i < own->open; i++) {
		bool done;

		if (SUCCEEDS(rma_test(&own->group, own->requests[i], &done)) && !done)
			own->requests[kept++] = own->requests[i];
	}
	own->open = kept;
	if (own->group.context && SUCCEEDS(rma_progress(&own->group)))
		ledger_check_group(own->group.comm);
	lockstep_turn();
	if (turn > PATIENT_TURNS && outcome->failed_call && trial_may_complain())
		lockstep_hurry();
}

#define AWAIT(condition)                                            \
	for (int turn = 0; !OWN->has_error && !(condition); turn++) \
	make_pass(turn)

void pair_meet(void)
{
	OWN->meetings += !OWN->has_error;
	AWAIT(OTHER->meetings >= OWN->meetings || OTHER->has_ended);
}

void pair_begin_faults(void)
{
	pair_meet();
	if (own_side == SENDER)
		faults_begin();
}

void pair_end_faults(void)
{
	pair_meet();
	if (own_side == SENDER && !OWN->has_error)
		faults_end();
}

/* NCCL exchanges the handles, and gives up if a rank has none. */
static bool exchange_handles(void)
{
	OWN->has_listened = true;
	AWAIT(OTHER->has_listened || OTHER->has_ended);
	OWN->has_error = !OTHER->has_listened;
	return OTHER->has_listened;
}

void pair_connect(void)
{
	struct rma_group *group = &OWN->group;
	void *handles[] = { members[SENDER].handle, members[RECEIVER].handle }, *listener;

	*group =
		(struct rma_group){ rma_in_library(NULL, RMA_15), .rank = pair_rank(), .ranks = 2 };
	if (SUCCEEDS(rma_init(&group->rma, own_side)) &&
	    SUCCEEDS(rma_listen(&group->rma, 0, OWN->handle, &listener)) && exchange_handles() &&
	    SUCCEEDS(rma_connect(group, handles, listener, NULL))) {
		CHECK_OK(AS(own_side, rma_close_listen(&group->rma, listener)));
		CHECK_OK(AS(own_side, rma_create_context(group, 1)));
	}
}

struct window *pair_register(int memory, size_t size, int flags)
{
	CHECK_INT(OWN->window_count, <, MAX_WINDOWS);

	struct window *window = &OWN->windows[OWN->window_count++];

	window->buffer = buffer_alloc(memory, size);

	int fd = memory == MEMORY_GPU ? gpu_export(window->buffer.data, size) : -1;

	if (memory == MEMORY_GPU)
		gpu_zero(window->buffer.data, size);
	if (SUCCEEDS(rma_register_by(&OWN->group, &window->buffer, fd, flags, &window->handle)))
		ledger_check_group(OWN->group.comm);
	if (fd >= 0)
		CHECK_OK(close(fd));
	return window;
}

void pair_post(struct rma_call call)
{
	CHECK_INT(OWN->open, <, MAX_OPEN);
	if (SUCCEEDS(rma_post(&OWN->group, &call, &OWN->requests[OWN->open])))
		OWN->open += OWN->requests[OWN->open] != NULL;
}

void pair_drain(void)
{
	AWAIT(!OWN->open);
}

uint64_t pair_peek_word(const struct window *window, size_t offset)
{
	uint64_t value;

	if (window->buffer.memory == MEMORY_GPU)
		gpu_memcpy(&value, window->buffer.data + offset, sizeof(value));
	else
		memcpy(&value, window->buffer.data + offset, sizeof(value));
	return value;
}

uint64_t pair_await_word(const struct window *window, size_t offset)
{
	AWAIT(pair_peek_word(window, offset));
	return pair_peek_word(window, offset);
}

void pair_linger(void)
{
	AWAIT(turn == LINGERING_TURNS);
}

static void poison(struct window *window)
{
	if (!window->is_poisoned)
		payload_poison(buffer_whole(&window->buffer));
	window->is_poisoned = true;
	window->handle = NULL;
}

static void deregister(struct window *window)
{
	if (window->handle)
		CHECK_OK(AS(own_side, rma_deregister(&OWN->group, window->handle)));
	poison(window);
}

void pair_abort(void)
{
	struct member *own = OWN;

	if (own->group.comm) {
		ledger_check_group(own->group.comm);
		CHECK_OK(AS(own_side, rma_close(&own->group)));
	}
	own->group.comm = own->group.context = NULL;
	own->has_error = true;
	for (int i = 0; i < own->window_count; i++)
		poison(&own->windows[i]);
}

/* As in an abort, a listener is left to finalize. */
static void run_member(enum side side)
{
	own_side = side;
	gpu_enter();
	given_scenario();
	for (int i = 0; i < OWN->window_count; i++)
		deregister(&OWN->windows[i]);
	pair_abort();
	if (OWN->group.rma.instance)
		CHECK_OK(AS(side, rma_finalize(&OWN->group.rma)));
	OWN->has_ended = true;
}

void pair_run(void (*scenario)(void))
{
	given_scenario = scenario;
	log_divert(count_warning);
	faults_spare(RECEIVER);
	lockstep_run_both(run_member);
	for (enum side side = SENDER; side < SIDES; side++)
		for (int i = 0; i < members[side].window_count; i++) {
			const struct window *window = &members[side].windows[i];

			payload_check_poison(buffer_whole(&window->buffer));
			buffer_free(&window->buffer);
		}
}
