#include "cli/stats/export.h"

#include "base/text.h"
#include "cli/json.h"
#include "cli/stats/evidence.h"
#include "cli/stats/metrics.h"

static void write_device(struct json *json, const struct weft_stats_device *device, uint32_t index)
{
	json_begin_object(json, NULL);
	json_integer(json, "index", index);
	for (int i = 0; i < WEFT_STATS_GAUGES; i++)
		json_integer(json, gauge_metrics[i].name, (int64_t)device->gauges[i]);
	json_begin_array(json, "rails");
	for (const struct weft_stats_rail *rail = device->rails;
	     rail < device->rails + device->rail_count; rail++) {
		json_begin_object(json, NULL);
		json_string(json, "name", rail->name);
		json_integer(json, "speed_mbps", (int64_t)rail->speed_mbps);
		for (int i = 0; i < WEFT_STATS_COUNTERS; i++)
			json_integer(json, counter_metrics[i].name, (int64_t)rail->counters[i]);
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
	evidence_write_process(json, survey, process);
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
	evidence_write_host(&json);
	json_begin_array(&json, "processes");
	for (size_t i = 0; i < survey->count; i++)
		write_process(&json, survey, &survey->processes[i]);
	json_end_array(&json);
	json_end_object(&json);
}
