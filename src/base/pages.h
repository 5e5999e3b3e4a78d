/* Zeroed memory in whole pages of its own, which costs nothing until it is touched. */
#ifndef WEFT_BASE_PAGES_H
#define WEFT_BASE_PAGES_H

#include <sys/mman.h>

static inline void *pages_map(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (pages == MAP_FAILED)
		return NULL;
	/* Otherwise the first touch may commit 2 MiB. */
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

static inline void pages_unmap(void *pages, size_t size)
{
	if (pages)
		munmap(pages, size);
}

#endif
