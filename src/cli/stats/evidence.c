#include "cli/stats/evidence.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/macros.h"
#include "cli/addresses.h"
#include "cli/stats/waiting.h"

const char *const evidence_states[WEFT_STATS_STATES] = {
	[WEFT_STATS_OWN_NIC_FAILED] = "own-nic-failed",
	[WEFT_STATS_PEER_GONE] = "peer-gone",
	[WEFT_STATS_PATH_FAILED] = "path-failed",
	[WEFT_STATS_PATH_SILENT] = "path-silent",
	[WEFT_STATS_PATH_DOWN] = "path-down",
	[WEFT_STATS_PATH_SLOW] = "path-slow",
	[WEFT_STATS_PEER_LEFT] = "peer-left",
	[WEFT_STATS_RECEIVING] = "receiving",
	[WEFT_STATS_SENDING] = "sending",
	[WEFT_STATS_LISTENING] = "listening",
};

const char *const evidence_collectives[COLLECTIVE_TYPES] = {
	"broadcast", "reduce", "all-gather", "reduce-scatter", "all-reduce",
};

/* As text, since many readers of JSON would round a number of 64 bits. 0 becomes null. */
static void write_id(struct json *json, const char *key, uint64_t id)
{
	char digits[17];

	snprintf(digits, sizeof(digits), "%016" PRIx64, id);
	json_string(json, key, id ? digits : NULL);
}

void evidence_write_host(struct json *json)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	json_integer(json, "time_ms", (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000);
	addresses_write(json); /* NCCL's RAS names a host by one of them. */
}

static void write_condition(struct json *json, const struct survey *survey,
			    const struct weft_stats *stats,
			    const struct weft_stats_condition *condition)
{
	const struct weft_stats_identity *peer = &condition->peer;

	json_begin_object(json, NULL);
	json_string(json, "state", evidence_states[condition->state]);
	json_number(json, "seconds", survey_seconds_since(survey, condition->since));
	json_integer(json, "device", condition->device);
	json_string(json, "nic", stats->devices[condition->device].rails[condition->rail].name);
	write_id(json, "peer_id", peer->id);
	json_optional_string(json, "peer_host", peer->host);
	json_optional_integer(json, "peer_pid", peer->id ? (int64_t)peer->pid : -1);
	json_optional_integer(json, "peer_rank", peer->id ? peer->rank : -1);
	json_optional_string(json, "peer_nic", condition->peer_nic);
	json_end_object(json);
}

static bool is_in_use(const struct weft_stats_collective *collective)
{
	return collective->number && collective->number <= INT64_MAX &&
	       collective->bytes <= INT64_MAX && collective->type < COLLECTIVE_TYPES;
}

static uint64_t latest_number(const struct weft_stats_communicator *communicator)
{
	uint64_t latest = 0;

	for (int i = 0; i < WEFT_STATS_RECENT; i++)
		if (is_in_use(&communicator->recent[i]))
			latest = MAX(latest, communicator->recent[i].number);
	return latest;
}

static void write_communicator(struct json *json, const struct survey *survey,
			       const struct weft_stats_communicator *communicator)
{
	uint64_t number = latest_number(communicator);

	json_begin_object(json, NULL);
	write_id(json, "id", communicator->id);
	json_integer(json, "ranks", communicator->ranks);
	json_integer(json, "ordinal", communicator->ordinal);
	json_boolean(json, "spans_hosts", communicator->spans_hosts);
	json_boolean(json, "receives", communicator->receives);
	json_integer(json, "collectives", (int64_t)number);
	json_begin_array(json, "recent");
	for (int i = 0; i < WEFT_STATS_RECENT && number; i++, number--) {
		const struct weft_stats_collective *collective =
			&communicator->recent[number % WEFT_STATS_RECENT];

		if (collective->number != number || !is_in_use(collective))
			break;
		json_begin_object(json, NULL);
		json_string(json, "type", evidence_collectives[collective->type]);
		json_integer(json, "bytes", (int64_t)collective->bytes);
		json_number(json, "seconds", survey_seconds_since(survey, collective->time));
		json_integer(json, "digest", collective->digest);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static uint64_t last_active(const struct weft_stats *stats)
{
	uint64_t time = stats->opened_at;

	for (uint32_t i = 0; i < stats->device_count; i++)
		time = MAX(time, stats->devices[i].counted_at);
	for (int i = 0; i < WEFT_STATS_COMMUNICATORS; i++)
		for (int j = 0; j < WEFT_STATS_RECENT; j++)
			time = MAX(time, stats->communicators[i].recent[j].time);
	return time;
}

static bool has_connection(const struct weft_stats *stats)
{
	for (uint32_t i = 0; i < stats->device_count; i++)
		if (stats->devices[i].gauges[WEFT_STATS_CONNECTIONS])
			return true;
	return false;
}

static void write_waiting(struct json *json, const struct survey *survey,
			  const struct weft_stats *stats)
{
	struct waiting waiting = waiting_measure(stats, survey->time);

	json_number(json, "waiting_share", waiting.share);
	json_begin_array(json, "waited_for");
	for (int i = 0; i < MOST_WAITED_FOR && waiting.peers[i].id; i++) {
		json_begin_object(json, NULL);
		write_id(json, "id", waiting.peers[i].id);
		json_number(json, "share", waiting.peers[i].share);
		json_end_object(json);
	}
	json_end_array(json);
}

static void write_self(struct json *json, const struct survey *survey,
		       const struct weft_stats *stats)
{
	json_integer(json, "own_pid", stats->self.pid);
	json_optional_integer(json, "job_ranks", stats->job_ranks ? (int64_t)stats->job_ranks : -1);
	json_optional_string(json, "launch", stats->launch);
	json_optional_string(json, "ras_address", stats->ras_address);
	json_number(json, "idle_seconds", survey_seconds_since(survey, last_active(stats)));
	json_boolean(json, "connected", has_connection(stats));
	json_number(json, "halted_seconds",
		    has_connection(stats) ? survey_seconds_since(survey, stats->updated_at) : 0);
	json_begin_object(json, "settings");
	for (int i = 0; i < WEFT_STATS_SETTINGS && stats->settings[i].name[0]; i++)
		json_string(json, stats->settings[i].name, stats->settings[i].value);
	json_end_object(json);
}

void evidence_write_process(struct json *json, const struct survey *survey,
			    const struct process *process)
{
	const struct weft_stats *stats = process->stats;

	write_id(json, "id", stats ? stats->self.id : 0);
	if (!stats || !stats->self.id)
		return;
	write_self(json, survey, stats);
	write_waiting(json, survey, stats);
	json_begin_array(json, "conditions");
	for (int i = 0; i < process->condition_count; i++)
		write_condition(json, survey, stats, &stats->conditions[i]);
	json_end_array(json);
	json_begin_array(json, "communicators");
	for (int i = 0; i < WEFT_STATS_COMMUNICATORS; i++)
		if (stats->communicators[i].ranks)
			write_communicator(json, survey, &stats->communicators[i]);
	json_end_array(json);
	json_integer(json, "unlisted_communicators", stats->unlisted_communicators);
}
