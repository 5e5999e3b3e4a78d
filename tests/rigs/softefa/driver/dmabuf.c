/* The driver's version, and the dma-bufs that it exports. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "soft_dmabuf.h"
#include "soft_driver.h"

enum { FIRST_VERSION_THAT_MAPS = 13030 };

int driver_version(void)
{
	const char *text = getenv("SOFTCUDA_VERSION");

	return text ? (int)strtol(text, NULL, 10) : CUDA_VERSION;
}

bool driver_maps_dmabufs(void)
{
	return driver_version() >= FIRST_VERSION_THAT_MAPS;
}

static enum soft_mapping mapping_now(void)
{
	const char *fault = getenv("SOFTCUDA_MMAP") ?: "";

	if (!driver_maps_dmabufs() || !strcmp(fault, "fails"))
		return MAPS_NOTHING;
	return strcmp(fault, "lies") ? MAPS_THE_GPU : MAPS_OTHER_MEMORY;
}

int export_dmabuf(int backing_fd, uint64_t offset, uint64_t length)
{
	struct stat backing;
	int fd = fstat(backing_fd, &backing) ? -1 : memfd_create("softcuda-dmabuf", MFD_CLOEXEC);

	if (fd < 0)
		return -1;

	struct soft_dmabuf record = {
		.magic = SOFT_DMABUF_MAGIC,
		.backing_inode = backing.st_ino,
		.backing_offset = offset,
		.length = length,
		.backing_fd = backing_fd,
		.mapping = mapping_now(),
	};

	if (!ftruncate(fd, (off_t)length) &&
	    pwrite(fd, &record, sizeof(record), 0) == sizeof(record))
		return fd;
	close(fd);
	return -1;
}
