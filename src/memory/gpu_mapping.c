/*
 * A range may be made of several allocations. CUDA exports it, and GDRCopy pins it, only if all of
 * them are memory of one GPU, so a range that is partly in host memory is never mapped.
 *
 * A GPU that is coherent with its CPU, as on Grace, has a link of its own to it. A store on that
 * link could pass a NIC's write that is still on PCIe, so there only a mapping over PCIe will do.
 */
#include "memory/gpu_mapping.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu/gpu.h"

bool obstacle_set(struct obstacle *obstacle, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(obstacle->text, sizeof(obstacle->text), format, arguments);
	va_end(arguments);
	return false;
}

static char *map_descriptor(struct iovec *mapped, const struct memory_range *range,
			    struct obstacle *obstacle)
{
	size_t length = range->dmabuf_offset + range->length;
	char *start = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, range->dmabuf, 0);

	if (start == MAP_FAILED) {
		obstacle_set(obstacle, "mmap of the dma-buf fails: %m");
		return NULL;
	}
	/* A child, such as a data loader, would keep the GPU's memory from being freed. */
	madvise(start, length, MADV_DONTFORK);
	*mapped = (struct iovec){ start, length };
	return start + range->dmabuf_offset;
}

/* NCCL's dma-buf takes no more of the GPU's BAR, but does not tell which link it maps. */
static char *map_by_dmabuf(struct iovec *mapped, struct memory_range range, bool over_pcie,
			   struct obstacle *obstacle)
{
	if (range.dmabuf != NO_DMABUF && !over_pcie)
		return map_descriptor(mapped, &range, obstacle);

	const char *problem = (over_pcie ? gpu_export_pcie_dmabuf : gpu_export_dmabuf)(
		range.start, range.length, &range.dmabuf, &range.dmabuf_offset);

	if (problem) {
		obstacle_set(obstacle, "CUDA exports no dma-buf%s: %s",
			     over_pcie ? " over PCIe" : "", problem);
		return NULL;
	}

	char *bytes = map_descriptor(mapped, &range, obstacle);

	close(range.dmabuf); /* The mapping has its own reference. */
	return bytes;
}

static char *map_by_gdrcopy(struct gdrcopy_mapping *mapping, const struct memory_range *range,
			    bool over_pcie, struct obstacle *obstacle)
{
	const char *problem = gdrcopy_hold();
	char *bytes = NULL;

	if (problem) {
		obstacle_set(obstacle, "%s", problem);
		return NULL;
	}
	errno = gdrcopy_map(mapping, range->start, range->length, over_pcie, &bytes);
	if (!bytes) {
		obstacle_set(obstacle, "GDRCopy cannot map the memory%s: %m",
			     over_pcie ? " over PCIe" : "");
		gdrcopy_release();
	}
	return bytes;
}

char *gpu_mapping_open(struct gpu_mapping *mapping, enum signal_way way, struct memory_range range,
		       struct obstacle *obstacle)
{
	struct gpu_scope scope;
	const char *problem = gpu_enter(&scope, range.gpu);

	if (problem) {
		obstacle_set(obstacle, "CUDA gives no context: %s", problem);
		return NULL;
	}

	bool over_pcie = gpu_may_be_coherent(&scope);
	char *bytes = way == SIGNALS_BY_DMABUF
			      ? map_by_dmabuf(&mapping->of_dmabuf, range, over_pcie, obstacle)
			      : map_by_gdrcopy(&mapping->of_gdrcopy, &range, over_pcie, obstacle);

	gpu_leave(&scope);
	mapping->way = way;
	return bytes;
}

void gpu_mapping_close(const struct gpu_mapping *mapping)
{
	if (mapping->way == SIGNALS_BY_DMABUF) {
		munmap(mapping->of_dmabuf.iov_base, mapping->of_dmabuf.iov_len);
	} else {
		gdrcopy_unmap(&mapping->of_gdrcopy);
		gdrcopy_release();
	}
}
