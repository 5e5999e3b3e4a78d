#include "cli/stats/prometheus.h"

#include <inttypes.h>

#include "base/macros.h"
#include "cli/stats/metrics.h"

static const struct path_gauge {
	enum weft_stats_state state;
	struct metric metric;
} path_gauges[] = {
	{ WEFT_STATS_PATH_DOWN, { "paths_down", "Paths to a peer that failover now goes round" } },
	{ WEFT_STATS_PATH_SILENT, { "paths_silent", "Paths to a peer that now get no answer" } },
	{ WEFT_STATS_PATH_SLOW, { "paths_slow", "Paths to a peer that are now slow" } },
};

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

/* Leaves the braces open. */
static void put_rail_labels(FILE *out, const struct weft_stats *stats, uint32_t device,
			    uint32_t rail)
{
	fprintf(out, ",device=\"%u\",rail=\"%u\"", device, rail);
	put_label(out, "nic", stats->devices[device].rails[rail].name);
}

static void put_counter(FILE *out, const struct process *process, int counter)
{
	for (uint32_t i = 0; process->stats && i < process->stats->device_count; i++) {
		const struct weft_stats_device *device = &process->stats->devices[i];

		for (uint32_t rail = 0; rail < device->rail_count; rail++) {
			begin_sample(out, &counter_metrics[counter], true, process);
			put_rail_labels(out, process->stats, i, rail);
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

static int count_paths(const struct process *process, enum weft_stats_state state, uint32_t device,
		       uint32_t rail)
{
	int count = 0;

	for (int i = 0; i < process->condition_count; i++) {
		const struct weft_stats_condition *condition = &process->stats->conditions[i];

		count += condition->state == state && condition->device == device &&
			 condition->rail == rail;
	}
	return count;
}

static void put_paths(FILE *out, const struct process *process, const struct path_gauge *gauge)
{
	for (uint32_t i = 0; process->stats && i < process->stats->device_count; i++) {
		for (uint32_t rail = 0; rail < process->stats->devices[i].rail_count; rail++) {
			begin_sample(out, &gauge->metric, false, process);
			put_rail_labels(out, process->stats, i, rail);
			fprintf(out, "} %d\n", count_paths(process, gauge->state, i, rail));
		}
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
	for (size_t gauge = 0; gauge < LENGTH(path_gauges); gauge++) {
		put_heading(out, &path_gauges[gauge].metric, false);
		for (size_t i = 0; i < survey->count; i++)
			put_paths(out, &survey->processes[i], &path_gauges[gauge]);
	}
	put_waits(out, survey);
	put_states(out, survey);
}
