#include "cli/perf/buffer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/complain.h"
#include "cli/payload.h"
#include "gpu/gpu.h"

/* Slots are aligned at least as NCCL's are for its LL128 protocol. */
enum { GUARD_SIZE = 64, SLOT_ALIGNMENT = 128 };

#define GUARD_SEED UINT64_C(0x6775617264)

static size_t stride_for(size_t message_size)
{
	size_t page = getpagesize(), alignment = message_size < page ? SLOT_ALIGNMENT : page;

	return ROUND_UP(message_size + GUARD_SIZE, alignment);
}

static int allocate_host(size_t size, void **memory)
{
	if (posix_memalign(memory, getpagesize(), size))
		return fail("cannot allocate %zu bytes: lower --sizes or --in-flight", size);
	memset(*memory, 0, size);
	return 0;
}

static int check_cuda(const char *call, const char *problem)
{
	return problem ? fail("%s failed: %s", call, problem) : 0;
}

/* A copy from pageable memory returns once it is staged. A NIC sees it only after the wait. */
int buffer_copy(void *to, const void *from, size_t size)
{
	if (check_cuda("cuMemcpy", gpu_copy(to, from, size)))
		return -1;
	return check_cuda("cuStreamSynchronize", gpu_synchronize());
}

int buffer_create(struct buffer *buffer, enum registration registration, unsigned slot_count,
		  size_t largest_message)
{
	/* Only a large allocation starts on a host page, as a dma-buf must. */
	const size_t gpu_page = 2 << 20;
	size_t stride = stride_for(largest_message);
	struct span *region = &buffer->region;
	void *staging;

	*buffer = (struct buffer){ .registration = registration, .slot_count = slot_count };
	region->size = ROUND_UP(stride * slot_count, getpagesize());
	if (registration == REGISTRATION_HOST)
		return allocate_host(region->size, &region->data);
	if (allocate_host(stride, &staging))
		return -1;
	buffer->staging = staging;
	return check_cuda("cuMemAlloc",
			  gpu_allocate(ROUND_UP(region->size, gpu_page), &region->data));
}

int buffer_export(const struct span *pages, int *fd)
{
	uint64_t offset;

	return check_cuda("cuMemGetHandleForAddressRange",
			  gpu_export_dmabuf(pages->data, pages->size, fd, &offset));
}

int buffer_register(struct buffer *buffer, struct plugin *plugin, void *comm)
{
	struct span *region = &buffer->region;
	int fd;

	if (buffer->registration == REGISTRATION_HOST)
		return plugin_register(plugin, comm, NCCL_PTR_HOST, region);
	if (buffer->registration == REGISTRATION_CUDA)
		return plugin_register(plugin, comm, NCCL_PTR_CUDA, region);
	if (buffer_export(region, &fd))
		return -1;

	int err = plugin_register_dmabuf(plugin, comm, fd, region);

	close(fd);
	return err;
}

void buffer_destroy(struct buffer *buffer)
{
	if (buffer->registration == REGISTRATION_HOST)
		free(buffer->region.data);
	else
		gpu_free(buffer->region.data);
	free(buffer->staging);
}

void buffer_divide(struct buffer *buffer, size_t message_size)
{
	buffer->message_size = message_size;
	buffer->stride = stride_for(message_size);
}

int buffer_fill(struct buffer *buffer, uint64_t message, uint64_t seed)
{
	struct span slot = buffer_slot(buffer, message);

	payload_fill(buffer->staging ? buffer->staging : slot.data, slot.size, seed);
	if (!buffer->staging || !slot.size)
		return 0;
	return buffer_copy(slot.data, buffer->staging, slot.size);
}

int buffer_poison(struct buffer *buffer, uint64_t message, uint64_t seed)
{
	struct span slot = buffer_slot(buffer, message);
	unsigned char *bytes = buffer->staging ? buffer->staging : slot.data;

	payload_poison(bytes, slot.size, seed);
	payload_fill(bytes + slot.size, GUARD_SIZE, GUARD_SEED);
	return buffer->staging ? buffer_copy(slot.data, bytes, slot.size + GUARD_SIZE) : 0;
}

int buffer_verify(struct buffer *buffer, uint64_t message, uint64_t seed)
{
	struct span slot = buffer_slot(buffer, message);
	unsigned char *bytes = buffer->staging ? buffer->staging : slot.data;

	if (buffer->staging && buffer_copy(bytes, slot.data, slot.size + GUARD_SIZE))
		return -1;

	size_t wrong = payload_first_difference(bytes, slot.size, seed);

	if (wrong < slot.size)
		return fail("wrong payload: message %" PRIu64 " differs from what was sent, first "
			    "at byte %zu of %zu",
			    message, wrong, slot.size);
	if (payload_first_difference(bytes + slot.size, GUARD_SIZE, GUARD_SEED) < GUARD_SIZE)
		return fail("overrun: the plugin wrote past the %zu bytes of message %" PRIu64,
			    slot.size, message);
	return 0;
}
