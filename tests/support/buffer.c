#include "support/buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include "support/check.h"
#include "support/gpu.h"

struct buffer buffer_alloc(int memory, size_t size)
{
	struct buffer buffer = { .size = size, .memory = memory };

	if (memory == MEMORY_GPU)
		buffer.data = gpu_alloc(size);
	else
		buffer.data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				   -1, 0);
	CHECK(buffer.data != MAP_FAILED);
	return buffer;
}

void buffer_free(const struct buffer *buffer)
{
	if (buffer->memory == MEMORY_GPU)
		gpu_free(buffer->data);
	else
		CHECK_OK(munmap(buffer->data, buffer->size));
}

void buffer_register(struct buffer *buffer, const struct end *end)
{
	buffer->end = *end;
	if (buffer->memory == MEMORY_HOST) {
		CHECK_OK(
			net_reg_mr(end, buffer->data, buffer->size, MEMORY_HOST, &buffer->mhandle));
		return;
	}

	int fd = gpu_export(buffer->data, buffer->size);
	CHECK_OK(net_reg_dmabuf(end, buffer->data, buffer->size, 0, fd, &buffer->mhandle));
	CHECK_OK(close(fd));
}

void buffer_deregister(const struct buffer *buffer)
{
	CHECK_OK(net_dereg_mr(&buffer->end, buffer->mhandle));
}

struct buffer buffer_open(const struct end *end, int memory, size_t size)
{
	struct buffer buffer = buffer_alloc(memory, size);

	buffer_register(&buffer, end);
	return buffer;
}

void buffer_close(const struct buffer *buffer)
{
	buffer_deregister(buffer);
	buffer_free(buffer);
}

struct slice buffer_slice(const struct buffer *buffer, size_t offset, size_t size)
{
	return (struct slice){ .data = buffer->data + offset,
			       .size = size,
			       .memory = buffer->memory,
			       .mhandle = buffer->mhandle };
}

struct slice buffer_whole(const struct buffer *buffer)
{
	return buffer_slice(buffer, 0, buffer->size);
}
