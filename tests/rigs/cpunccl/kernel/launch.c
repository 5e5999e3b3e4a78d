/* Kernel launches: one thread per channel works through that channel's batches. */
#include "kernel.h"

#include <stdlib.h>
#include <string.h>

#define MAX_BATCH_BYTES (64 * MAX_COLLECTIVE_BYTES)

struct channel_run {
	struct block block;
	const struct kernel_parameters *parameters;
	const struct batch *first_batch;
};

/* Copies a batch's work records, which may wrap around a ring, and returns how many there are. */
static int fetch_work(const struct channel_run *run, const struct batch *batch, size_t record_bytes,
		      char *records)
{
	const struct kernel_parameters *parameters = run->parameters;
	const struct block *block = &run->block;
	bool inline_work = parameters->work_location == WORK_IN_PARAMETERS;
	const char *store =
		inline_work ? (const char *)parameters : gpu_view(parameters->work_ring);
	uint32_t mask = inline_work ? UINT32_MAX : parameters->work_ring_mask, offset = 0;
	int count = 0;

	for (int i = 0; i < 64; i++) {
		if (!(batch->work_mask >> i & 1))
			continue;
		offset = batch->work_offset + i * record_bytes;
		for (size_t byte = 0; byte < record_bytes; byte++)
			*records++ = store[offset++ & mask];
		count++;
	}
	if (parameters->work_location == WORK_IN_RING && block->layout->ring_progress) {
		uint32_t *progress =
			gpu_view(FIELD(void *, block->communicator, block->layout->ring_progress));

		__atomic_store_n(&progress[block->channel_id], offset, __ATOMIC_RELEASE);
	}
	return count;
}

/* Runs a batch together with its continuations, and returns the last of them. */
static const struct batch *run_batch(const struct channel_run *run, const struct batch *batch)
{
	const struct block *block = &run->block;
	_Alignas(16) char records[MAX_BATCH_BYTES];
	size_t record_bytes = batch->kind == BATCH_P2P ? sizeof(struct p2p_work)
						       : (size_t)block->layout->collective_bytes;

	if (batch->kind > BATCH_COLLECTIVE)
		die("batches of kind %d are not implemented", batch->kind);
	int count = fetch_work(run, batch, record_bytes, records);
	while (batch->continues_in_next) {
		batch += batch->distance_to_next;
		count += fetch_work(run, batch, record_bytes, records + count * record_bytes);
	}

	if (batch->kind == BATCH_P2P) {
		run_p2p_batch(block, (const struct p2p_work *)records, count);
	} else {
		struct function function = decode_function(block->layout, batch->function);

		for (int i = 0; i < count; i++)
			run_collective(block, function, records + i * record_bytes);
	}
	return batch;
}

static void *run_channel(void *argument)
{
	const struct channel_run *run = argument;
	const struct batch *batch = run_batch(run, run->first_batch);

	while (batch->distance_to_next && !aborted(&run->block))
		batch = run_batch(run, batch + batch->distance_to_next);
	return NULL;
}

/* A patch release may move things too, which would otherwise show as a crash far from here. */
static const struct channel_head *find_channel(const struct layout *layout,
					       const void *communicator, int id)
{
	const char *channels = gpu_view(FIELD(void *, communicator, layout->channels));
	const struct channel_head *channel = (const void *)(channels + id * layout->channel_bytes);

	if (!is_device_address(channel->peers))
		die("NCCL's channel %d is not where kernel/layout.c says", id);
	return channel;
}

static void run_kernel(void *argument)
{
	struct kernel_parameters *parameters = argument;
	const struct layout *layout = nccl_layout();
	const void *communicator = gpu_view(parameters->communicator);
	struct channel_run runs[MAX_CHANNELS];
	int count = 0;

	for (int id = 0; id < MAX_CHANNELS; id++) {
		if (!(parameters->channel_mask >> id & 1))
			continue;
		runs[count] = (struct channel_run){
			.block = { .layout = layout,
				   .communicator = communicator,
				   .channel = find_channel(layout, communicator, id),
				   .channel_id = id,
				   .abort_flag = gpu_view(
					   FIELD(void *, communicator, layout->abort_flag)) },
			.parameters = parameters,
			.first_batch = &parameters->batches[count],
		};
		count++;
	}
	run_concurrently(run_channel, runs, sizeof(runs[0]), count);
	free(parameters);
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *symbol)
{
	*function = (cudaFunction_t)symbol;
	return cudaSuccess;
}

/* Which kernel it is does not matter: all of NCCL's interpret the same parameter block. */
CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
			  void **extra)
{
	DRIVER_CALL;

	if (!extra || extra[0] != CU_LAUNCH_PARAM_BUFFER_POINTER ||
	    extra[2] != CU_LAUNCH_PARAM_BUFFER_SIZE)
		die("only NCCL's collective and send/receive kernels can be launched");
	size_t bytes = *(size_t *)extra[3];

	stream_enqueue(config->hStream, run_kernel, memcpy(zalloc(bytes), extra[1], bytes));
	return CUDA_SUCCESS;
}
