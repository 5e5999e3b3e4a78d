#include "memory/monitor.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/pages.h"
#include "unit/unit.h"

enum { SIZE = 64 << 10 };

static bool child_succeeds(pid_t child)
{
	int status = -1;

	return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* A NIC goes on using the parent's pages, and the child has no subscription. */
UNIT_TEST(forked_child_trusts_no_watch_of_its_parent)
{
	void *memory = pages_map(SIZE);
	struct watch watch;

	monitor_hold();
	watch_begin(&watch, memory, SIZE);
	if (!watch.is_active)
		unit_skip("userfaultfd is not available");

	pid_t child = fork();

	if (!child) {
		bool intact = watch.is_active && watch_is_intact(&watch);

		watch_end(&watch);
		_exit(intact);
	}
	EXPECT(child_succeeds(child));
	EXPECT(watch_is_intact(&watch));
	watch_end(&watch);
	monitor_release();
	pages_unmap(memory, SIZE);
}

/* The kernel reports no such replacement, but the new mapping has no subscription. */
UNIT_TEST(memory_under_a_system_v_segment_is_not_intact)
{
	void *memory = pages_map(SIZE);
	int segment = shmget(IPC_PRIVATE, SIZE, IPC_CREAT | 0600);
	struct watch watch;

	monitor_hold();
	watch_begin(&watch, memory, SIZE);
	if (!watch.is_active)
		unit_skip("userfaultfd is not available");
	EXPECT(watch_is_intact(&watch));
	EXPECT(shmat(segment, memory, SHM_REMAP) == memory);
	shmctl(segment, IPC_RMID, NULL);
	EXPECT(!watch_is_intact(&watch));
	watch_end(&watch);
	monitor_release();
	shmdt(memory);
}

/* There the request that asks the kernel takes another path, which maps pages. */
UNIT_TEST(checking_shared_memory_leaves_it_intact_and_unchanged)
{
	char *memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct watch watch;

	monitor_hold();
	if (!watch_begin(&watch, memory, SIZE))
		unit_skip("userfaultfd cannot watch shared memory");
	EXPECT(watch_is_intact(&watch) && memory[0] == 0);
	memory[0] = 1;
	EXPECT(watch_is_intact(&watch) && memory[0] == 1);
	munmap(memory, SIZE);
	EXPECT(!watch_is_intact(&watch));
	watch_end(&watch);
	monitor_release();
}

UNIT_TEST(memory_that_cannot_be_watched_is_never_intact)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	void *file = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, fd, 0);
	struct watch watches[2];

	EXPECT(file != MAP_FAILED);
	monitor_hold();
	for (size_t i = 0; i < LENGTH(watches); i++) {
		EXPECT(!watch_begin(&watches[i], file, SIZE) && !watch_is_intact(&watches[i]));
		watch_end(&watches[i]);
	}
	monitor_release();
	munmap(file, SIZE);
	close(fd);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0;

	for (int byte; (byte = getc(maps)) != EOF;)
		count += byte == '\n';
	fclose(maps);
	return count;
}

enum { MANY = 40000, SLACK = 32 };

UNIT_TEST(many_small_watches_leave_the_process_its_mappings)
{
	size_t stride = 2 * (size_t)getpagesize();
	struct watch *watches = calloc(MANY, sizeof(*watches));
	char *memory = pages_map(MANY * stride);
	int before = count_mappings();

	monitor_hold();
	for (size_t i = 0; i < MANY; i++)
		watch_begin(&watches[i], memory + i * stride, 1);
	if (!watches[0].is_active)
		unit_skip("userfaultfd is not available");
	EXPECT(count_mappings() - before < 10000);
	EXPECT(watch_is_intact(&watches[0]) && !watch_is_intact(&watches[MANY - 1]));
	for (size_t i = 0; i < MANY; i++)
		watch_end(&watches[i]);
	EXPECT(count_mappings() - before < SLACK);
	EXPECT(watch_begin(&watches[0], memory, 1));
	watch_end(&watches[0]);
	monitor_release();
	pages_unmap(memory, MANY * stride);
	free(watches);
}

UNIT_TEST(watches_that_overlap_leave_no_mapping_split)
{
	enum { ROUNDS = 200 };
	size_t page = (size_t)getpagesize(), stride = 4 * page;
	char *memory = pages_map(ROUNDS * stride);
	int before = count_mappings();
	struct watch outer, inner;

	monitor_hold();
	for (char *start = memory; start < memory + ROUNDS * stride; start += stride) {
		if (!watch_begin(&outer, start, 3 * page) || !watch_begin(&inner, start + page, 1))
			unit_skip("userfaultfd is not available");
		watch_end(&outer);
		EXPECT(watch_is_intact(&inner));
		watch_end(&inner);
	}
	EXPECT(count_mappings() - before < SLACK);
	monitor_release();
	pages_unmap(memory, ROUNDS * stride);
}
