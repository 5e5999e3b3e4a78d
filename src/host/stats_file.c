#include "host/stats_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/identity.h"
#include "base/log.h"

static_assert((int)MAX_RAILS <= WEFT_STATS_RAILS, "a device's rails fit its entry");

static struct weft_stats *_Atomic stats_file;
static int descriptor = -1;
static struct {
	atomic_bool waits[WEFT_STATS_WAITS], conditions[WEFT_STATS_CONDITIONS];
	atomic_bool communicators[WEFT_STATS_COMMUNICATORS];
} is_claimed;
static atomic_uint samples_taken, communicators_made;

static void describe_process(struct weft_stats *stats)
{
	struct launch_info launch;

	launch_info_read(&launch);
	snprintf(stats->rank, sizeof(stats->rank), "%s", launch.rank);
	snprintf(stats->job, sizeof(stats->job), "%s", launch.job);
	memcpy(stats->launch, launch.name, sizeof(stats->launch));
	stats->job_ranks = launch.ranks;
	stats->self = identity_of_self();
	stats->opened_at = clock_ns();
}

static void describe(struct weft_stats *stats, const struct host *host)
{
	stats->version = WEFT_STATS_VERSION;
	stats->device_count = (uint32_t)host->device_count;
	describe_process(stats);
	for (int i = 0; i < host->device_count; i++) {
		const struct device *device = &host->devices[i];

		stats->devices[i].rail_count = (uint64_t)device->rail_count;
		for (int rail = 0; rail < device->rail_count; rail++) {
			struct weft_stats_rail *entry = &stats->devices[i].rails[rail];

			snprintf(entry->name, sizeof(entry->name), "%s", device->rails[rail]->name);
			entry->speed_mbps = (uint64_t)device->rails[rail]->speed;
		}
	}
	__atomic_store_n(&stats->magic, WEFT_STATS_MAGIC, __ATOMIC_RELEASE);
}

/* With its pages allocated and its size sealed, no access can raise SIGBUS. Returns an errno. */
static int map(int fd, size_t size, struct weft_stats **stats)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < size)
		return EFBIG; /* The kernel would answer with SIGXFSZ. */

	int error = posix_fallocate(fd, 0, (off_t)size);

	if (error)
		return error;
	if (fchmod(fd, S_IRUSR) || fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		return errno;

	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return errno;
	madvise(memory, size, MADV_DONTFORK);
	*stats = memory;
	return 0;
}

/* A child must neither count for its parent nor keep the stats file in sight after it. */
static void disown(void)
{
	if (descriptor >= 0)
		close(descriptor);
	descriptor = -1;
	stats_file = NULL;
	memset(&is_claimed, 0, sizeof(is_claimed));
	communicators_made = 0;
}

static int create(const struct host *host)
{
	static bool handles_forks;
	struct weft_stats *stats = NULL;
	int error = handles_forks ? 0 : pthread_atfork(NULL, NULL, disown);

	if (error)
		return error;
	handles_forks = true;
	descriptor = memfd_create(WEFT_STATS_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (descriptor < 0)
		return errno;
	error = map(descriptor,
		    sizeof(*stats) + (size_t)host->device_count * sizeof(stats->devices[0]),
		    &stats);
	if (!stats) {
		disown();
		return error;
	}
	describe(stats, host);
	stats_file = stats;
	return 0;
}

void stats_file_open(const struct host *host)
{
	int error = stats_file ? 0 : create(host);

	if (error)
		log_note("weft stats will not show this process, as its counters cannot be shared: "
			 "%s.",
			 strerror(error));
}

struct weft_stats *stats_file_get(void)
{
	return stats_file;
}

static int claim(atomic_bool *claims, int count)
{
	for (int i = 0; i < count; i++)
		if (!claims[i] && !atomic_exchange(&claims[i], true))
			return i;
	return -1;
}

int stats_file_claim_wait(void)
{
	return claim(is_claimed.waits, WEFT_STATS_WAITS);
}

void stats_file_release_wait(int index)
{
	is_claimed.waits[index] = false;
}

void stats_file_set_condition(struct weft_stats *stats, struct weft_stats_condition **place,
			      const struct weft_stats_condition *condition)
{
	if (!*place && condition->since) {
		int index = claim(is_claimed.conditions, WEFT_STATS_CONDITIONS);

		*place = index < 0 ? NULL : &stats->conditions[index];
	}

	struct weft_stats_condition *entry = *place, next = *condition;

	/* One that lasts is left alone, so that a reader never misses it. */
	if (!entry || !memcmp(entry, &next, sizeof(next)))
		return;
	next.since = 0;
	__atomic_exchange_n(&entry->since, 0, __ATOMIC_SEQ_CST);
	*entry = next;
	__atomic_store_n(&entry->since, condition->since, __ATOMIC_RELEASE);
	if (!condition->since) {
		is_claimed.conditions[entry - stats->conditions] = false;
		*place = NULL;
	}
}

void stats_file_add_sample(struct weft_stats *stats, struct weft_stats_sample sample)
{
	struct weft_stats_sample *entry = &stats->samples[samples_taken++ % WEFT_STATS_SAMPLES];

	__atomic_store_n(&entry->peer, sample.peer, __ATOMIC_RELAXED);
	__atomic_store_n(&entry->length, sample.length, __ATOMIC_RELAXED);
	__atomic_store_n(&entry->time, sample.time, __ATOMIC_RELAXED);
}

struct weft_stats_communicator *stats_file_add_communicator(uint64_t id, size_t ranks, size_t hosts)
{
	struct weft_stats *stats = stats_file;
	unsigned int ordinal = communicators_made++;
	int index = claim(is_claimed.communicators, WEFT_STATS_COMMUNICATORS);

	if (index < 0) {
		__atomic_fetch_add(&stats->unlisted_communicators, 1, __ATOMIC_RELAXED);
		return NULL;
	}

	struct weft_stats_communicator *entry = &stats->communicators[index];

	*entry = (struct weft_stats_communicator){ .ordinal = (uint16_t)ordinal,
						   .spans_hosts = hosts > 1,
						   .id = id };
	__atomic_store_n(&entry->ranks, (uint32_t)ranks, __ATOMIC_RELEASE);
	return entry;
}

void stats_file_remove_communicator(struct weft_stats_communicator *entry)
{
	struct weft_stats *stats = stats_file;

	if (!entry) {
		__atomic_fetch_sub(&stats->unlisted_communicators, 1, __ATOMIC_RELAXED);
		return;
	}
	__atomic_store_n(&entry->ranks, 0, __ATOMIC_SEQ_CST);
	is_claimed.communicators[entry - stats->communicators] = false;
}
