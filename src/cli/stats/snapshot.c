#include "cli/stats/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/complain.h"

enum { MAX_SIZE = 1 << 20, MAX_READS = 16 };

/* What a process writes too often for two copies to be equal. It is taken entry by entry. */
#define BUSY_BEGIN offsetof(struct weft_stats, updated_at)
#define BUSY_END offsetof(struct weft_stats, devices)
#define VERSION_1_HEAD offsetof(struct weft_stats, self)

#define CLEAN(text) snapshot_clean_text(text, sizeof(text))

static const char damaged[] = "its counters are damaged";
static const char starting[] = "its counters are not ready yet";

void snapshot_clean_text(char *text, size_t size)
{
	for (text[size - 1] = '\0'; *text; text++)
		if (*text < ' ' || *text > '~')
			*text = '?';
}

static void clamp(uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		numbers[i] = MIN(numbers[i], INT64_MAX);
}

static bool clean_device(struct weft_stats_device *device)
{
	clamp(device->gauges, LENGTH(device->gauges));
	for (int i = 0; i < WEFT_STATS_RAILS; i++) {
		CLEAN(device->rails[i].name);
		clamp(&device->rails[i].speed_mbps, 1);
		clamp(device->rails[i].counters, WEFT_STATS_COUNTERS);
	}
	return device->rail_count >= 1 && device->rail_count <= WEFT_STATS_RAILS;
}

static int compare_waits(const void *one, const void *other)
{
	const struct weft_stats_wait *first = one, *second = other;

	return (first->since > second->since) - (first->since < second->since);
}

/* Moves those in use to the front. Returns their number, or -1. */
static int clean_waits(struct weft_stats *stats)
{
	int count = 0;

	for (int i = 0; i < WEFT_STATS_WAITS; i++) {
		struct weft_stats_wait wait = stats->waits[i];

		if (!wait.since)
			continue;
		if (wait.device >= stats->device_count ||
		    wait.rail >= stats->devices[wait.device].rail_count)
			return -1;
		CLEAN(wait.what);
		CLEAN(wait.peer);
		stats->waits[count++] = wait;
	}
	qsort(stats->waits, (size_t)count, sizeof(stats->waits[0]), compare_waits);
	return count;
}

static const char *check_header(int fd, size_t size)
{
	uint64_t magic;
	uint32_t version;

	if (pread(fd, &magic, sizeof(magic), 0) != sizeof(magic) || !magic)
		return starting;
	if (magic != WEFT_STATS_MAGIC ||
	    pread(fd, &version, sizeof(version), sizeof(magic)) != sizeof(version))
		return damaged;
	if (!version || version > WEFT_STATS_VERSION)
		return "its counters have another format: use the weft command that came with its "
		       "plugin";
	return size < (version == 1 ? VERSION_1_HEAD : sizeof(struct weft_stats)) || size > MAX_SIZE
		       ? damaged
		       : NULL;
}

static bool is_steady(const char *one, const char *other, size_t size)
{
	if (((const struct weft_stats *)one)->version == 1 || size < BUSY_END)
		return !memcmp(one, other, size);
	return !memcmp(one, other, BUSY_BEGIN) &&
	       !memcmp(one + BUSY_END, other + BUSY_END, size - BUSY_END);
}

/*
 * A mapping would fault if the file shrank. Two equal copies in a row show that no number was torn,
 * and no lock is shared that a stopped job could hold.
 */
static const char *copy_steadily(int fd, struct weft_stats *copies[2], size_t size)
{
	for (int i = 0; i < MAX_READS; i++) {
		if (pread(fd, copies[i % 2], size, 0) != (ssize_t)size)
			return damaged;
		if (i && is_steady((char *)copies[0], (char *)copies[1], size))
			return NULL;
	}
	return "its counters keep changing";
}

static void drop_changed_entries(struct weft_stats *stats, const struct weft_stats *other)
{
	stats->updated_at = MAX(stats->updated_at, other->updated_at);
	for (int i = 0; i < WEFT_STATS_SAMPLES; i++)
		if (memcmp(&stats->samples[i], &other->samples[i], sizeof(stats->samples[i])) != 0)
			stats->samples[i].time = 0;
	for (int i = 0; i < WEFT_STATS_COMMUNICATORS; i++) {
		struct weft_stats_communicator *ours = &stats->communicators[i];
		const struct weft_stats_communicator *theirs = &other->communicators[i];

		if (memcmp(ours, theirs, offsetof(struct weft_stats_communicator, recent)) != 0)
			ours->ranks = 0;
		for (int j = 0; j < WEFT_STATS_RECENT; j++)
			if (memcmp(&ours->recent[j], &theirs->recent[j], sizeof(ours->recent[j])) !=
			    0)
				ours->recent[j].number = 0;
	}
}

/* A file of version 1 in today's layout, for free(); NULL if its size is wrong. */
static struct weft_stats *upgrade(const struct weft_stats *old, size_t size)
{
	const size_t head = offsetof(struct weft_stats_device, rails);
	const size_t rail = offsetof(struct weft_stats_rail, counters[WEFT_STATS_SLOWDOWNS]);
	const size_t device = head + WEFT_STATS_RAILS * rail;

	if (size != VERSION_1_HEAD + old->device_count * device)
		return NULL;

	struct weft_stats *stats =
		must(calloc(1, sizeof(*stats) + old->device_count * sizeof(stats->devices[0])));

	memcpy(stats, old, VERSION_1_HEAD);
	for (uint32_t i = 0; i < stats->device_count; i++) {
		const char *from = (const char *)old + VERSION_1_HEAD + i * device;

		memcpy(&stats->devices[i], from, head);
		for (size_t j = 0; j < WEFT_STATS_RAILS; j++)
			memcpy(&stats->devices[i].rails[j], from + head + j * rail, rail);
	}
	return stats;
}

/* Moves those in use to the front. Returns their number, or -1. */
static int clean_conditions(struct weft_stats *stats)
{
	int count = 0;

	for (int i = 0; i < WEFT_STATS_CONDITIONS; i++) {
		struct weft_stats_condition condition = stats->conditions[i];

		if (!condition.since)
			continue;
		if (condition.state >= WEFT_STATS_STATES ||
		    condition.device >= stats->device_count ||
		    condition.rail >= stats->devices[condition.device].rail_count)
			return -1;
		CLEAN(condition.peer_nic);
		CLEAN(condition.peer.host);
		stats->conditions[count++] = condition;
	}
	return count;
}

static void clean_texts(struct weft_stats *stats)
{
	CLEAN(stats->rank);
	CLEAN(stats->job);
	CLEAN(stats->launch);
	CLEAN(stats->ras_address);
	CLEAN(stats->self.host);
	for (int i = 0; i < WEFT_STATS_SETTINGS; i++) {
		CLEAN(stats->settings[i].name);
		CLEAN(stats->settings[i].value);
	}
}

static bool clean(struct weft_stats *stats, struct process *process)
{
	clean_texts(stats);
	for (uint32_t i = 0; i < stats->device_count; i++)
		if (!clean_device(&stats->devices[i]))
			return false;

	int waits = clean_waits(stats), conditions = clean_conditions(stats);

	if (waits < 0 || conditions < 0)
		return false;
	process->wait_count = waits;
	process->condition_count = conditions;
	return true;
}

/* Makes one of two steady copies, for free(); NULL if the size is wrong. */
static struct weft_stats *merge(struct weft_stats *copies[2], size_t size)
{
	struct weft_stats *stats = copies[0];

	if (stats->version == 1)
		return upgrade(stats, size);
	if (size != sizeof(*stats) + stats->device_count * sizeof(stats->devices[0]))
		return NULL;
	drop_changed_entries(stats, copies[1]);
	copies[0] = NULL;
	return stats;
}

void snapshot_take(struct process *process, int fd)
{
	struct stat file;

	process->problem = fstat(fd, &file) || !S_ISREG(file.st_mode)
				   ? damaged
				   : check_header(fd, (size_t)file.st_size);
	if (process->problem)
		return;

	size_t size = (size_t)file.st_size;
	struct weft_stats *copies[] = { must(malloc(size)), must(malloc(size)) };

	process->problem = copy_steadily(fd, copies, size);

	struct weft_stats *stats = process->problem ? NULL : merge(copies, size);

	if (stats && clean(stats, process)) {
		process->stats = stats;
	} else {
		process->problem = process->problem ?: damaged;
		free(stats);
	}
	free(copies[0]);
	free(copies[1]);
}
