#include "phase.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/parse.h"
#include "burst.h"
#include "cli/complain.h"
#include "cli/perf/proxy.h"

enum { LEAST_WARM_UP = 32, MAX_REPEATS = 1000000 };

/* One thread's share of a phase. */
struct job {
	const struct phase *phase;
	struct team *team;
	struct player player;
	uint64_t thread, repeats, messages, nanoseconds;
	int error;
};

struct phase_kind {
	const char *name;
	int (*repeat)(struct job *job, const struct place *place);
	enum role first;
	bool needs_open_batch; /* from before the warm-up until after the count */
	/* For bursts. The phase gives the count, and the size is 1 for the phase's or else 0. */
	struct series series;
};

static int play_batch(struct job *job, const struct place *place)
{
	return batch_play(&job->player, place, &job->phase->batch);
}

static int play_in_many_regions(struct job *job, const struct place *place)
{
	const struct batch *batch = &job->phase->batch;

	batch_begin(&job->player, place, batch);
	for (uint64_t i = 0; i < batch->depth; i++) {
		const struct place *other = crowd_place(&job->team->crowd, job->messages++);

		if (other->comm != place->comm)
			return fail("%s runs on one connection only", job->phase->kind->name);
		job->player.regions[i] = other->region;
	}
	return batch_finish(&job->player, batch->first);
}

static int test_in_vain(struct job *job, const struct place *unused)
{
	struct flow *flow = &job->player.flow;

	if (flow->link->role == ROLE_CLIENT)
		return 0;
	if (flow_post_receives(flow) || flow_test_receive(flow))
		return -1;
	return flow->posted && !flow->arrived ? 0 : fail("no receive is waiting");
}

static int register_again(struct job *job, const struct place *place)
{
	if (job->player.link.role == ROLE_CLIENT)
		return 0;
	pulse_beat(job->player.link.pulse);
	return crowd_register_again(&job->team->crowd, place, &job->nanoseconds);
}

static int play_burst(struct job *job, const struct place *unused)
{
	struct link *link = &job->team->crowd.player.link;
	struct series series = job->phase->kind->series;

	series.count = job->phase->batch.depth;
	series.size *= job->phase->batch.size;
	pulse_beat(link->pulse);
	return burst_play(&link->group, job->player.baton, &series);
}

static int progress_in_vain(struct job *job, const struct place *unused)
{
	struct link *link = &job->team->crowd.player.link;

	return link->role == ROLE_CLIENT ? 0 : proxy_poll(&link->group);
}

static const struct phase_kind kinds[] = {
	{ "receiver-first", play_batch, .first = ROLE_SERVER },
	{ "sender-first", play_batch, .first = ROLE_CLIENT },
	{ "region-each", play_in_many_regions, .first = ROLE_SERVER },
	{ "empty-test", test_in_vain, .first = ROLE_SERVER, .needs_open_batch = true },
	{ "register-again", register_again, .first = ROLE_SERVER },
	{ "put-signal", play_burst, .series = { .size = 1, .signals_each = true } },
	{ "put-va-signal", play_burst,
	  .series = { .size = 1, .signal = SIGNAL_VA, .signals_each = true } },
	{ "puts-then-signal", play_burst, .series = { .size = 1 } },
	{ "signal", play_burst, .series = { .signals_each = true } },
	{ "empty-progress", progress_in_vain, .first = ROLE_SERVER },
};

static bool take_field(char **rest, uint64_t most, uint64_t *value)
{
	return *rest && parse_size(strsep(rest, ","), value) && *value && *value <= most;
}

int phase_parse(struct phase *phase, const char *text)
{
	char copy[128], *rest = copy;
	bool fits = snprintf(copy, sizeof(copy), "%s", text) < (int)sizeof(copy);
	const char *name = strsep(&rest, ",");

	*phase = (struct phase){ 0 };
	for (size_t i = 0; i < LENGTH(kinds); i++) {
		if (!strcmp(name, kinds[i].name))
			phase->kind = &kinds[i];
	}
	phase->is_one_sided = phase->kind && (phase->kind->repeat == play_burst ||
					      phase->kind->repeat == progress_in_vain);
	if (!fits || !phase->kind || !take_field(&rest, MAX_MESSAGE_SIZE, &phase->batch.size) ||
	    !take_field(&rest, phase->is_one_sided ? MAX_BURST : MAX_DEPTH, &phase->batch.depth) ||
	    !take_field(&rest, MAX_REPEATS, &phase->repeats) || rest)
		return fail("'%s' is not a phase such as receiver-first,512k,8,100", text);
	phase->batch.first = phase->kind->first;
	return 0;
}

static const struct place *place_of(const struct job *job, uint64_t repeat)
{
	const struct crowd *crowd = &job->team->crowd;

	if (job->phase->is_one_sided)
		return NULL;
	return job->team->threads > 1 ? &crowd->places[job->thread] : crowd_place(crowd, repeat);
}

static void *run_job(void *argument)
{
	struct job *job = argument;

	job->nanoseconds = 0;
	for (uint64_t i = 0; i < job->repeats && !job->error; i++)
		job->error = job->phase->kind->repeat(job, place_of(job, i));
	return NULL;
}

/* Starts the other threads, and does the first job itself. */
static int run_jobs(struct job *jobs, uint64_t count, uint64_t repeats)
{
	pthread_t threads[MAX_THREADS];

	for (uint64_t i = 0; i < count; i++) {
		jobs[i].repeats = repeats;
		if (i && pthread_create(&threads[i], NULL, run_job, &jobs[i])) {
			complain("cannot start a thread");
			_Exit(EXIT_FAILURE); /* Those that run would wait for ever. */
		}
	}
	run_job(&jobs[0]);

	int error = jobs[0].error;

	for (uint64_t i = 1; i < count; i++) {
		pthread_join(threads[i], NULL);
		error |= jobs[i].error;
	}
	return error;
}

int phase_run(const struct phase *phase, struct team *team, struct reading *reading,
	      const char *name)
{
	struct crowd *crowd = &team->crowd;
	enum role role = crowd->player.link.role;
	struct job jobs[MAX_THREADS] = { 0 };

	if (phase->kind->repeat != play_batch && team->threads > 1)
		return fail("%s runs on one thread only", phase->kind->name);
	pulse_describe(crowd->player.link.pulse, "in phase %s", name);
	for (uint64_t i = 0; i < team->threads; i++) {
		jobs[i] = (struct job){ phase, team, crowd->player, .thread = i };
		jobs[i].player.baton = &team->batons[i];
	}
	if (phase->kind->needs_open_batch)
		batch_begin(&jobs[0].player, &crowd->places[0], &phase->batch);
	if (run_jobs(jobs, team->threads, MAX(phase->repeats, LEAST_WARM_UP)))
		return -1;
	baton_barrier(team->batons, role);
	/* A thread that spins to publish signals would count for as long as it happens to run. */
	if (meter_start(reading, phase->is_one_sided))
		return -1;
	/* The device charges some of one end's doings to the other, so both must be counting. */
	baton_barrier(team->batons, role);
	if (run_jobs(jobs, team->threads, phase->repeats))
		return -1;
	baton_barrier(team->batons, role);
	meter_stop(reading, name);
	reading->nanoseconds = jobs[0].nanoseconds;
	baton_barrier(team->batons, role);
	return phase->kind->needs_open_batch ? batch_finish(&jobs[0].player, ROLE_CLIENT) : 0;
}
