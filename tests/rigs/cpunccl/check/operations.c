/* The operations under test, and the value each must leave in every word of the output. */
#include "check.h"

#include <string.h>

#define UNTOUCHED_BYTE 0xa5
#define UNTOUCHED_WORD 0xa5a5a5a5u

static uint32_t input_word(const struct rank *rank, int owner, size_t index)
{
	uint64_t mixed = (index + ((uint64_t)rank->round << 40) + ((uint64_t)owner << 32) + 1) *
			 0x9e3779b97f4a7c15u;

	return (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9u >> 32;
}

/* Floats are whole numbers below 2^16, so their sums are exact in any order. */
static uint32_t small(uint32_t word)
{
	return word >> 16;
}

static uint32_t float_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static int root(const struct rank *rank)
{
	return rank->round % rank->count;
}

static uint32_t sum_of_inputs(const struct rank *rank, size_t index)
{
	uint32_t sum = 0;

	for (int owner = 0; owner < rank->count; owner++)
		sum += input_word(rank, owner, index);
	return sum;
}

static ncclResult_t start_float_sum(const struct rank *r, const uint32_t *input, size_t words)
{
	return ncclAllReduce(input, r->output, words, ncclFloat32, ncclSum, r->communicator,
			     r->stream);
}

static bool expect_float_sum(const struct rank *rank, size_t words, size_t index, uint32_t *value)
{
	uint32_t sum = 0;

	for (int owner = 0; owner < rank->count; owner++)
		sum += small(input_word(rank, owner, index));
	*value = float_bits(sum);
	return true;
}

static ncclResult_t start_int_sum(const struct rank *r, const uint32_t *input, size_t words)
{
	return ncclAllReduce(input, r->output, words, ncclInt32, ncclSum, r->communicator,
			     r->stream);
}

static bool expect_int_sum(const struct rank *rank, size_t words, size_t index, uint32_t *value)
{
	*value = sum_of_inputs(rank, index);
	return true;
}

static ncclResult_t start_all_gather(const struct rank *r, const uint32_t *input, size_t words)
{
	return ncclAllGather(input, r->output, words / r->count, ncclInt32, r->communicator,
			     r->stream);
}

static bool expect_all_gather(const struct rank *rank, size_t words, size_t index, uint32_t *value)
{
	size_t block = words / rank->count;

	*value = input_word(rank, index / block, index % block);
	return true;
}

static ncclResult_t start_reduce_scatter(const struct rank *r, const uint32_t *input, size_t words)
{
	return ncclReduceScatter(input, r->output, words / r->count, ncclInt32, ncclSum,
				 r->communicator, r->stream);
}

static bool expect_reduce_scatter(const struct rank *rank, size_t words, size_t index,
				  uint32_t *value)
{
	size_t block = words / rank->count;

	*value = sum_of_inputs(rank, rank->index * block + index);
	return index < block;
}

static ncclResult_t start_broadcast(const struct rank *r, const uint32_t *input, size_t words)
{
	return ncclBroadcast(input, r->output, words, ncclInt32, root(r), r->communicator,
			     r->stream);
}

static bool expect_broadcast(const struct rank *rank, size_t words, size_t index, uint32_t *value)
{
	*value = input_word(rank, root(rank), index);
	return true;
}

static ncclResult_t start_reduce(const struct rank *r, const uint32_t *input, size_t words)
{
	return ncclReduce(input, r->output, words, ncclInt32, ncclSum, root(r), r->communicator,
			  r->stream);
}

static bool expect_reduce(const struct rank *rank, size_t words, size_t index, uint32_t *value)
{
	*value = sum_of_inputs(rank, index);
	return rank->index == root(rank);
}

/* Every rank exchanges a block with every rank in one group, cut into `pieces` messages. */
static ncclResult_t exchange(const struct rank *r, const uint32_t *input, size_t words, int pieces)
{
	size_t block = words / r->count;

	NCCL(r, ncclGroupStart());
	for (int peer = 0; peer < r->count; peer++) {
		for (int piece = 0; piece < pieces; piece++) {
			size_t begin = peer * block + block * piece / pieces;
			size_t length = peer * block + block * (piece + 1) / pieces - begin;

			NCCL(r, ncclSend(input + begin, length, ncclInt32, peer, r->communicator,
					 r->stream));
			NCCL(r, ncclRecv(r->output + begin, length, ncclInt32, peer,
					 r->communicator, r->stream));
		}
	}
	return ncclGroupEnd();
}

static ncclResult_t start_send_receive(const struct rank *r, const uint32_t *input, size_t words)
{
	return exchange(r, input, words, 1);
}

/* More work than fits in a kernel's parameters; at small sizes most messages are empty. */
static ncclResult_t start_burst(const struct rank *r, const uint32_t *input, size_t words)
{
	return exchange(r, input, words, 50);
}

static bool expect_exchange(const struct rank *rank, size_t words, size_t index, uint32_t *value)
{
	size_t block = words / rank->count;

	*value = input_word(rank, index / block, rank->index * block + index % block);
	return true;
}

const struct operation operations[] = {
	{ "allreduce-float", .floats = true, .start = start_float_sum, expect_float_sum },
	{ "allreduce-int", .in_place = true, .start = start_int_sum, expect_int_sum },
	{ "allreduce-odd", .per_rank_blocks = true, start_int_sum, expect_int_sum },
	{ "allgather", .per_rank_blocks = true, start_all_gather, expect_all_gather },
	{ "reducescatter", .per_rank_blocks = true, start_reduce_scatter, expect_reduce_scatter },
	{ "broadcast", .start = start_broadcast, expect_broadcast },
	{ "reduce", .start = start_reduce, expect_reduce },
	{ "sendrecv", .per_rank_blocks = true, start_send_receive, expect_exchange },
	{ "burst", .per_rank_blocks = true, start_burst, expect_exchange },
	{ .name = NULL },
};

const struct operation *find_operation(const char *name)
{
	for (const struct operation *operation = operations; operation->name; operation++)
		if (!strcmp(operation->name, name))
			return operation;
	return NULL;
}

/* At most one word per rank more than `bytes` holds. */
static size_t word_count(const struct rank *rank, const struct operation *operation, size_t bytes)
{
	size_t words = bytes / sizeof(uint32_t);

	return operation->per_rank_blocks ? (words / rank->count | 1) * rank->count : words;
}

ncclResult_t start_operation(struct rank *rank, const struct operation *operation, size_t bytes)
{
	size_t words = word_count(rank, operation, bytes);
	uint32_t *input = operation->in_place ? rank->output : rank->input;

	rank->round++;
	for (size_t i = 0; i < words; i++) {
		uint32_t word = input_word(rank, rank->index, i);

		rank->staging[i] = operation->floats ? float_bits(small(word)) : word;
	}
	CUDA(rank, cudaMemsetAsync(rank->output, UNTOUCHED_BYTE,
				   (words + GUARD_WORDS) * sizeof(uint32_t), rank->stream));
	CUDA(rank, cudaMemcpyAsync(input, rank->staging, words * sizeof(uint32_t),
				   cudaMemcpyHostToDevice, rank->stream));
	return operation->start(rank, input, words);
}

ncclResult_t repeat_operation(struct rank *rank, const struct operation *operation, size_t bytes)
{
	return operation->start(rank, rank->input, word_count(rank, operation, bytes));
}

void verify_operation(const struct rank *rank, const struct operation *operation, size_t bytes)
{
	size_t words = word_count(rank, operation, bytes);

	CUDA(rank, cudaMemcpy(rank->staging, rank->output, (words + GUARD_WORDS) * sizeof(uint32_t),
			      cudaMemcpyDeviceToHost));
	for (size_t i = 0; i < words + GUARD_WORDS; i++) {
		uint32_t expected;

		if (i >= words || !operation->expect(rank, words, i, &expected))
			expected = UNTOUCHED_WORD;
		if (rank->staging[i] != expected)
			fail(rank, "%s of %zu words: word %zu is 0x%08x, expected 0x%08x",
			     operation->name, words, i, rank->staging[i], expected);
	}
}
