#include "cli/stats/export.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/json.h"

struct metric {
	const char *name, *meaning;
};

static const struct metric counters[WEFT_STATS_COUNTERS] = {
	[WEFT_STATS_SENT_BYTES] = { "sent_bytes", "Payload sent" },
	[WEFT_STATS_SENT_MESSAGES] = { "sent_messages", "Messages, or stripes of them, sent" },
	[WEFT_STATS_RECEIVED_BYTES] = { "received_bytes", "Payload received" },
	[WEFT_STATS_RECEIVED_MESSAGES] = { "received_messages",
					   "Messages, or stripes of them, received" },
	[WEFT_STATS_ERRORS] = { "errors", "Operations that failed" },
	[WEFT_STATS_RETRIES] = { "retries", "Posts that were refused or found the peer not ready" },
	[WEFT_STATS_FAILOVERS] = { "failovers", "Paths to a peer that went down" },
	[WEFT_STATS_REJOINS] = { "rejoins", "Paths to a peer that came back" },
	[WEFT_STATS_FENCES] = { "fences", "Times that late writes were shut out" },
	[WEFT_STATS_REPLAYS] = { "replays", "Stripes that had to be sent again" },
	[WEFT_STATS_SLOWDOWNS] = { "slowdowns", "Paths to a peer that were found to be slow" },
	[WEFT_STATS_PUTS] = { "puts", "One-sided puts that this process started" },
	[WEFT_STATS_GETS] = { "gets", "One-sided gets that this process started" },
	[WEFT_STATS_SIGNALS] = { "signals", "Signals that this process sent" },
};

static const struct metric gauges[WEFT_STATS_GAUGES] = {
	[WEFT_STATS_REGISTERED_BYTES] = { "registered_bytes", "Memory that NCCL has registered" },
	[WEFT_STATS_CONNECTIONS] = { "connections", "Open connections" },
	[WEFT_STATS_REQUESTS] = { "requests", "Open sends, flushes and receive buffers" },
};

static void write_device(struct json *json, const struct weft_stats_device *device, uint32_t index)
{
	json_begin_object(json, NULL);
	json_integer(json, "index", index);
	for (int i = 0; i < WEFT_STATS_GAUGES; i++)
		json_integer(json, gauges[i].name, (int64_t)device->gauges[i]);
	json_begin_array(json, "rails");
	for (const struct weft_stats_rail *rail = device->rails;
	     rail < device->rails + device->rail_count; rail++) {
		json_begin_object(json, NULL);
		json_string(json, "name", rail->name);
		json_integer(json, "speed_mbps", (int64_t)rail->speed_mbps);
		for (int i = 0; i < WEFT_STATS_COUNTERS; i++)
			json_integer(json, counters[i].name, (int64_t)rail->counters[i]);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void write_waits(struct json *json, const struct survey *survey,
			const struct process *process)
{
	json_begin_array(json, "waits");
	for (int i = 0; process->stats && i < process->wait_count; i++) {
		const struct weft_stats_wait *wait = &process->stats->waits[i];

		json_begin_object(json, NULL);
		json_number(json, "seconds", survey_seconds_since(survey, wait->since));
		json_string(json, "what", wait->what);
		json_string(json, "peer", wait->peer);
		json_integer(json, "device", wait->device);
		json_string(json, "nic", survey_rail_of(process, wait));
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_process(struct json *json, const struct survey *survey,
			  const struct process *process)
{
	const struct weft_stats *stats = process->stats;

	json_begin_object(json, NULL);
	json_integer(json, "pid", process->pid);
	json_string(json, "program", process->program);
	json_boolean(json, "stopped", process->is_stopped);
	json_string(json, "problem", process->problem);
	json_optional_string(json, "rank", stats ? stats->rank : NULL);
	json_optional_string(json, "job", stats ? stats->job : NULL);
	write_waits(json, survey, process);
	json_begin_array(json, "devices");
	for (uint32_t i = 0; stats && i < stats->device_count; i++)
		write_device(json, &stats->devices[i], i);
	json_end_array(json);
	json_end_object(json);
}

void export_json(const struct survey *survey)
{
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_string(&json, "host", text_of_host().text);
	json_integer(&json, "monotonic_ms", (int64_t)(survey->time / 1000000));
	json_begin_array(&json, "processes");
	for (size_t i = 0; i < survey->count; i++)
		write_process(&json, survey, &survey->processes[i]);
	json_end_array(&json);
	json_end_object(&json);
}

static void put_heading(const struct metric *metric, bool is_counter)
{
	const char *suffix = is_counter ? "_total" : "";

	printf("# HELP weft_%s%s %s.\n", metric->name, suffix, metric->meaning);
	printf("# TYPE weft_%s%s %s\n", metric->name, suffix, is_counter ? "counter" : "gauge");
}

static void put_label(const char *name, const char *value)
{
	printf(",%s=\"", name);
	for (; *value; value++)
		printf(*value == '"' || *value == '\\' ? "\\%c" : "%c", *value);
	putchar('"');
}

/* Leaves the braces open. Prometheus keeps the label `job` for itself. */
static void begin_sample(const struct metric *metric, bool is_counter,
			 const struct process *process)
{
	printf("weft_%s%s{pid=\"%d\"", metric->name, is_counter ? "_total" : "", process->pid);
	if (process->stats && process->stats->rank[0])
		put_label("rank", process->stats->rank);
	if (process->stats && process->stats->job[0])
		put_label("job_id", process->stats->job);
}

static void put_counter(const struct process *process, int counter)
{
	for (uint32_t i = 0; process->stats && i < process->stats->device_count; i++) {
		const struct weft_stats_device *device = &process->stats->devices[i];

		for (uint32_t rail = 0; rail < device->rail_count; rail++) {
			begin_sample(&counters[counter], true, process);
			printf(",device=\"%u\",rail=\"%u\"", i, rail);
			put_label("nic", device->rails[rail].name);
			printf("} %" PRIu64 "\n", device->rails[rail].counters[counter]);
		}
	}
}

static void put_gauge(const struct process *process, int gauge)
{
	for (uint32_t i = 0; process->stats && i < process->stats->device_count; i++) {
		begin_sample(&gauges[gauge], false, process);
		printf(",device=\"%u\"} %" PRIu64 "\n", i,
		       process->stats->devices[i].gauges[gauge]);
	}
}

/* Short waits go without their peer, or a healthy job would make a series for each that it has. */
static void put_waits(const struct survey *survey)
{
	static const struct metric metric = { "longest_wait_seconds",
					      "The longest wait for a peer without progress" };

	put_heading(&metric, false);
	for (size_t i = 0; i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		if (!process->stats)
			continue;

		const struct weft_stats_wait *wait = process->stats->waits;
		double seconds =
			process->wait_count ? survey_seconds_since(survey, wait->since) : 0;

		begin_sample(&metric, false, process);
		if (seconds >= NOTABLE_WAIT_SECONDS)
			put_label("peer", wait->peer);
		printf("} %.3f\n", seconds);
	}
}

static void put_states(const struct survey *survey)
{
	static const struct metric readable = { "readable", "1 if the counters could be read" };
	static const struct metric stopped = { "stopped", "1 if a signal or debugger holds it" };

	put_heading(&readable, false);
	for (size_t i = 0; i < survey->count; i++) {
		begin_sample(&readable, false, &survey->processes[i]);
		printf("} %d\n", !survey->processes[i].problem);
	}
	put_heading(&stopped, false);
	for (size_t i = 0; i < survey->count; i++) {
		begin_sample(&stopped, false, &survey->processes[i]);
		printf("} %d\n", survey->processes[i].is_stopped);
	}
}

void export_prometheus(const struct survey *survey)
{
	for (int counter = 0; counter < WEFT_STATS_COUNTERS; counter++) {
		put_heading(&counters[counter], true);
		for (size_t i = 0; i < survey->count; i++)
			put_counter(&survey->processes[i], counter);
	}
	for (int gauge = 0; gauge < WEFT_STATS_GAUGES; gauge++) {
		put_heading(&gauges[gauge], false);
		for (size_t i = 0; i < survey->count; i++)
			put_gauge(&survey->processes[i], gauge);
	}
	put_waits(survey);
	put_states(survey);
}
