/*
 * Drives any plugin on the software EFA device with the two ends taking turns, so that neither
 * spins while it waits, and what is counted does not depend on timing. The client sends and the
 * server receives. It prints JSON, for bench/measures/lockstep.py.
 */
#include <getopt.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/parse.h"
#include "burst.h"
#include "cli/complain.h"
#include "phase.h"
#include "progress_thread_gate.h"

enum { MAX_PHASES = 32, MAX_CROWD = 1000000, TIMEOUT_SECONDS = 120 };

/* Arrays of two are indexed by role. */
struct shared {
	struct baton batons[MAX_THREADS];
	_Alignas(max_align_t) unsigned char handle[NCCL_HANDLE_SIZE];
	struct crowd_cost costs[2];
	struct reading readings[MAX_PHASES][2];
};

struct plan {
	const char *plugin;
	struct crowd_shape shape;
	uint64_t threads;
	struct phase phases[MAX_PHASES];
	int phase_count;
	struct shared *shared;
};

static const char *const end_names[] = { [ROLE_CLIENT] = "sender", [ROLE_SERVER] = "receiver" };

static void *do_nothing(void *unused)
{
	return NULL;
}

/* Until a process has had a second thread, as any under NCCL has, libc's locks use no atomics. */
static int become_threaded(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, do_nothing, NULL))
		return fail("cannot start a thread");
	pthread_join(thread, NULL);
	return 0;
}

static int open_team(struct team *team, const struct worker *worker, const struct plan *plan)
{
	const struct host_choices host = { .plugins = { plan->plugin }, .plugin_count = 1 };
	const struct run run = { 0, plan->shape.memory, MAX_BURST, plan->shape.largest_size,
				 METHOD_PUT };

	if (plan->phases[0].is_one_sided)
		return link_open(&team->crowd.player.link, worker, &host, &run);
	return crowd_open(&team->crowd, worker, plan->plugin, &plan->shape, team->batons,
			  plan->shared->handle);
}

static int work(const struct worker *worker, const void *argument)
{
	const struct plan *plan = argument;
	struct shared *shared = plan->shared;
	struct team team = { .batons = shared->batons, .threads = plan->threads };

	if (become_threaded() || open_team(&team, worker, plan))
		return -1;
	shared->costs[worker->role] = team.crowd.cost;
	progress_thread_gate_close();
	baton_barrier(shared->batons, worker->role);
	for (int i = 0; i < plan->phase_count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "%d %s", i, end_names[worker->role]);
		if (phase_run(&plan->phases[i], &team, &shared->readings[i][worker->role], name))
			return -1;
	}
	progress_thread_gate_open();
	return plan->phases[0].is_one_sided ? link_close(&team.crowd.player.link)
					    : crowd_close(&team.crowd);
}

static void report(const struct plan *plan)
{
	const struct shared *shared = plan->shared;
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	for (int role = 0; role < 2; role++) {
		json_begin_object(&json, end_names[role]);
		json_integer(&json, "setup_nanoseconds", (int64_t)shared->costs[role].nanoseconds);
		json_integer(&json, "setup_bytes", shared->costs[role].resident_bytes);
		json_begin_array(&json, "phases");
		for (int i = 0; i < plan->phase_count; i++)
			meter_write(&json, NULL, &shared->readings[i][role]);
		json_end_array(&json);
		json_end_object(&json);
	}
	json_end_object(&json);
}

static bool take_count(uint64_t most, uint64_t *count)
{
	return parse_number(optarg, count) && *count && *count <= most;
}

static bool take_option(struct plan *plan, int letter)
{
	switch (letter) {
	case 'g':
		plan->shape.memory = MEMORY_CUDA;
		return true;
	case 't':
		return take_count(MAX_THREADS, &plan->threads);
	case 'm':
		return take_count(MAX_CROWD, &plan->shape.communicators);
	case 'c':
		return take_count(MAX_CROWD, &plan->shape.connections);
	case 'r':
		return take_count(MAX_CROWD, &plan->shape.regions);
	default:
		return false;
	}
}

static bool parse(struct plan *plan, int argc, char **argv)
{
	struct crowd_shape *shape = &plan->shape;

	*plan = (struct plan){ .threads = 1, .shape.largest_size = 8 };
	for (int letter; (letter = getopt(argc, argv, "gt:m:c:r:")) != -1;) {
		if (!take_option(plan, letter))
			return false;
	}
	if (optind == argc || argc - optind - 1 > MAX_PHASES)
		return false;
	plan->plugin = argv[optind++];
	for (; optind < argc; optind++) {
		struct phase *phase = &plan->phases[plan->phase_count++];

		if (phase_parse(phase, argv[optind]))
			return false;
		if (phase->is_one_sided != plan->phases[0].is_one_sided)
			return false;
		shape->largest_size = MAX(shape->largest_size, phase->batch.size);
	}
	shape->communicators = MAX(shape->communicators, plan->threads);
	shape->connections = MAX(shape->connections, shape->communicators);
	shape->regions = MAX(shape->regions, shape->connections);
	return true;
}

int main(int argc, char **argv)
{
	struct plan plan;

	complain_as("lockstep");
	if (!parse(&plan, argc, argv)) {
		fputs("usage: lockstep [OPTION...] PLUGIN [KIND,SIZE,DEPTH,REPEATS...]\n"
		      "  KIND  receiver-first, sender-first, region-each, empty-test or "
		      "register-again.\n"
		      "        Or, for every phase, a one-sided one: put-signal, put-va-signal,\n"
		      "        puts-then-signal, signal or empty-progress\n"
		      "  -g    use GPU memory\n"
		      "  -t N  threads; -m N communicators; -c N connections; -r N regions.\n"
		      "        Each is at least the one before it.\n",
		      stderr);
		return EXIT_USAGE;
	}
	plan.shared = shared_memory_allocate(sizeof(*plan.shared));
	if (!plan.shared)
		return EXIT_FAILURE;
	for (uint64_t i = 0; i < plan.threads; i++)
		baton_init(&plan.shared->batons[i]);
	if (worker_run_both(work, &plan, TIMEOUT_SECONDS))
		return EXIT_FAILURE;
	report(&plan);
	return EXIT_SUCCESS;
}
