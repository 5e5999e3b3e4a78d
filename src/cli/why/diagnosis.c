/*
 * The order of the explanations. A fault that can be seen comes before any that is inferred, since
 * a stopped rank or a dead NIC also makes other ranks fall behind.
 */
#include "cli/why/diagnosis.h"

#include <stdlib.h>

#include "base/macros.h"
#include "cli/stats/survey.h"
#include "cli/texts.h"
#include "cli/why/absence.h"
#include "cli/why/collectives.h"
#include "cli/why/lag.h"
#include "cli/why/paths.h"
#include "cli/why/settings.h"
#include "cli/why/stragglers.h"
#include "cli/why/waits.h"

/* Adds the other's suspects after its own, and frees it. */
static void take_over(struct verdict *verdict, struct verdict *other, const char *doubt)
{
	if (verdict->cause && other->cause)
		verdict_doubt(verdict, doubt);
	verdict_doubt(verdict, other->doubt);
	for (size_t i = 0; i < other->suspect_count; i++)
		verdict_blame(verdict, other->cause, other->suspects[i]);
	for (size_t i = 0; i < other->evidence_count; i++)
		verdict_add_evidence(verdict, "%s", other->evidence[i]);
	verdict_free(other);
}

static bool is_connecting(const struct job *job)
{
	job_for_each(rank, job)
		rank_for_each_condition(condition, rank)
			if (condition->state == WEFT_STATS_LISTENING &&
			    job_is_held_by(job, condition))
				return true;
	return false;
}

static bool has_run_long(const struct job *job)
{
	const struct rank *rank = job->ranks[0];

	for (size_t i = 0; i < rank->membership_count; i++)
		if (rank->memberships[i].count > WEFT_STATS_RECENT)
			return true;
	return !rank->membership_count;
}

/*
 * Ranks that have chosen different algorithms all wait, and may do so in the middle of connecting.
 */
static void follow_waits(const struct job *job, struct verdict *verdict)
{
	struct verdict free_ranks = { 0 }, settings = { 0 };
	enum freedom freedom = waits_blame_free(job, &free_ranks);
	bool settings_differ = settings_blame_difference(job, &settings);

	if (settings_differ && !is_connecting(job) && has_run_long(job))
		verdict_doubt(&settings,
			      "the job has run many collectives with these settings, and a GPU "
			      "that hangs looks the same");
	if (settings_differ && freedom < FREEDOM_WAITED_FOR)
		verdict_free(&free_ranks);
	else if (freedom == FREEDOM_BEHIND && !is_connecting(job))
		verdict_free(&settings);
	take_over(verdict, &free_ranks, NULL);
	take_over(verdict, &settings,
		  "the ranks also differ in a setting, which can have the same effect");
}

/* Waits of different moments need not belong to one chain. */
static bool reports_are_far_apart(const struct job *job)
{
	double first = job->ranks[0]->node->time, last = first;

	job_for_each(rank, job) {
		first = MIN(first, rank->node->time);
		last = MAX(last, rank->node->time);
	}
	return last - first > job->longest_wait;
}

static void infer(const struct job *job, const struct collectives *collectives,
		  struct verdict *verdict)
{
	if (collectives_blame_difference(collectives, verdict) && !verdict->doubt)
		return;

	/* If no rank that is seen is behind, the likeliest suspect is one that is not seen. */
	bool unseen_come_first = !lag_is_seen(job);

	if (unseen_come_first)
		absence_blame_unseen(job, verdict);
	if (verdict->cause || !lag_blame_crossing(job, verdict))
		follow_waits(job, verdict);
	if (!unseen_come_first)
		absence_blame_unseen(job, verdict);
	if (!verdict->cause)
		waits_blame_circle(job, verdict);
	if (collectives->is_incomplete)
		verdict_doubt(verdict, "a communicator has ranks that are in no report");
	if (job_is_moving(job))
		verdict_doubt(verdict, "some ranks still work, so the wait may be as it should be");
	if (reports_are_far_apart(job))
		verdict_doubt(verdict,
			      "the reports are further apart than the waits are long, or the "
			      "hosts' clocks differ");
}

/* A failed NIC, or a long wait, can end ranks in its turn. So it comes before the dead. */
static void explain_stall(const struct job *job, const struct collectives *collectives,
			  struct verdict *verdict)
{
	struct verdict dead = { 0 };
	bool has_dead = absence_blame_dead(job, &dead);

	if (!paths_blame_broken(job, verdict) && !has_dead)
		infer(job, collectives, verdict);
	else if (!verdict->cause && absence_came_late(job) &&
		 !collectives_blame_difference(collectives, verdict) &&
		 waits_blame_free(job, verdict) != FREEDOM_BEHIND)
		verdict_free(verdict);
	if (has_dead && verdict->cause)
		verdict->doubt = NULL;
	take_over(verdict, &dead,
		  "ranks are missing, but that may only follow from the first fault");
	if (has_dead && job->longest_wait && job->has_failed && absence_came_late(job))
		verdict_doubt(verdict,
			      "the job was stuck before, so a watchdog may have ended this rank");
}

/* Such a job may compute, or be stuck where weft sees nothing. */
static enum state explain_idleness(const struct job *job, const struct collectives *collectives,
				   struct verdict *verdict)
{
	if (collectives_blame_difference(collectives, verdict) && !verdict->doubt)
		return STATE_STALLED;
	verdict_free(verdict);
	if (absence_blame_dead(job, verdict) || absence_blame_unseen(job, verdict))
		verdict_doubt(verdict, "no rank is seen to wait for it, so the job may also be "
				       "starting or ending");
	return STATE_IDLE;
}

static enum state explain(const struct job *job, const struct collectives *collectives,
			  struct verdict *verdict)
{
	if (absence_blame_stopped(job, verdict))
		return STATE_STALLED;
	if (job_is_stalled(job) || lag_is_seen(job)) {
		explain_stall(job, collectives, verdict);
		return job_is_moving(job) && !job->has_failed ? STATE_WAITING : STATE_STALLED;
	}
	if (!job_is_moving(job))
		return explain_idleness(job, collectives, verdict);
	return paths_blame_down(job, verdict) || paths_blame_slow(job, verdict) ||
			       stragglers_blame(job, verdict)
		       ? STATE_SLOW
		       : STATE_HEALTHY;
}

static void add_note(struct diagnosis *diagnosis, const struct job *job,
		     bool (*blame)(const struct job *, struct verdict *))
{
	struct verdict verdict = { 0 };

	if (blame(job, &verdict) && verdict.cause != diagnosis->verdict.cause)
		diagnosis->notes[diagnosis->note_count++] =
			verdict.doubt || verdict.cause == CAUSE_DIFFERENT_SETTINGS
				? verdict.evidence[0]
				: text_format("%s %s.", suspect_name(verdict.suspects),
					      verdict.suspects->reason);
	verdict_free(&verdict);
}

static void add_notes(struct diagnosis *diagnosis, const struct job *job)
{
	if (diagnosis->state == STATE_IDLE)
		diagnosis->notes[diagnosis->note_count++] =
			text_format("for %.0f s no rank has moved a message or called a "
				    "collective. The job may "
				    "compute, or be stuck within a host or outside NCCL.",
				    job->idle_seconds);
	if (diagnosis->state <= STATE_IDLE && job->longest_wait >= NOTABLE_WAIT_SECONDS)
		diagnosis->notes[diagnosis->note_count++] =
			text_format("a rank has waited %.0f s, which is less than --patience.",
				    job->longest_wait);
	if (diagnosis->state < STATE_IDLE && job->size > job->count)
		diagnosis->notes[diagnosis->note_count++] = text_format(
			"the hosts report only %zu of the job's %zu ranks.", job->count, job->size);
	add_note(diagnosis, job, paths_blame_down);
	add_note(diagnosis, job, paths_blame_slow);
	add_note(diagnosis, job, settings_blame_difference);
	add_note(diagnosis, job, settings_blame_versions);
}

struct diagnosis diagnose(struct job *job)
{
	struct collectives collectives = collectives_compare(job);
	struct diagnosis diagnosis = { 0 };

	diagnosis.state = explain(job, &collectives, &diagnosis.verdict);
	add_notes(&diagnosis, job);
	free(collectives.members);
	return diagnosis;
}
