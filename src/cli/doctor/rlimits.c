#include "cli/doctor/rlimits.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/doctor/report.h"

/* NCCL has about 14 MiB of buffers for each connection, and each rail counts them anew. */
#define ENOUGH_LOCKED_MEMORY ((rlim_t)4 << 30)

/* NCCL takes descriptors for its sockets to other ranks, and for shared buffers. */
enum { ENOUGH_OPEN_FILES = 8192 };

/* The limit does not bind a privileged process. No page is touched to learn that. */
static bool may_lock(size_t size)
{
	void *memory =
		mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		return false;

	bool locked = !mlock2(memory, size, MLOCK_ONFAULT);

	munmap(memory, size);
	return locked;
}

void rlimits_check_locked_memory(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_MEMLOCK, &limit) && limit.rlim_cur < ENOUGH_LOCKED_MEMORY &&
	    !may_lock(limit.rlim_cur + (size_t)getpagesize()))
		report_add(FINDING_LOCKED_MEMORY,
			   "this process's locked-memory limit is %s, and each rail counts "
			   "separately. A job fails once it registers more host memory.",
			   text_of_size(limit.rlim_cur).text);
}

/* NCCL raises the soft limit to the hard one by itself. */
void rlimits_check_open_files(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_max < ENOUGH_OPEN_FILES)
		report_add(
			FINDING_OPEN_FILES,
			"this process may open at most %d files, and a large job needs thousands.",
			(int)limit.rlim_max);
}
