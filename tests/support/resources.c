#include "support/resources.h"

#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/check.h"
#include "support/gpu.h"
#include "support/rig.h"
#include "support/spy.h"
#include "support/wait.h"

enum { THREAD_EXIT_LIMIT_MS = 10000 };

static const char *const names[RESOURCES] = {
	"descriptors", "threads",  "libfabric objects", "GPU allocations", "live_pds",
	"live_cqs",    "live_qps", "live_ahs",          "live_mrs",
};

static int marked_descriptors, marked_threads;

static int count_entries(const char *path, const char *link_text)
{
	DIR *directory = opendir(path);
	int count = 0;

	CHECK(directory);
	for (struct dirent *entry; (entry = readdir(directory));) {
		char target[PATH_MAX] = "";

		if (entry->d_name[0] == '.')
			continue;
		if (*link_text &&
		    readlinkat(dirfd(directory), entry->d_name, target, sizeof(target) - 1) < 0)
			continue;
		count += strstr(target, link_text) != NULL;
	}
	closedir(directory);
	return count;
}

int resources_descriptors(const char *text)
{
	return count_entries("/proc/self/fd", text);
}

/* NCCL reads its topology for each communicator, so one such file lasts for the process, as do the
 * counters. */
static int count_descriptors(void)
{
	return resources_descriptors("") - (resources_descriptors("memfd:weft-topology") > 0) -
	       (resources_descriptors("memfd:weft-stats") > 0);
}

static int count_threads(void)
{
	return count_entries("/proc/self/task", "");
}

static void *find_own_task(void *path)
{
	snprintf(path, PATH_MAX, "/proc/self/task/%d", gettid());
	return NULL;
}

/* ThreadSanitizer starts a thread of its own with the program's first. */
static void run_first_thread(void)
{
	char task[PATH_MAX];
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, find_own_task, task));
	CHECK_OK(pthread_join(thread, NULL));
	while (access(task, F_OK) == 0)
		sched_yield();
}

void resources_mark(void)
{
	run_first_thread();
	marked_descriptors = count_descriptors();
	marked_threads = count_threads();
}

struct resources resources_since_mark(void)
{
	struct resources held = { 0 };

	for (int i = RESOURCE_PDS; i < RESOURCES && rig_is_present(); i++)
		held.count[i] = rig_count(names[i]);
	held.count[RESOURCE_DESCRIPTORS] = count_descriptors() - marked_descriptors;
	held.count[RESOURCE_THREADS] = count_threads() - marked_threads;
	held.count[RESOURCE_FABRIC_OBJECTS] = spy_get(SPY_LIVE_OBJECTS);
	held.count[RESOURCE_GPU_ALLOCATIONS] = gpu_live_allocations();
	return held;
}

void resources_check(const struct resources *allowed)
{
	struct period limit = period_of(THREAD_EXIT_LIMIT_MS);

	/* A thread stays listed for a little while after it was joined or told to end. */
	while (count_threads() - marked_threads > allowed->count[RESOURCE_THREADS] &&
	       period_lasts(limit))
		usleep(1000);

	struct resources held = resources_since_mark();
	for (int i = 0; i < RESOURCES; i++)
		if (held.count[i] > allowed->count[i])
			FAIL("%s left over: %lld", names[i],
			     (long long)(held.count[i] - allowed->count[i]));
}

/* glibc counts the freed blocks in a thread's cache as used. A full cache is a constant. */
static void fill_thread_cache(void)
{
	enum { LARGEST_CACHED = 1032, STEP = 16 };
	void *volatile blocks[32];

	for (size_t size = LARGEST_CACHED; size > STEP; size -= STEP) {
		for (int i = 0; i < LENGTH(blocks); i++)
			blocks[i] = malloc(size);
		for (int i = 0; i < LENGTH(blocks); i++)
			free(blocks[i]);
	}
}

int64_t resources_heap_bytes(void)
{
	size_t (*sanitizer_count)(void) =
		dlsym(RTLD_DEFAULT, "__sanitizer_get_current_allocated_bytes");

	if (sanitizer_count)
		return sanitizer_count();
	fill_thread_cache();

	struct mallinfo2 heap = mallinfo2();
	return heap.uordblks + heap.hblkhd;
}
