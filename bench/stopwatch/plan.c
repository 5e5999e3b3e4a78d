#include "plan.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/parse.h"
#include "cli/perf/parameters.h"

enum { MAX_ROUNDS = 1000, MAX_PUTS = 4096, MAX_WAIT_US = 10000000 };

static bool take_count(const char *text, uint64_t most, uint64_t *count)
{
	return text && parse_number(text, count) && *count && *count <= most;
}

static bool take_lag(const char *text, int64_t *nanoseconds)
{
	uint64_t us;

	if (!text || !parse_number(text + (*text == '-'), &us) || us > MAX_WAIT_US)
		return false;
	*nanoseconds = (int64_t)us * (*text == '-' ? -1000 : 1000);
	return true;
}

/* Returns `count` if the text is none of the names. */
static size_t find_name(const char *text, const char *const names[], size_t count)
{
	size_t i = 0;

	while (i < count && (!text || strcmp(text, names[i]) != 0))
		i++;
	return i;
}

static bool take_puts(struct step *step, char *text)
{
	static const char *const patterns[] = { "one-way", "round-trip", "all-to-all" };
	static const char *const signals[] = { [SIGNAL_INDEXED] = "indexed", [SIGNAL_VA] = "va" };

	step->pattern = find_name(strsep(&text, ","), patterns, LENGTH(patterns));
	step->signal = find_name(strsep(&text, ","), signals, LENGTH(signals));
	return step->pattern < LENGTH(patterns) && step->signal < LENGTH(signals) &&
	       take_count(strsep(&text, ","), MAX_MESSAGE_SIZE, &step->size) &&
	       take_count(strsep(&text, ","), MAX_PUTS, &step->depth) &&
	       take_count(text, MAX_ROUNDS, &step->rounds);
}

static bool take_step(const struct plan *plan, struct step *step, char *text)
{
	if (*text == '@') {
		step->rules = text + 1;
		return true;
	}
	if (plan->is_one_sided)
		return take_puts(step, text);
	return take_count(strsep(&text, ","), MAX_MESSAGE_SIZE, &step->size) &&
	       take_count(strsep(&text, ","), MAX_DEPTH, &step->depth) &&
	       take_count(strsep(&text, ","), MAX_DEPTH, &step->group) &&
	       take_lag(strsep(&text, ","), &step->lag_ns) &&
	       take_count(text, MAX_ROUNDS, &step->rounds) && step->depth % step->group == 0;
}

static bool take_option(struct plan *plan, int letter)
{
	switch (letter) {
	case 'o':
		plan->is_one_sided = true;
		return true;
	case 's':
		return take_count(optarg, MAX_SENDERS, &plan->senders);
	case 'c':
		return take_count(optarg, MAX_CONNECTIONS, &plan->connections);
	case 'p':
		return take_count(optarg, MAX_WAIT_US, &plan->pause_us);
	default:
		return false;
	}
}

static bool take_arguments(struct plan *plan, int argc, char **argv)
{
	for (int letter; (letter = getopt(argc, argv, "os:c:p:")) != -1;) {
		if (!take_option(plan, letter))
			return false;
	}
	if (optind == argc)
		return false;
	plan->plugin = argv[optind++];
	while (optind < argc) {
		if (!take_step(plan, &plan->steps[plan->step_count++], argv[optind++]))
			return false;
	}
	return true;
}

bool plan_parse(struct plan *plan, int argc, char **argv)
{
	*plan = (struct plan){ .senders = 1, .connections = 1, .pause_us = 1000 };
	plan->steps = calloc(argc, sizeof(*plan->steps));
	if (plan->steps && take_arguments(plan, argc, argv))
		return true;
	fputs("usage: stopwatch [-o] [-s SENDERS] [-c CONNECTIONS] [-p PAUSE_US] PLUGIN STEP...\n"
	      "  SIZE,DEPTH,GROUP,LAG_US,ROUNDS\n"
	      "          rounds of DEPTH messages on each connection, with GROUP buffers in each\n"
	      "          receive. The receives are posted LAG_US after the sends, which may be\n"
	      "          negative.\n"
	      "  one-way|round-trip|all-to-all,indexed|va,SIZE,PUTS,ROUNDS\n"
	      "          with -o, rounds of one-sided puts: so many, and one signal, from each\n"
	      "          sender to the receiver; the same and back; or between all and back.\n"
	      "  @RULES  fault rules for the software EFA device. Host 0 is the receiver.\n",
	      stderr);
	return false;
}
