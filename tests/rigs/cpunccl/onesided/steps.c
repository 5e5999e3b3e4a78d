/* Reads the steps that this program adds to nccl-check's scripts. The README lists them. */
#include "onesided.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../cuda/own_kernels.h"

#define PAGE_BYTES ((size_t)4096)
#define WORDS_BYTES (16 * PAGE_BYTES)

static struct job job;
static ncclComm_t *owner; /* of the windows */

static const char *argument(const char *step)
{
	return strchr(step, ':') ? strchr(step, ':') + 1 : "";
}

/* The numbers of a step have colons between them. */
static int number(const struct rank *rank, const char *step, int nth)
{
	const char *text = argument(step);
	char *end;

	while (nth--)
		text = argument(text);

	long value = strtol(text, &end, 10);

	if (value < 1 || value > 1000000 || (*end && *end != ':'))
		fail(rank, "the step '%s' needs numbers from 1 to 1000000", step);
	return value;
}

/* The position of the step's argument in a list that ends with NULL. */
static int choice(const struct rank *rank, const char *step, const char *const *names)
{
	for (int i = 0; names[i]; i++)
		if (!strcmp(argument(step), names[i]))
			return i;
	fail(rank, "the step '%s' needs an argument such as '%s'", step, names[0]);
}

static void need_windows(struct rank *rank, const char *step)
{
	if (!owner || !*owner)
		fail(rank, "the step '%s' must follow 'windows'", step);
	rank->communicator = *owner;
	NCCL(rank, ncclCommCount(rank->communicator, &rank->count));
}

static void need_device(struct rank *rank, const char *step)
{
	need_windows(rank, step);
	if (!job.gin)
		fail(rank, "the step '%s' must follow 'device'", step);
}

static void register_windows(struct rank *rank, const char *step)
{
	if (owner)
		fail(rank, "the step '%s' must wait for 'close'", step);
	job.rank = rank;
	owner = named(rank, step, 0);
	if (!*owner)
		fail(rank, "the step '%s' names no communicator", step);
	need_windows(rank, step);

	size_t pages = (rank->options->max_bytes * rank->count + PAGE_BYTES - 1) / PAGE_BYTES;

	for (enum window_name name = 0; name < WINDOWS; name++) {
		struct window *window = &job.windows[name];

		window->bytes = name == WORDS ? WORDS_BYTES : pages * PAGE_BYTES;
		NCCL(rank, ncclMemAlloc((void **)&window->memory, window->bytes));
		window->view = softcuda_kernel_view(window->memory);
		NCCL(rank, window_register(rank->communicator, window));
	}
	payload_setup(&job);
}

static void open_windows(struct rank *rank, const char *step)
{
	register_windows(rank, step);
	for (enum window_name name = 0; name < WINDOWS; name++)
		if (!job.windows[name].handle)
			fail(rank, "ncclCommWindowRegister gave no window");
}

/* After an abort, only the memory is left to free. */
static void close_windows(struct rank *rank, const char *step)
{
	if (!owner)
		fail(rank, "the step '%s' must follow 'windows'", step);
	if (job.gin && *owner)
		NCCL(rank, gin_destroy(*owner, job.gin));
	else
		gin_forget(job.gin);
	for (struct window *window = job.windows; window < job.windows + WINDOWS; window++) {
		if (*owner && window->handle)
			NCCL(rank, window_deregister(*owner, window));
		NCCL(rank, ncclMemFree(window->memory));
	}
	payload_teardown();
	job.gin = NULL;
	owner = NULL;
}

/* The new one is made while the old one exists, as in a program that has several. */
static void make_device(struct rank *rank, const char *step)
{
	struct gin *old = job.gin;

	need_windows(rank, step);
	NCCL(rank, gin_create(*owner, number(rank, step, 0), rank->count + 1, &job.gin));
	if (old)
		NCCL(rank, gin_destroy(*owner, old));
	if (rank->index == 0)
		printf("device communicator: %d contexts of depth %u on %d connections\n",
		       gin_contexts(job.gin), gin_depth(job.gin), gin_connections(job.gin));
}

/* Without a plugin for them, a window is no error, and a device communicator is one of usage. */
static void expect_refusal(struct rank *rank, const char *step)
{
	register_windows(rank, step);

	ncclResult_t result = gin_create(*owner, 1, 1, &job.gin);

	if (result != ncclInvalidUsage)
		fail(rank, "ncclDevCommCreate should refuse, but gave: %s",
		     ncclGetErrorString(result));
	close_windows(rank, step);
}

static void repeat(struct rank *rank, const char *step, void (*exchange)(struct job *, int))
{
	double began = seconds_now();

	for (int round = number(rank, step, 0); round > 0; round--)
		exchange(&job, number(rank, step, 1));
	if (rank->index == 0)
		printf("verified %s in %.1f s\n", step, seconds_now() - began);
}

static void exchange_on_device(struct rank *rank, const char *step)
{
	need_device(rank, step);
	repeat(rank, step, device_exchange);
}

static void exchange_on_host(struct rank *rank, const char *step)
{
	need_windows(rank, step);
	repeat(rank, step, host_exchange);
}

static void set_flaw(struct rank *rank, const char *step)
{
	static const char *const names[] = {
		[FLAW_NONE] = "none",   [FLAW_EARLY] = "early", [FLAW_TWICE] = "twice",
		[FLAW_SHORT] = "short", [FLAW_LONG] = "long",   NULL
	};

	job.flaw = choice(rank, step, names);
}

static void inject(struct rank *rank, const char *step)
{
	if (rank->index == 0)
		faults_inject(rank, 0, argument(step));
}

static bool is_on_host(struct rank *rank, const char *step)
{
	bool on_host = choice(rank, step, (const char *const[]){ "device", "host", NULL });

	(on_host ? need_windows : need_device)(rank, step);
	return on_host;
}

static void fail_write(struct rank *rank, const char *step)
{
	fail_a_write(&job, is_on_host(rank, step));
}

static void kill_target(struct rank *rank, const char *step)
{
	kill_last_rank(&job, is_on_host(rank, step), true);
}

static void kill_sender(struct rank *rank, const char *step)
{
	kill_last_rank(&job, is_on_host(rank, step), false);
}

static void keep_putting(struct rank *rank, const char *step)
{
	need_device(rank, step);
	job.keeps_putting = true;
}

static void pause_for(struct rank *rank, const char *step)
{
	sleep_until(seconds_now() + number(rank, step, 0));
}

static void leave_first(struct rank *rank, const char *step)
{
	need_windows(rank, step);
	outlast_last_rank(&job,
			  choice(rank, step, (const char *const[]){ "destroy", "exit", NULL }));
	*owner = NULL;
}

static void exit_now(struct rank *rank, const char *step)
{
	exit_on_purpose(rank);
}

static void abort_busy(struct rank *rank, const char *step)
{
	need_device(rank, step);
	abort_under_traffic(&job);
	*owner = NULL;
}

const struct verb further_verbs[] = {
	{ "windows", open_windows },
	{ "device", make_device },
	{ "close", close_windows },
	{ "refused", expect_refusal },
	{ "exchange", exchange_on_device },
	{ "host", exchange_on_host },
	{ "flaw", set_flaw },
	{ "inject", inject },
	{ "fail-write", fail_write },
	{ "kill-target", kill_target },
	{ "kill-sender", kill_sender },
	{ "keep-putting", keep_putting },
	{ "pause", pause_for },
	{ "leave", leave_first },
	{ "exit", exit_now },
	{ "abort-busy", abort_busy },
	{ NULL, NULL },
};
