#include "cli/stats/snapshot.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"

enum { MAX_SIZE = 1 << 20, MAX_READS = 16 };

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
	return size < sizeof(struct weft_stats) || size > MAX_SIZE ? damaged : NULL;
}

/*
 * A mapping would fault if the file shrank. Two equal copies in a row show that no number was torn,
 * and no lock is shared that a stopped job could hold.
 */
static const char *copy_steadily(int fd, char *copy, size_t size)
{
	for (int i = 0; i < MAX_READS; i++) {
		if (pread(fd, copy + i % 2 * size, size, 0) != (ssize_t)size)
			return damaged;
		if (i && !memcmp(copy, copy + size, size))
			return NULL;
	}
	return "its counters keep changing";
}

/* Version 1 lacks each rail's last counter. Returns the new size, or 0 if the old one is wrong. */
static size_t upgrade(struct weft_stats *stats, size_t size)
{
	const size_t head = offsetof(struct weft_stats_device, rails);
	const size_t rail = offsetof(struct weft_stats_rail, counters[WEFT_STATS_SLOWDOWNS]);
	const size_t device = head + WEFT_STATS_RAILS * rail;

	if (size != sizeof(*stats) + stats->device_count * device)
		return 0;
	/* From the last on, since each moves to a later place. */
	for (uint32_t i = stats->device_count; i--;) {
		const char *old = (const char *)stats->devices + i * device;
		struct weft_stats_device wider = { 0 };

		memcpy(&wider, old, head);
		for (size_t j = 0; j < WEFT_STATS_RAILS; j++)
			memcpy(&wider.rails[j], old + head + j * rail, rail);
		stats->devices[i] = wider;
	}
	return sizeof(*stats) + stats->device_count * sizeof(stats->devices[0]);
}

/* The copy has room for twice its size. */
static const char *clean(struct weft_stats *stats, size_t size, int *wait_count)
{
	if (stats->version == 1)
		size = upgrade(stats, size);
	if (size != sizeof(*stats) + stats->device_count * sizeof(stats->devices[0]))
		return damaged;
	CLEAN(stats->rank);
	CLEAN(stats->job);
	for (uint32_t i = 0; i < stats->device_count; i++)
		if (!clean_device(&stats->devices[i]))
			return damaged;

	int count = clean_waits(stats);

	*wait_count = MAX(count, 0);
	return count < 0 ? damaged : NULL;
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
	struct weft_stats *stats = malloc(2 * size);

	if (!stats) {
		process->problem = "there is no memory for a copy of its counters";
		return;
	}
	process->problem = copy_steadily(fd, (char *)stats, size);
	if (!process->problem)
		process->problem = clean(stats, size, &process->wait_count);
	if (process->problem)
		free(stats);
	else
		process->stats = stats;
}
