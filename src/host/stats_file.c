#include "host/stats_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/log.h"

static_assert((int)MAX_RAILS <= WEFT_STATS_RAILS, "a device's rails fit its entry");

static struct weft_stats *_Atomic stats_file;
static int descriptor = -1;
static atomic_bool is_claimed[WEFT_STATS_WAITS];

static void copy_first_set(char *text, size_t size, const char *const *variables)
{
	for (; *variables && !text[0]; variables++) {
		const char *value = environment_get(*variables);

		snprintf(text, size, "%s", value ? value : "");
	}
}

static void describe(struct weft_stats *stats, const struct host *host)
{
	/* torchrun's comes first: under Slurm, all ranks of a host may be one task. */
	static const char *const ranks[] = { "RANK",     "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
					     "PMI_RANK", "SLURM_PROCID",         NULL };
	static const char *const jobs[] = { "SLURM_JOB_ID", "TORCHELASTIC_RUN_ID", NULL };

	stats->version = WEFT_STATS_VERSION;
	stats->device_count = (uint32_t)host->device_count;
	copy_first_set(stats->rank, sizeof(stats->rank), ranks);
	copy_first_set(stats->job, sizeof(stats->job), jobs);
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
	for (int i = 0; i < WEFT_STATS_WAITS; i++)
		is_claimed[i] = false;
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

int stats_file_claim_wait(void)
{
	for (int i = 0; i < WEFT_STATS_WAITS; i++)
		if (!is_claimed[i] && !atomic_exchange(&is_claimed[i], true))
			return i;
	return -1;
}

void stats_file_release_wait(int index)
{
	is_claimed[index] = false;
}
