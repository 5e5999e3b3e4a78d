/* Checks the two ways in which the CPU reaches GPU memory, and their faults. */
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "softgdr.h"

enum { GPU_PAGE = 64 << 10 };
enum outcome { REFUSED, REACHES_THE_GPU, REACHES_OTHER_MEMORY };

static CUdeviceptr page; /* aligned, and not the first of its allocation */
static int number, failures;

static enum outcome store_through(void *mapping)
{
	static uint64_t stored;
	uint64_t seen = 0;

	*(volatile uint64_t *)mapping = ++stored;
	cuMemcpyDtoH(&seen, page, sizeof(seen));
	return seen == stored ? REACHES_THE_GPU : REACHES_OTHER_MEMORY;
}

static enum outcome by_dmabuf(const char *version, const char *fault, size_t size)
{
	int fd;

	setenv("SOFTCUDA_VERSION", version, 1);
	setenv("SOFTCUDA_MMAP", fault, 1);
	if (cuMemGetHandleForAddressRange(&fd, page, GPU_PAGE, CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD,
					  0))
		abort();

	void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	close(fd);
	return mapping == MAP_FAILED ? REFUSED : store_through(mapping);
}

static enum outcome by_gdrcopy(const char *fault, CUdeviceptr address)
{
	setenv("SOFTGDR_FAULT", fault, 1);

	struct gdr_session *session = gdr_open();
	enum outcome outcome = REFUSED;
	struct gdr_pin *pin;
	void *mapping;

	if (!session)
		return REFUSED;
	if (!gdr_pin_buffer(session, address, GPU_PAGE, 0, 0, &pin)) {
		if (!gdr_map(session, pin, &mapping, GPU_PAGE)) {
			outcome = store_through(mapping);
			gdr_unmap(session, pin, mapping, GPU_PAGE);
		}
		gdr_unpin_buffer(session, pin);
	}
	gdr_close(session);
	return outcome;
}

static void report(bool passed, const char *text)
{
	printf("%s %d - %s\n", passed ? "ok" : "not ok", ++number, text);
	failures += !passed;
}

#define EXPECT(condition) report(condition, #condition)

int main(void)
{
	static _Alignas(GPU_PAGE) char host_page[GPU_PAGE];
	CUcontext context;

	if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
	    cuMemAlloc(&page, (size_t)4 * GPU_PAGE)) {
		puts("Bail out! The stand-in has no GPU.");
		return 1;
	}
	page += GPU_PAGE - page % GPU_PAGE;
	EXPECT(by_dmabuf("13030", "", GPU_PAGE) == REACHES_THE_GPU);
	EXPECT(by_dmabuf("13030", "", GPU_PAGE + 1) == REFUSED);
	EXPECT(by_dmabuf("13020", "", GPU_PAGE) == REFUSED);
	EXPECT(by_dmabuf("13030", "fails", GPU_PAGE) == REFUSED);
	EXPECT(by_dmabuf("13030", "lies", GPU_PAGE) == REACHES_OTHER_MEMORY);
	EXPECT(by_gdrcopy("", page) == REACHES_THE_GPU);
	EXPECT(by_gdrcopy("", page + 8) == REFUSED);
	EXPECT(by_gdrcopy("", (CUdeviceptr)host_page) == REFUSED);
	EXPECT(by_gdrcopy("open", page) == REFUSED);
	EXPECT(by_gdrcopy("pin", page) == REFUSED);
	EXPECT(by_gdrcopy("map", page) == REFUSED);
	EXPECT(by_gdrcopy("lies", page) == REACHES_OTHER_MEMORY);
	EXPECT(softgdr_live_objects() == 0);
	printf("1..%d\n", number);
	return failures != 0;
}
