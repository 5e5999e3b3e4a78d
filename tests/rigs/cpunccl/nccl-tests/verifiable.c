/*
 * nccl-tests makes and checks its data with GPU kernels, which the stand-in cannot run. Built with
 * DSO=1 it takes them from libverifiable.so.0, and this replaces that library, for sums only.
 */
#include <cuda_runtime_api.h>
#include <nccl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

cudaError_t
prepare_input(void *, intptr_t, int, int, int, int, uint64_t, intptr_t,
	      cudaStream_t) __asm__("_Z26ncclVerifiablePrepareInputPvliiiimlP11CUstream_st");
cudaError_t
prepare_expected(void *, intptr_t, int, int, int, uint64_t, intptr_t,
		 cudaStream_t) __asm__("_Z29ncclVerifiablePrepareExpectedPvliiimlP11CUstream_st");
cudaError_t verify(const void *, const void *, intptr_t, int, int, int, uint64_t, intptr_t,
		   int64_t *,
		   cudaStream_t) __asm__("_Z20ncclVerifiableVerifyPKvS0_liiimlPlP11CUstream_st");

static size_t element_bytes(int type)
{
	static const size_t bytes[ncclNumTypes] = {
		[ncclInt8] = 1,  [ncclUint8] = 1,  [ncclInt32] = 4,   [ncclUint32] = 4,
		[ncclInt64] = 8, [ncclUint64] = 8, [ncclFloat32] = 4, [ncclFloat64] = 8,
	};

	return type < ncclNumTypes ? bytes[type] : 0;
}

/* Below 2^16, so that floating-point sums are exact. */
static uint64_t term(uint64_t seed, int rank, uint64_t index)
{
	uint64_t mixed = (index + (seed << 44) + ((uint64_t)rank << 36) + 1) * 0x9e3779b97f4a7c15u;

	return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9u >> 48;
}

/* Fills device memory with the sums of the terms of ranks first_rank to end_rank - 1. */
static cudaError_t fill(void *elements, intptr_t count, int type, int reduction, int first_rank,
			int end_rank, uint64_t seed, intptr_t first_index)
{
	size_t bytes = element_bytes(type);

	if (!bytes || reduction != ncclSum)
		return cudaErrorNotSupported;
	char *staging = malloc(count * bytes + 1);
	if (!staging)
		return cudaErrorMemoryAllocation;
	for (intptr_t i = 0; i < count; i++) {
		uint64_t sum = 0;

		for (int rank = first_rank; rank < end_rank; rank++)
			sum += term(seed, rank, first_index + i);
		if (type == ncclFloat32)
			((float *)staging)[i] = sum;
		else if (type == ncclFloat64)
			((double *)staging)[i] = sum;
		else
			memcpy(staging + i * bytes, &sum, bytes);
	}
	cudaError_t error = cudaMemcpy(elements, staging, count * bytes, cudaMemcpyHostToDevice);
	free(staging);
	return error;
}

cudaError_t prepare_input(void *elements, intptr_t count, int type, int reduction, int ranks,
			  int rank, uint64_t seed, intptr_t first_index, cudaStream_t stream)
{
	return fill(elements, count, type, reduction, rank, rank + 1, seed, first_index);
}

cudaError_t prepare_expected(void *elements, intptr_t count, int type, int reduction, int ranks,
			     uint64_t seed, intptr_t first_index, cudaStream_t stream)
{
	return fill(elements, count, type, reduction, 0, ranks, seed, first_index);
}

cudaError_t verify(const void *results, const void *expected, intptr_t count, int type,
		   int reduction, int ranks, uint64_t seed, intptr_t first_index, int64_t *wrong,
		   cudaStream_t stream)
{
	size_t bytes = element_bytes(type), total = count * bytes;

	if (!bytes || (count && !expected))
		return cudaErrorNotSupported;
	char *staging = malloc(2 * total + 1);
	if (!staging)
		return cudaErrorMemoryAllocation;
	cudaMemcpy(staging, results, total, cudaMemcpyDeviceToHost);
	cudaMemcpy(staging + total, expected, total, cudaMemcpyDeviceToHost);
	*wrong = 0;
	for (size_t at = 0; at < total; at += bytes)
		*wrong += memcmp(staging + at, staging + total + at, bytes) != 0;
	free(staging);
	return cudaSuccess;
}
