/* Memory operations in stream order, on which NCCL's windows and its put and signal calls rest. */
#include "cpucuda.h"

#include <stdlib.h>
#include <unistd.h>

enum { POLL_INTERVAL_US = 50 };

struct word_operation {
	uint64_t *word;
	uint64_t value;
};

static void write_word(void *argument)
{
	struct word_operation *operation = argument;

	__atomic_store_n(operation->word, operation->value, __ATOMIC_RELEASE);
	free(operation);
}

/* As on a GPU, nothing but the word ends this wait, and the comparison is cyclic. */
static void await_word(void *argument)
{
	struct word_operation *operation = argument;

	while ((int64_t)(__atomic_load_n(operation->word, __ATOMIC_ACQUIRE) - operation->value) < 0)
		usleep(POLL_INTERVAL_US);
	free(operation);
}

static void enqueue(CUstream stream, void (*run)(void *), CUdeviceptr address, uint64_t value)
{
	struct word_operation *operation = zalloc(sizeof(*operation));

	*operation = (struct word_operation){ gpu_view((void *)address), value };
	stream_enqueue(stream, run, operation);
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams *batch,
			    unsigned flags)
{
	DRIVER_CALL;

	for (const CUstreamBatchMemOpParams *op = batch; op < batch + count; op++) {
		if (op->operation == CU_STREAM_MEM_OP_WRITE_VALUE_64)
			enqueue(stream, write_word, op->writeValue.address, op->writeValue.value64);
		else if (op->operation == CU_STREAM_MEM_OP_WAIT_VALUE_64 &&
			 op->waitValue.flags == CU_STREAM_WAIT_VALUE_GEQ)
			enqueue(stream, await_word, op->waitValue.address, op->waitValue.value64);
		else
			die("a batch may only write 64 bits, or wait until they reach a value");
	}
	return CUDA_SUCCESS;
}

cudaError_t cudaMallocFromPoolAsync(void **address, size_t size, cudaMemPool_t pool,
				    cudaStream_t stream)
{
	return cudaMalloc(address, size);
}

static void release(void *address)
{
	struct mapping_info mapping;

	if (!find_mapping(address, &mapping) || mapping.base != (uintptr_t)address)
		die("cudaFreeAsync was given %p, which starts no allocation", address);
	cuMemUnmap(mapping.base, mapping.size);
	cuMemAddressFree(mapping.base, mapping.size);
}

/* Unlike cudaFree, this waits for no other stream. */
cudaError_t cudaFreeAsync(void *address, cudaStream_t stream)
{
	if (address)
		stream_enqueue(stream, release, address);
	return cudaSuccess;
}
