/* Faults of the software EFA device, step by step, and the throughput meanwhile. */
#include "check.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "softefa.h"

#define RIG(function) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))
#define MAX_NICS 8
#define BAR_WIDTH 24
#define MORE_THAN_PROBES 65536

static char *remaining_steps;
static double began, step_began;
static int64_t received_before_step[MAX_NICS];
static _Atomic uint64_t verified_bytes;
static atomic_bool timeline_ends;
static pthread_t timeline;

static int count_nics(void)
{
	const char *text = getenv("SOFTEFA_NICS");
	long count = text ? strtol(text, NULL, 10) : 1;

	return count < MAX_NICS ? count : MAX_NICS;
}

static int64_t received_on(int nic)
{
	return RIG(softefa_counter)(nic, "rx_bytes");
}

/* In MB/s, since the last call with this `previous`. */
static double rate(uint64_t total, uint64_t *previous, double seconds)
{
	double result = (total - *previous) / seconds / 1e6;

	*previous = total;
	return result;
}

static void *print_timeline(void *options)
{
	uint64_t verified = verified_bytes, received[MAX_NICS] = { 0 };
	double last = began, full_bar = 0;
	int nics = count_nics();

	for (int nic = 0; nic < nics; nic++)
		received[nic] = received_on(nic);
	while (!timeline_ends) {
		usleep(((const struct options *)options)->timeline_ms * 1000);

		double now = seconds_now(), total = rate(verified_bytes, &verified, now - last);
		if ((now - began < 1 || !full_bar) && total * 1.5 > full_bar)
			full_bar = total * 1.5;
		flockfile(stdout);
		printf("%7.2f %9.1f ", now - began, total);
		for (int nic = 0; nic < nics; nic++)
			printf(" %7.1f", rate(received_on(nic), &received[nic], now - last));
		printf("  ");
		for (int i = 0; i < BAR_WIDTH && total * BAR_WIDTH > i * full_bar; i++)
			putchar('#');
		putchar('\n');
		funlockfile(stdout);
		last = now;
	}
	return NULL;
}

static void require_device(const struct rank *rank)
{
	if (!RIG(softefa_inject))
		fail(rank, "faults need the software EFA device: run this under softefa-run");
}

void faults_inject(const struct rank *rank, double seconds, const char *rules)
{
	require_device(rank);
	printf("%7.2f  -- %s\n", seconds, rules);
	if (RIG(softefa_inject)(rules))
		fail(rank, "the device does not understand '%s'", rules);
}

void faults_begin(const struct rank *rank)
{
	require_device(rank);
	remaining_steps = rank->options->fault_steps;
	began = step_began = seconds_now();
	if (!rank->options->timeline_ms)
		return;
	printf("seconds  MB/s: all ");
	for (int nic = 0; nic < count_nics(); nic++)
		printf("  NIC %d ", nic);
	putchar('\n');
	if (pthread_create(&timeline, NULL, print_timeline, (void *)rank->options))
		fail(rank, "cannot start a thread");
}

void faults_count(size_t bytes)
{
	verified_bytes += bytes;
}

static bool every_nic_has_had_data(void)
{
	for (int nic = 0; nic < count_nics(); nic++)
		if (received_on(nic) - received_before_step[nic] < MORE_THAN_PROBES)
			return false;
	return true;
}

bool faults_advance(const struct rank *rank)
{
	if (seconds_now() - step_began < rank->options->step_ms / 1e3)
		return true;
	if (!remaining_steps && rank->options->awaits_every_nic && !every_nic_has_had_data())
		return true;

	const char *rules = strsep(&remaining_steps, ";");
	if (!rules) {
		timeline_ends = true;
		if (rank->options->timeline_ms)
			pthread_join(timeline, NULL);
		return false;
	}
	for (int nic = 0; nic < count_nics(); nic++)
		received_before_step[nic] = received_on(nic);
	step_began = seconds_now();
	faults_inject(rank, step_began - began, rules);
	return true;
}
