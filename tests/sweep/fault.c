#include "sweep/fault.h"

/* A post that was refused for ever could not go unnoticed, so every third try gets through. */
enum { TRIES_PER_POST = 3 };

struct outcome *outcome;
_Thread_local enum side acting;

static bool is_counting;
static enum side spared;

enum side act_as(enum side side)
{
	enum side before = acting;

	acting = side;
	return before;
}

void faults_begin(void)
{
	is_counting = true;
}

void faults_end(void)
{
	is_counting = false;
}

void faults_spare(enum side side)
{
	spared = side;
}

static bool is_target(enum fault_kind kind)
{
	return acting && kind == outcome->plan.kind && acting == outcome->plan.side;
}

bool fault_lasts(enum fault_kind kind)
{
	static unsigned int tries;

	if (!is_target(kind) || !outcome->failed_call || !outcome->plan.persists)
		return false;
	return kind != FAULT_REFUSAL || ++tries % TRIES_PER_POST;
}

bool fault_strikes(enum fault_kind kind, const char *call)
{
	if (!acting || acting == spared || !is_counting ||
	    ++outcome->points[kind][acting] != outcome->plan.position || !is_target(kind))
		return fault_lasts(kind);
	outcome->failed_call = call;
	return true;
}
