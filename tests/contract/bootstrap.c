/* NCCL's bootstrap ring (NCCL_OOB_NET_ENABLE=1), which leaves out every optional argument. */
#include <sched.h>
#include <stdlib.h>

#include "support/suite.h"

enum { RANKS = 3, MISALIGNMENT = 3 };

struct rank {
	struct net net;
	struct end next, previous;
	void *listener;
	char handle[HANDLE_BYTES];
	char *heap;
	struct buffer out, in; /* the same memory, on each comm */
};

static void connect_ring(struct rank *ranks)
{
	for (struct rank *rank = ranks; rank < ranks + RANKS; rank++) {
		rank->net = net_open(NEWEST_VERSION);
		rank->net.bare = true;
		rank->next = (struct end){ .net = rank->net, .sends = true };
		rank->previous = (struct end){ .net = rank->net };
		CHECK_OK(net_listen(&rank->net, 0, rank->handle, &rank->listener));
	}
	for (int comms = 0; comms < 2 * RANKS; sched_yield()) {
		comms = 0;
		for (int i = 0; i < RANKS; i++) {
			struct rank *rank = &ranks[i];

			if (!rank->next.comm)
				CHECK_OK(net_connect(&rank->net, 0, ranks[(i + 1) % RANKS].handle,
						     &rank->next.comm));
			if (!rank->previous.comm)
				CHECK_OK(net_accept(&rank->net, rank->listener,
						    &rank->previous.comm));
			comms += !!rank->next.comm + !!rank->previous.comm;
		}
	}
}

static struct slice part(const struct buffer *buffer, int owner, int step)
{
	size_t size = buffer->size / RANKS;
	struct slice slice = buffer_slice(buffer, (owner + RANKS) % RANKS * size, size);

	slice.tag = step;
	return slice;
}

static void pass_on(const struct rank *ranks, int step)
{
	struct request sends[RANKS], recvs[RANKS];

	for (int i = 0; i < RANKS; i++) {
		sends[i] = request_send(&ranks[i].next, part(&ranks[i].out, i - step, step));
		recvs[i] = request_recv(&ranks[i].previous, part(&ranks[i].in, i - step - 1, step));
	}
	for (int done = 0; done < 2 * RANKS; sched_yield()) {
		done = 0;
		for (int i = 0; i < RANKS; i++)
			done += request_poll(&sends[i]) + request_poll(&recvs[i]);
	}
}

static void all_gather(struct rank *ranks, size_t size)
{
	for (int i = 0; i < RANKS; i++) {
		struct rank *rank = &ranks[i];

		rank->heap = check_alloc(1, MISALIGNMENT + RANKS * size);
		rank->out = rank->in = (struct buffer){ .data = rank->heap + MISALIGNMENT,
							.size = RANKS * size,
							.memory = MEMORY_HOST };
		buffer_register(&rank->out, &rank->next);
		buffer_register(&rank->in, &rank->previous);
		payload_write(part(&rank->out, i, 0), i);
	}
	for (int step = 0; step < RANKS - 1; step++)
		pass_on(ranks, step);
	for (struct rank *rank = ranks; rank < ranks + RANKS; rank++) {
		buffer_deregister(&rank->out);
		buffer_deregister(&rank->in);
		for (int owner = 0; owner < RANKS; owner++)
			payload_check(part(&rank->in, owner, 0), size, owner);
		free(rank->heap);
	}
}

TEST_CASE(bootstrap_ring_gathers_through_unaligned_heap_memory, ANYWHERE)
{
	static const size_t sizes[] = { 4, 4, 28, 1001, 1001, 70001, 600001, 4 };
	struct rank ranks[RANKS];

	connect_ring(ranks);
	for (int i = 0; i < LENGTH(sizes); i++)
		all_gather(ranks, sizes[i]);
	for (struct rank *rank = ranks; rank < ranks + RANKS; rank++) {
		CHECK_OK(net_close_comm(&rank->next));
		CHECK_OK(net_close_comm(&rank->previous));
		CHECK_OK(net_close_listen(&rank->net, rank->listener));
		net_close(&rank->net);
	}
}
