#include "memory/monitor.h"

#include <fcntl.h>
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
	EXPECT(!watch.is_active || !watch_is_intact(&watch));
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
	watch_begin(&watch, memory, SIZE);
	EXPECT(watch_is_intact(&watch) && memory[0] == 0);
	memory[0] = 1;
	EXPECT(watch_is_intact(&watch) && memory[0] == 1);
	munmap(memory, SIZE);
	EXPECT(!watch.is_active || !watch_is_intact(&watch));
	watch_end(&watch);
	monitor_release();
}

UNIT_TEST(memory_that_cannot_be_watched_counts_as_intact)
{
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	void *file = mmap(NULL, SIZE, PROT_READ, MAP_SHARED, fd, 0);
	struct watch watches[2];

	EXPECT(file != MAP_FAILED);
	monitor_hold();
	for (size_t i = 0; i < LENGTH(watches); i++) {
		watch_begin(&watches[i], file, SIZE);
		EXPECT(!watches[i].is_active && watch_is_intact(&watches[i]));
		watch_end(&watches[i]);
	}
	monitor_release();
	munmap(file, SIZE);
	close(fd);
}
