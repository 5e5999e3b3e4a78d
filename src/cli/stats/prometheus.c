#include "cli/stats/prometheus.h"

#include <inttypes.h>

#include "cli/stats/metrics.h"

static void put_heading(FILE *out, const struct metric *metric, bool is_counter)
{
	const char *suffix = is_counter ? "_total" : "";

	fprintf(out, "# HELP weft_%s%s %s.\n", metric->name, suffix, metric->meaning);
	fprintf(out, "# TYPE weft_%s%s %s\n", metric->name, suffix,
		is_counter ? "counter" : "gauge");
}

static void put_label(FILE *out, const char *name, const char *value)
{
	fprintf(out, ",%s=\"", name);
	for (; *value; value++)
		fprintf(out, *value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
	fputc('"', out);
}

/* Leaves the braces open. Prometheus keeps the label `job` for itself. */
static void begin_sample(FILE *out, const struct metric *metric, bool is_counter,
			 const struct process *process)
{
	fprintf(out, "weft_%s%s{pid=\"%d\"", metric->name, is_counter ? "_total" : "",
		process->pid);
	if (process->stats && process->stats->rank[0])
		put_label(out, "rank", process->stats->rank);
	if (process->stats && process->stats->job[0])
		put_label(out, "job_id", process->stats->job);
}

static void put_counter(FILE *out, const struct process *process, int counter)
{
	for (uint32_t i = 0; process->stats && i < process->stats->device_count; i++) {
		const struct weft_stats_device *device = &process->stats->devices[i];

		for (uint32_t rail = 0; rail < device->rail_count; rail++) {
			begin_sample(out, &counter_metrics[counter], true, process);
			fprintf(out, ",device=\"%u\",rail=\"%u\"", i, rail);
			put_label(out, "nic", device->rails[rail].name);
			fprintf(out, "} %" PRIu64 "\n", device->rails[rail].counters[counter]);
		}
	}
}

static void put_gauge(FILE *out, const struct process *process, int gauge)
{
	for (uint32_t i = 0; process->stats && i < process->stats->device_count; i++) {
		begin_sample(out, &gauge_metrics[gauge], false, process);
		fprintf(out, ",device=\"%u\"} %" PRIu64 "\n", i,
			process->stats->devices[i].gauges[gauge]);
	}
}

/* Short waits go without their peer, or a healthy job would make a series for each that it has. */
static void put_waits(FILE *out, const struct survey *survey)
{
	static const struct metric metric = { "longest_wait_seconds",
					      "The longest wait for a peer without progress" };

	put_heading(out, &metric, false);
	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		if (!process->stats)
			continue;

		const struct weft_stats_wait *wait = process->stats->waits;
		double seconds =
			process->wait_count ? survey_seconds_since(survey, wait->since) : 0;

		begin_sample(out, &metric, false, process);
		if (seconds >= NOTABLE_WAIT_SECONDS)
			put_label(out, "peer", wait->peer);
		fprintf(out, "} %.3f\n", seconds);
	}
}

static void put_states(FILE *out, const struct survey *survey)
{
	static const struct metric readable = { "readable", "1 if the counters could be read" };
	static const struct metric stopped = { "stopped", "1 if a signal or debugger holds it" };

	put_heading(out, &readable, false);
	for (size_t i = 0; i < survey->count; i++) {
		begin_sample(out, &readable, false, &survey->processes[i]);
		fprintf(out, "} %d\n", !survey->processes[i].problem);
	}
	put_heading(out, &stopped, false);
	for (size_t i = 0; i < survey->count; i++) {
		begin_sample(out, &stopped, false, &survey->processes[i]);
		fprintf(out, "} %d\n", survey->processes[i].is_stopped);
	}
}

void prometheus_write(FILE *out, const struct survey *survey)
{
	for (int counter = 0; counter < WEFT_STATS_COUNTERS; counter++) {
		put_heading(out, &counter_metrics[counter], true);
		for (size_t i = 0; i < survey->count; i++)
			put_counter(out, &survey->processes[i], counter);
	}
	for (int gauge = 0; gauge < WEFT_STATS_GAUGES; gauge++) {
		put_heading(out, &gauge_metrics[gauge], false);
		for (size_t i = 0; i < survey->count; i++)
			put_gauge(out, &survey->processes[i], gauge);
	}
	put_waits(out, survey);
	put_states(out, survey);
}
