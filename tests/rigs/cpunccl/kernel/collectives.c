/*
 * Ring and tree collectives on one channel. The proxy thread has been told how many steps to
 * expect, so the order and number of chunks must be exactly those of NCCL's own kernels.
 */
#include "kernel.h"

/* One channel's share of a collective. Sizes and offsets are in bytes. */
struct share {
	struct link link;
	const char *input;
	char *output;
	size_t begin, end, chunk;
	size_t total; /* of all channels */
	int root, rank, ranks;
};

static size_t chunk_at(const struct share *share, size_t offset)
{
	return offset < share->end ? min_size(share->chunk, share->end - offset) : 0;
}

/* Sends every chunk of the share along the same route. */
static void stream_through(struct share *share, unsigned route)
{
	for (size_t at = share->begin; at < share->end; at += share->chunk)
		link_move(&share->link, route, share->input + at, share->output + at,
			  chunk_at(share, at));
}

/* The route at one stop of a journey that passes stops 0 to last. */
static unsigned relay(int stop, int last)
{
	return (stop > 0 ? FROM_PEERS : 0) | (stop < last ? TO_PEERS : 0);
}

static int rank_behind(const struct share *share, int distance)
{
	const int *ring = gpu_view(share->link.block->channel->ring_from_here);

	return ring[(share->ranks - distance) % share->ranks];
}

/* Each round takes one chunk per rank around twice: once to sum it, once to spread the sum. */
static void ring_all_reduce(struct share *share)
{
	const struct block *block = share->link.block;
	int position = FIELD(int, block->channel, block->layout->ring_position);
	int n = share->ranks, last = 2 * n - 2;

	for (size_t round = share->begin; round < share->end; round += n * share->chunk) {
		if (share->end - round < n * share->chunk)
			share->chunk = round_up(div_up(share->end - round, n), 16);
		for (int stop = 0; stop <= last; stop++) {
			size_t at = round + (position + last + 1 - stop) % n * share->chunk;
			unsigned route = relay(stop, last) | (stop < n ? FROM_INPUT : 0) |
					 (stop >= n - 1 ? TO_OUTPUT : 0);

			link_move(&share->link, route, share->input + at, share->output + at,
				  chunk_at(share, at));
		}
	}
}

static void ring_all_gather(struct share *share)
{
	int last = share->ranks - 1;

	for (size_t at = share->begin; at < share->end; at += share->chunk)
		for (int stop = 0; stop <= last; stop++)
			link_move(&share->link,
				  relay(stop, last) | TO_OUTPUT | (stop ? 0 : FROM_INPUT),
				  share->input + at,
				  share->output + rank_behind(share, stop) * share->total + at,
				  chunk_at(share, at));
}

static void ring_reduce_scatter(struct share *share)
{
	int last = share->ranks - 1;

	for (size_t at = share->begin; at < share->end; at += share->chunk)
		for (int stop = 0; stop <= last; stop++)
			link_move(&share->link,
				  relay(stop, last) | FROM_INPUT | (stop == last ? TO_OUTPUT : 0),
				  share->input + rank_behind(share, stop + 1) * share->total + at,
				  share->output + at, chunk_at(share, at));
}

static void run_on_ring(struct share *share, enum collective collective)
{
	const struct channel_head *channel = share->link.block->channel;
	bool is_root = share->rank == share->root;

	link_connect(&share->link, RECEIVE, &channel->previous, 1);
	link_connect(&share->link, SEND, &channel->next, 1);
	switch (collective) {
	case ALL_REDUCE:
		ring_all_reduce(share);
		break;
	case ALL_GATHER:
		ring_all_gather(share);
		break;
	case REDUCE_SCATTER:
		ring_reduce_scatter(share);
		break;
	case BROADCAST:
		stream_through(share, TO_OUTPUT | (is_root ? FROM_INPUT : FROM_PEERS) |
					      (channel->next == share->root ? 0 : TO_PEERS));
		break;
	case REDUCE:
		stream_through(share, FROM_INPUT | (is_root ? TO_OUTPUT : TO_PEERS) |
					      (channel->previous == share->root ? 0 : FROM_PEERS));
		break;
	}
	link_close(&share->link);
}

struct tree_flow {
	struct share share;
	unsigned route;
};

static void *run_tree_flow(void *argument)
{
	struct tree_flow *flow = argument;

	stream_through(&flow->share, flow->route | FROM_PEERS | TO_PEERS);
	link_close(&flow->share.link);
	return NULL;
}

/* Partial sums flow up while results flow down; the root turns one into the other. */
static void tree_all_reduce(const struct share *share)
{
	const struct block *block = share->link.block;
	const struct tree *tree = &FIELD(struct tree, block->channel, block->layout->tree);
	struct tree_flow flows[] = { { *share, FROM_INPUT }, { *share, TO_OUTPUT } };
	struct link *up = &flows[0].share.link, *down = &flows[1].share.link;

	link_connect(up, RECEIVE, tree->children, MAX_CHILDREN);
	if (tree->parent < 0) {
		link_connect(up, SEND, tree->children, MAX_CHILDREN);
		flows[0].route |= TO_OUTPUT;
		run_tree_flow(&flows[0]);
		return;
	}
	link_connect(up, SEND, &tree->parent, 1);
	link_connect(down, RECEIVE, &tree->parent, 1);
	link_connect(down, SEND, tree->children, MAX_CHILDREN);
	run_concurrently(run_tree_flow, flows, sizeof(flows[0]), COUNT_OF(flows));
}

static void locate_share(struct share *share, const struct collective_head *head,
			 const struct collective_split *split)
{
	static const size_t grain_bytes[PROTOCOLS] = { [LL] = 16, [LL128] = 1920, [SIMPLE] = 512 };
	enum { FIRST, MIDDLE, LAST };
	int id = share->link.block->channel_id;
	size_t unit = share->link.element->bytes;

	for (int channel = head->first_channel; channel <= head->last_channel; channel++) {
		int kind = channel == head->first_channel  ? FIRST
			   : channel == head->last_channel ? LAST
							   : MIDDLE;
		size_t grains = split->chunk_grains >> 21 * kind & ((1 << 21) - 1);

		if (channel == id) {
			share->begin = share->total;
			share->end = share->begin + split->elements[kind] * unit;
			share->chunk = grains * grain_bytes[share->link.protocol];
		}
		share->total += split->elements[kind] * unit;
	}
}

void run_collective(const struct block *block, struct function function, const void *work)
{
	const struct layout *layout = block->layout;
	const struct collective_head *head = work;
	bool registered = layout->has_zero_copy && (head->flags & COLLECTIVE_NET_REGISTERED);
	bool whole_messages = function.collective == ALL_GATHER && registered &&
			      (head->flags & COLLECTIVE_ONE_RANK_PER_HOST);
	bool sliced = !function.on_tree && !whole_messages && function.collective != BROADCAST &&
		      function.collective != REDUCE;
	struct share share = {
		.link = { .block = block,
			  .lane = COLLECTIVE_LANE,
			  .protocol = function.protocol,
			  .element = function.element,
			  .registered = registered,
			  .slices_per_chunk = sliced ? 2 : 1,
			  .steps_per_slice = sliced ? 2 : 1,
			  .step_bytes = block->communicator->buffer_bytes[SIMPLE] / SLOTS },
		.output = gpu_view(FIELD(void *, work, layout->output)),
		.input = gpu_view(FIELD(void *, work, layout->output + 8)),
		.root = head->root,
		.rank = block->communicator->rank,
		.ranks = block->communicator->ranks,
	};

	if (head->flags & COLLECTIVE_IPC_REGISTERED)
		die("user buffers registered between GPUs of one host are not implemented");
	locate_share(&share, head, &FIELD(struct collective_split, work, layout->split));
	if (whole_messages)
		share.chunk = LARGEST_MESSAGE;
	if (function.on_tree)
		tree_all_reduce(&share);
	else
		run_on_ring(&share, function.collective);
}
