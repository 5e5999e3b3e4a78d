#include "simulation/seeds.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "simulation/flow.h"
#include "simulation/run.h"
#include "support/case.h"
#include "support/process.h"

enum { BATCH = 10, MAX_FAILURES = 5 };
enum { FIRST_FAILOVER_SEED = 1000000, FIRST_GROUP_SEED = 2000000 };
enum { FIRST_GROUP_FAILOVER_SEED = 3000000 };

/* Shared with the batch's process. */
static struct progress {
	uint64_t seed, digest;
	struct tally tally;
} * progress;

static void draw_personality(uint64_t seed)
{
	if (seed >= FIRST_GROUP_SEED)
		personality_draw_for_groups(seed / BATCH, seed >= FIRST_GROUP_FAILOVER_SEED);
	else if (seed >= FIRST_FAILOVER_SEED)
		personality_draw_failover(seed / BATCH);
	else
		personality_draw(seed / BATCH);
}

static _Noreturn void run_batch(uint64_t first, uint64_t end, FILE *log)
{
	CHECK(dup2(fileno(log), STDERR_FILENO) >= 0);
	tally = progress->tally;
	draw_personality(first);
	run_discover();
	for (; progress->seed < end; progress->seed++) {
		CHECK_OK(ftruncate(STDERR_FILENO, 0));
		rewind(stderr);
		progress->digest =
			(first >= FIRST_GROUP_SEED ? run_group_seed : run_seed)(progress->seed);
		progress->tally = tally;
	}
	case_end();
}

static void explain(uint64_t seed, FILE *log)
{
	char line[2048];

	draw_personality(seed);
	personality_print();
	rewind(log);
	while (fgets(line, sizeof(line), log))
		fputs(line, stderr);
	fprintf(stderr, "Seed %" PRIu64 " failed. Replay: simulation --seeds %" PRIu64 " 1\n", seed,
		seed);
}

/* Runs to the end of the batch, or to its first failure. */
static bool batch_passes(uint64_t end)
{
	uint64_t first = progress->seed, batch_end = first - first % BATCH + BATCH;
	FILE *log = tmpfile();

	CHECK(log);

	pid_t child = process_fork();

	if (!child)
		run_batch(first, batch_end < end ? batch_end : end, log);

	int status = process_wait(child);

	if (status)
		explain(progress->seed++, log);
	fclose(log);
	return !status;
}

bool seeds_pass(uint64_t first, uint64_t count)
{
	int failures = 0;

	if (!progress)
		progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE,
				MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(progress != MAP_FAILED);
	*progress = (struct progress){ .seed = first };
	while (progress->seed < first + count && failures < MAX_FAILURES)
		failures += !batch_passes(first + count);
	printf("# %" PRIu64 " seeds, %d failed: %" PRIu64 " messages, %" PRIu64 " flushes, %" PRIu64
	       " errors, %" PRIu64 " requests cut off\n",
	       progress->seed - first, failures, progress->tally.messages, progress->tally.flushes,
	       progress->tally.failures, progress->tally.cut_off);
	if (progress->tally.windows)
		printf("# %" PRIu64 " signals and %" PRIu64 " gets in %" PRIu64 " windows\n",
		       progress->tally.signals, progress->tally.gets, progress->tally.windows);
	if (progress->tally.outages)
		printf("# %" PRIu64 " outages stopped %" PRIu64 " operations, of which %" PRIu64
		       " went on later; %" PRIu64 " immediates lost, %" PRIu64 " fences\n",
		       progress->tally.outages, progress->tally.stopped, progress->tally.late,
		       progress->tally.lost_immediates, progress->tally.fences);
	fflush(stdout);
	return !failures;
}

TEST_CASE(every_seed_agrees_with_the_model, 0)
{
	CHECK(seeds_pass(0, 540));
	CHECK(progress->tally.messages && progress->tally.flushes && progress->tally.failures &&
	      progress->tally.cut_off);
}

TEST_CASE(every_seed_with_failover_agrees_with_the_model, 0)
{
	const struct tally *sum;

	CHECK(seeds_pass(FIRST_FAILOVER_SEED, 120));
	sum = &progress->tally;
	CHECK(sum->messages && sum->stopped && sum->late && sum->lost_immediates && sum->fences);
}

TEST_CASE(every_seed_of_a_group_agrees_with_the_model, 0)
{
	const struct tally *sum;

	CHECK(seeds_pass(FIRST_GROUP_SEED, 350));
	sum = &progress->tally;
	CHECK(sum->messages && sum->signals && sum->gets && sum->failures);
	CHECK(sum->flushes || !setup_has(WITH_GPU));
}

TEST_CASE(every_seed_of_a_group_with_failover_agrees_with_the_model, 0)
{
	const struct tally *sum;

	CHECK(seeds_pass(FIRST_GROUP_FAILOVER_SEED, 250));
	sum = &progress->tally;
	CHECK(sum->signals && sum->gets && sum->late && sum->lost_immediates && sum->fences);
}

/* In these, writes that are stuck on the way to several peers could fill a send queue. */
TEST_CASE(flush_finds_room_beside_stuck_writes, 0)
{
	static const uint64_t seeds[] = { 5623, 8285, 9643 };

	for (int i = 0; i < LENGTH(seeds); i++)
		CHECK(seeds_pass(FIRST_FAILOVER_SEED + seeds[i], 1));
}

static void expect_exact_replay(uint64_t seed)
{
	CHECK(seeds_pass(seed - 3, 4));

	uint64_t digest = progress->digest;

	CHECK(seeds_pass(seed, 1));
	CHECK(progress->digest == digest);
	CHECK(seeds_pass(seed + 1, 1));
	CHECK(progress->digest != digest);
}

TEST_CASE(a_seed_replays_exactly_without_those_before_it, 0)
{
	for (uint64_t seed = 3; seed < 9 * BATCH; seed += BATCH)
		expect_exact_replay(seed);
	expect_exact_replay(FIRST_GROUP_SEED + 3);
	expect_exact_replay(FIRST_GROUP_FAILOVER_SEED + 3);
}
