#include "cli/stats/view.h"

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/terminal.h"

enum { WAITS_PER_PROCESS = 3 };

/* The plugin publishes more often than this while it carries anything. */
#define FRESH_SECONDS 0.5

/* NULL past the last. */
static const struct weft_stats_wait *notable_wait(const struct survey *survey,
						  const struct process *process, int index)
{
	if (index >= process->wait_count)
		return NULL;

	const struct weft_stats_wait *wait = &process->stats->waits[index];

	return survey_seconds_since(survey, wait->since) >= NOTABLE_WAIT_SECONDS ? wait : NULL;
}

static void print_longest_wait(FILE *out, const struct survey *survey)
{
	const struct weft_stats_wait *longest = NULL, *wait;
	int waiters = 0;

	for (size_t i = 0; i < survey->count; i++)
		if ((wait = notable_wait(survey, &survey->processes[i], 0)) &&
		    (!longest || wait->since < longest->since))
			longest = wait;
	if (!longest)
		return;
	for (size_t i = 0; i < survey->count; i++)
		waiters += (wait = notable_wait(survey, &survey->processes[i], 0)) &&
			   !strcmp(wait->peer, longest->peer);
	fprintf(out, "%sWaited for longest: %s, for %.0f s, by %d of them%s\n",
		terminal_colour(COLOUR_WARNING), longest->peer,
		survey_seconds_since(survey, longest->since), waiters,
		terminal_colour(COLOUR_PLAIN));
}

static const struct weft_stats_device *find_device(const struct survey *survey, int pid,
						   uint32_t index)
{
	for (size_t i = 0; i < survey->count; i++) {
		const struct weft_stats *stats = survey->processes[i].stats;

		if (survey->processes[i].pid == pid && stats && index < stats->device_count)
			return &stats->devices[index];
	}
	return NULL;
}

/* One device, at both ends of an interval. */
struct change {
	const struct weft_stats_device *now, *then;
	double seconds;
};

/* Counters grow in steps, so a steady flow is timed from step to step. */
static double seconds_of(const struct change *change, const struct survey *survey,
			 const struct survey *earlier)
{
	uint64_t from = change->then->counted_at, to = change->now->counted_at;
	bool is_steady = to > from && survey_seconds_since(earlier, from) < FRESH_SECONDS &&
			 survey_seconds_since(survey, to) < FRESH_SECONDS;

	return is_steady ? (double)(to - from) / SECOND
			 : survey_seconds_since(survey, earlier->time);
}

static double rate_of(const struct change *change, uint32_t rail, enum weft_stats_counter counter)
{
	uint64_t now = change->now->rails[rail].counters[counter];
	uint64_t then = change->then->rails[rail].counters[counter];

	return now > then && change->seconds > 0 ? (double)(now - then) / change->seconds : 0;
}

static void print_rail(FILE *out, const struct change *change, uint32_t index)
{
	const struct weft_stats_rail *rail = &change->now->rails[index];
	const uint64_t *counters = rail->counters;
	bool has_trouble = counters[WEFT_STATS_ERRORS] || counters[WEFT_STATS_FAILOVERS] ||
			   counters[WEFT_STATS_SLOWDOWNS];

	fprintf(out,
		"%s  %-13s %8.2f %8.2f %9.0f %9.0f %7" PRIu64 " %8" PRIu64 " %9" PRIu64 " %4" PRIu64
		"%s\n",
		terminal_colour(has_trouble ? COLOUR_BAD : COLOUR_PLAIN), rail->name,
		rate_of(change, index, WEFT_STATS_SENT_BYTES) * 8e-9,
		rate_of(change, index, WEFT_STATS_RECEIVED_BYTES) * 8e-9,
		rate_of(change, index, WEFT_STATS_SENT_MESSAGES),
		rate_of(change, index, WEFT_STATS_RECEIVED_MESSAGES), counters[WEFT_STATS_ERRORS],
		counters[WEFT_STATS_RETRIES], counters[WEFT_STATS_FAILOVERS],
		counters[WEFT_STATS_SLOWDOWNS], terminal_colour(COLOUR_PLAIN));
}

/* A process lists all of the host's devices, and mostly uses one. */
static bool was_used(const struct weft_stats_device *device)
{
	for (uint32_t rail = 0; rail < device->rail_count; rail++)
		for (int i = 0; i < WEFT_STATS_COUNTERS; i++)
			if (device->rails[rail].counters[i])
				return true;
	return device->gauges[WEFT_STATS_CONNECTIONS];
}

static void print_one_sided(FILE *out, const struct weft_stats_device *device)
{
	uint64_t puts = 0, gets = 0, signals = 0;

	for (uint32_t rail = 0; rail < device->rail_count; rail++) {
		puts += device->rails[rail].counters[WEFT_STATS_PUTS];
		gets += device->rails[rail].counters[WEFT_STATS_GETS];
		signals += device->rails[rail].counters[WEFT_STATS_SIGNALS];
	}
	if (puts || gets || signals)
		fprintf(out,
			"  one-sided: puts %" PRIu64 ", gets %" PRIu64 ", signals %" PRIu64 "\n",
			puts, gets, signals);
}

static void print_devices(FILE *out, const struct process *process, const struct survey *survey,
			  const struct survey *earlier)
{
	for (uint32_t i = 0; i < process->stats->device_count; i++) {
		const struct weft_stats_device *now = &process->stats->devices[i];
		const struct weft_stats_device *then = find_device(earlier, process->pid, i);
		struct change change = { now, then ? then : now, 0 };

		if (!was_used(now))
			continue;
		change.seconds = seconds_of(&change, survey, earlier);
		fprintf(out,
			"  device %u: connections %" PRIu64 ", open requests %" PRIu64
			", registered %s\n",
			i, now->gauges[WEFT_STATS_CONNECTIONS], now->gauges[WEFT_STATS_REQUESTS],
			text_of_size(now->gauges[WEFT_STATS_REGISTERED_BYTES]).text);
		print_one_sided(out, now);
		for (uint32_t rail = 0; rail < now->rail_count; rail++)
			print_rail(out, &change, rail);
	}
}

static void print_title(FILE *out, const struct process *process)
{
	const struct weft_stats *stats = process->stats;

	fprintf(out, "%s%d %s", terminal_colour(COLOUR_STRONG), process->pid, process->program);
	if (stats && stats->rank[0])
		fprintf(out, ", rank %s", stats->rank);
	if (stats && stats->job[0])
		fprintf(out, ", job %s", stats->job);
	if (process->is_stopped)
		fprintf(out, ", %sSTOPPED", terminal_colour(COLOUR_BAD));
	fprintf(out, "%s\n", terminal_colour(COLOUR_PLAIN));
}

static void print_waits(FILE *out, const struct survey *survey, const struct process *process)
{
	const struct weft_stats_wait *wait;

	for (int i = 0; i < WAITS_PER_PROCESS && (wait = notable_wait(survey, process, i)); i++)
		fprintf(out, "%s  has waited %.0f s on %s for %s %s%s\n",
			terminal_colour(COLOUR_WARNING), survey_seconds_since(survey, wait->since),
			survey_rail_of(process, wait), wait->what, wait->peer,
			terminal_colour(COLOUR_PLAIN));
}

void view_print(FILE *out, const struct survey *survey, const struct survey *earlier)
{
	if (!survey->count) {
		fprintf(out, "No process on %s uses weft. Only root sees those of other users.\n",
			text_of_host().text);
		return;
	}
	fprintf(out, "%zu %s on %s\n", survey->count, survey->count == 1 ? "process" : "processes",
		text_of_host().text);
	print_longest_wait(out, survey);
	fprintf(out, "\n  %-13s %8s %8s %9s %9s %7s %8s %9s %4s\n", "RAIL", "TX Gb/s", "RX Gb/s",
		"TX msg/s", "RX msg/s", "ERRORS", "RETRIES", "FAILOVERS", "SLOW");
	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		print_title(out, process);
		print_waits(out, survey, process);
		if (process->stats)
			print_devices(out, process, survey, earlier);
		else
			fprintf(out, "  %s\n", process->problem);
	}
}
