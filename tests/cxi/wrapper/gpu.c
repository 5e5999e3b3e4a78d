/* Like cxi, the wrapper exports GPU memory itself. It then maps that for tcp to copy. */
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cxi/wrapper/wrapper.h"
#include "rigs/softefa/include/soft_dmabuf.h"
#include "support/gpu.h"
#include "support/rig.h"

enum { MAX_MAPPINGS = 4096 };

/* They outlast their regions, as in cxi's cache: a post may still be using one. */
static struct mapping {
	uint64_t inode;
	char *contents;
} mappings[MAX_MAPPINGS];

bool gpu_is_present(void)
{
	return rig_is_present();
}

static char *map_allocation(const struct soft_dmabuf *dmabuf)
{
	struct mapping *mapping = mappings;
	struct stat file;

	wrapper_lock();
	while (mapping->contents && mapping->inode != dmabuf->backing_inode)
		CHECK(++mapping < mappings + MAX_MAPPINGS);
	if (!mapping->contents) {
		CHECK_OK(fstat(dmabuf->backing_fd, &file));
		mapping->inode = dmabuf->backing_inode;
		mapping->contents = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED,
					 dmabuf->backing_fd, 0);
		CHECK(mapping->contents != MAP_FAILED);
	}
	wrapper_unlock();
	return mapping->contents;
}

char *gpu_map(char *data, size_t size)
{
	size_t offset = (uintptr_t)data % getpagesize();
	struct soft_dmabuf dmabuf;

	gpu_enter();

	int fd = gpu_export(data - offset, offset + size);

	CHECK_INT(pread(fd, &dmabuf, sizeof(dmabuf), 0), ==, sizeof(dmabuf));
	CHECK_OK(close(fd));
	return map_allocation(&dmabuf) + dmabuf.backing_offset + offset;
}
