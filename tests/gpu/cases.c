/* Every function of src/gpu/gpu.h, against whichever CUDA driver this machine has. */
#include "cases.h"

#include "driver.h"
#include "gpu/gpu.h"
#include "observe.h"

#include <sys/mman.h>
#include <unistd.h>

#define BLOCK_SIZE ((size_t)64 << 20)
#define LEAK_ROUNDS 32
#define BLOCKED_SECONDS 30

#define EXPECT(condition) ((condition) ? (void)0 : fail("expected %s", #condition))
#define SUCCEEDS(call) expect_no_problem(#call, call)

static void expect_no_problem(const char *call, const char *problem)
{
	if (problem)
		fail("%s: %s", call, problem);
}

static CUcontext current_context(void)
{
	CUcontext context;

	DRIVER(cuCtxGetCurrent, &context);
	return context;
}

static CUstreamCaptureMode capture_mode(void)
{
	CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL, restored;

	DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
	restored = mode;
	DRIVER(cuThreadExchangeStreamCaptureMode, &restored);
	return mode;
}

static bool driver_claims_dmabuf(void)
{
	int supported = 0;

	/* An older driver refuses the question. */
	DRIVER_FUNCTION(cuDeviceGetAttribute)(&supported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0);
	return supported;
}

static void require_dmabuf(void)
{
	if (!driver_claims_dmabuf())
		_exit(EXIT_NO_DMABUF);
}

static void expect_export(const char *address, size_t length)
{
	uint64_t offset;
	int fd = -1;

	SUCCEEDS(gpu_export_dmabuf(address, length, &fd, &offset));
	EXPECT(offset == (uintptr_t)address % getpagesize());
	EXPECT(lseek(fd, 0, SEEK_END) >= (off_t)(offset + length));
	EXPECT(close(fd) == 0);
}

/* All that the plugin does when it probes a GPU, and when it registers its memory. */
static void probe(void)
{
	struct gpu_scope scope;
	struct gpu_memory memory;
	void *block;

	SUCCEEDS(gpu_enter(&scope, GPU_ANY));
	SUCCEEDS(gpu_allocate(BLOCK_SIZE, &block));
	SUCCEEDS(gpu_identify(block, &memory));
	EXPECT(gpu_supports_dmabuf(&scope) == driver_claims_dmabuf());
	if (gpu_supports_dmabuf(&scope))
		expect_export(block, BLOCK_SIZE);
	gpu_free(block);
	gpu_leave(&scope);
}

static void thread_without_context_borrows_one(void)
{
	probe();
	EXPECT(current_context() == NULL);
}

static void thread_keeps_its_context_and_capture_mode(void)
{
	struct gpu_scope scope;

	driver_use_gpu(driver_count_gpus() - 1);
	CUcontext own = current_context();

	SUCCEEDS(gpu_enter(&scope, GPU_ANY));
	EXPECT(current_context() == own);
	EXPECT(capture_mode() == CU_STREAM_CAPTURE_MODE_RELAXED);
	gpu_leave(&scope);
	EXPECT(current_context() == own);
	EXPECT(capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void missing_gpu_is_refused(void)
{
	struct gpu_scope scope;

	EXPECT(gpu_enter(&scope, driver_count_gpus()) != NULL);
	EXPECT(current_context() == NULL);
	EXPECT(capture_mode() == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void memory_is_traced_to_its_gpu(void)
{
	driver_use_gpu(0);
	CUcontext own = current_context();

	for (int ordinal = 0; ordinal < driver_count_gpus(); ordinal++) {
		struct gpu_scope scope;
		struct gpu_memory memory;
		void *block;

		SUCCEEDS(gpu_enter(&scope, ordinal));
		SUCCEEDS(gpu_allocate(BLOCK_SIZE, &block));
		SUCCEEDS(gpu_identify((char *)block + BLOCK_SIZE - 1, &memory));
		EXPECT(memory.ordinal == ordinal);
		gpu_free(block);
		gpu_leave(&scope);
		EXPECT(current_context() == own);
	}
}

static void reused_address_has_a_new_buffer_id(void)
{
	struct gpu_memory memory[2];

	driver_use_gpu(0);
	CUcontext own = current_context();

	for (int i = 0; i < 2; i++) {
		CUdeviceptr block;

		DRIVER(cuMemAlloc, &block, BLOCK_SIZE);
		DRIVER(cuCtxSetCurrent, NULL); /* Identifying must need no context. */
		SUCCEEDS(gpu_identify((void *)block, &memory[i]));
		DRIVER(cuCtxSetCurrent, own);
		DRIVER(cuMemFree, block);
	}
	EXPECT(memory[0].buffer_id != memory[1].buffer_id);
}

static void host_memory_is_refused(void)
{
	struct gpu_memory memory;

	driver_use_gpu(0);
	EXPECT(gpu_identify(&memory, &memory) != NULL);
}

static void unaligned_range_is_exported(void)
{
	CUdeviceptr block;

	require_dmabuf();
	driver_use_gpu(0);
	DRIVER(cuMemAlloc, &block, BLOCK_SIZE);
	expect_export((char *)block + 1, 1);
	expect_export((char *)block + getpagesize() - 1, 2);
	expect_export((char *)block + BLOCK_SIZE / 2 + 100, BLOCK_SIZE / 2 - 100);
}

static void refused_export_leaks_no_descriptor(void)
{
	uint64_t offset;
	int fd;

	require_dmabuf();
	driver_use_gpu(0);
	probe(); /* The driver opens some files of its own at the first export. */
	int descriptors = open_descriptors();

	EXPECT(gpu_export_dmabuf(&offset, sizeof(offset), &fd, &offset) != NULL);
	EXPECT(open_descriptors() == descriptors);
}

static void export_leaks_no_descriptor_or_gpu_memory(void)
{
	require_dmabuf();
	driver_use_gpu(0);
	probe();
	int descriptors = open_descriptors();
	long blocks = gpu_blocks_in_use(BLOCK_SIZE);

	for (int i = 0; i < LEAK_ROUNDS; i++)
		probe();
	EXPECT(open_descriptors() == descriptors);
	/* A leak takes a block each round. The margin is for other users of the GPU. */
	EXPECT(gpu_blocks_in_use(BLOCK_SIZE) - blocks < LEAK_ROUNDS / 4);
}

static void graph_capture_is_not_disturbed(void)
{
	driver_use_gpu(0);
	run_during_capture(probe);
}

static void managed_and_pinned_memory_are_refused(void)
{
	struct gpu_memory memory;
	CUdeviceptr managed;
	void *pinned;

	driver_use_gpu(0);
	DRIVER(cuMemAllocManaged, &managed, BLOCK_SIZE, CU_MEM_ATTACH_GLOBAL);
	DRIVER(cuMemHostAlloc, &pinned, BLOCK_SIZE, CU_MEMHOSTALLOC_DEVICEMAP);
	EXPECT(gpu_identify((void *)managed, &memory) != NULL);
	EXPECT(gpu_identify(pinned, &memory) != NULL);
}

/* NCCL's own buffers and PyTorch's expandable segments are made this way. */
static void mapped_memory_is_identified_and_exported(void)
{
	require_dmabuf();
	CUmemLocation gpu = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = driver_use_gpu(0) };
	CUmemAllocationProp properties = { .type = CU_MEM_ALLOCATION_TYPE_PINNED,
					   .location = gpu,
					   .allocFlags.gpuDirectRDMACapable = 1 };
	CUmemAccessDesc access = { .location = gpu, .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE };
	CUmemGenericAllocationHandle handle;
	struct gpu_memory memory;
	CUdeviceptr block;

	DRIVER(cuMemCreate, &handle, BLOCK_SIZE, &properties, 0);
	DRIVER(cuMemAddressReserve, &block, BLOCK_SIZE, 0, 0, 0);
	DRIVER(cuMemMap, block, BLOCK_SIZE, 0, handle, 0);
	DRIVER(cuMemSetAccess, block, BLOCK_SIZE, &access, 1);
	SUCCEEDS(gpu_identify((void *)block, &memory));
	EXPECT(memory.ordinal == 0);
	expect_export((char *)block, BLOCK_SIZE);
}

/* What the plugin does to prove a mapping, with a copy in the place of the NIC's read. */
static void granule_is_exported_and_mapped_as_announced(void)
{
	const uint64_t stored = 0x0123456789abcdef;
	struct gpu_granule granule;
	struct gpu_scope scope;
	uint64_t offset, seen = 0;
	int fd;

	require_dmabuf();
	SUCCEEDS(gpu_enter(&scope, GPU_ANY));
	SUCCEEDS(gpu_allocate_granule(&scope, &granule));
	SUCCEEDS(gpu_export_dmabuf(granule.start, granule.size, &fd, &offset));
	if (gpu_maps_dmabufs(&scope) && !gpu_may_be_coherent(&scope)) {
		volatile uint64_t *word =
			mmap(NULL, granule.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		EXPECT(word != MAP_FAILED);
		*word = stored;
		__sync_synchronize();
		EXPECT(*word == stored);
		SUCCEEDS(gpu_copy(&seen, granule.start, sizeof(seen)));
		EXPECT(seen == stored && munmap((void *)word, granule.size) == 0);
	}
	EXPECT(close(fd) == 0);
	gpu_free_granule(&granule);
	gpu_leave(&scope);
}

/* A stream that waits for this thread stands for a kernel that waits for a registration. */
static void granule_comes_and_goes_while_the_gpu_is_busy(void)
{
	struct gpu_granule granule;
	struct gpu_scope scope;
	CUstream stream;
	void *flag;

	driver_use_gpu(0);
	DRIVER(cuMemHostAlloc, &flag, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP);
	*(volatile uint32_t *)flag = 0;
	DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
	DRIVER(cuStreamWaitValue32, stream, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ);
	alarm(BLOCKED_SECONDS);
	SUCCEEDS(gpu_enter(&scope, 0));
	SUCCEEDS(gpu_allocate_granule(&scope, &granule));
	gpu_free_granule(&granule);
	gpu_leave(&scope);
	*(volatile uint32_t *)flag = 1;
	DRIVER(cuStreamSynchronize, stream);
}

#define CASE(function) .name = #function, .run = (function)

const struct driver_case driver_cases[] = {
	{ CASE(thread_without_context_borrows_one) },
	{ CASE(thread_keeps_its_context_and_capture_mode) },
	{ CASE(missing_gpu_is_refused) },
	{ CASE(memory_is_traced_to_its_gpu) },
	{ CASE(reused_address_has_a_new_buffer_id) },
	{ CASE(host_memory_is_refused) },
	{ CASE(unaligned_range_is_exported) },
	{ CASE(refused_export_leaks_no_descriptor) },
	{ CASE(export_leaks_no_descriptor_or_gpu_memory) },
	{ CASE(graph_capture_is_not_disturbed) },
	{ CASE(granule_is_exported_and_mapped_as_announced) },
	{ CASE(granule_comes_and_goes_while_the_gpu_is_busy), .hardware_only = true },
	{ CASE(managed_and_pinned_memory_are_refused), .hardware_only = true },
	{ CASE(mapped_memory_is_identified_and_exported), .hardware_only = true },
	{ .name = NULL },
};
