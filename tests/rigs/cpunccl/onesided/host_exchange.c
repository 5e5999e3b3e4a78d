/*
 * One round of ncclPutSignal, ncclSignal and ncclWaitSignal. The ranks take turns to send, so that
 * the others are waiting when a signal shows, and check its put next in their stream. NCCL serves
 * a rank's calls to itself without the network, so there are none.
 */
#include "onesided.h"

#include <stdlib.h>
#include <string.h>

struct arrival {
	const struct job *job;
	const struct flow *flow;
	int position;
};

/* These calls know only puts, and every one of them signals. */
static struct flow plan_puts(const struct job *job, int sender, int target, int length)
{
	struct flow flow = plan_flow(job, sender, target, 0, 1, length);

	for (int i = 0; i < length; i++)
		if (flow.transfers[i].kind == GIN_GET || sender == target)
			flow.transfers[i] = (struct transfer){ .kind = GIN_SIGNAL };
	return flow;
}

static void send_flow(const struct job *job, int peer, int length)
{
	const struct rank *rank = job->rank;
	struct flow flow = plan_puts(job, rank->index, peer, length);

	plan_add_flaw(job, &flow);
	for (const struct transfer *put = flow.transfers; put < flow.transfers + length; put++) {
		struct place from = { &job->windows[OUTBOX], put->from };
		struct place to = { &job->windows[INBOX], put->to };

		NCCL(rank,
		     host_put_signal(rank->communicator, peer, from, to, put->bytes, rank->stream));
	}
	free(flow.transfers);
}

static void overwrite_outbox(void *window)
{
	memset(((struct window *)window)->view, 0, ((struct window *)window)->bytes);
}

/* In a group the puts are in flight together. Without one, each waits for the one before. */
static void send_all(struct job *job, int length)
{
	const struct rank *rank = job->rank;
	bool is_grouped = (job->round + rank->index) % 3;

	if (is_grouped)
		NCCL(rank, ncclGroupStart());
	for (int peer = 0; peer < rank->count; peer++)
		if (peer != rank->index)
			send_flow(job, peer, length);
	if (is_grouped)
		NCCL(rank, ncclGroupEnd());
	CUDA(rank, cudaLaunchHostFunc(rank->stream, overwrite_outbox, &job->windows[OUTBOX]));
}

static void verify_arrival(void *argument)
{
	struct arrival *arrival = argument;

	payload_verify(arrival->job, arrival->flow, arrival->position++, "when a signal showed");
}

static void receive(struct arrival *arrival)
{
	const struct rank *rank = arrival->job->rank;

	for (int i = 0; i < arrival->flow->length; i++) {
		NCCL(rank,
		     host_wait_signal(rank->communicator, arrival->flow->sender, rank->stream));
		CUDA(rank, cudaLaunchHostFunc(rank->stream, verify_arrival, arrival));
	}
}

void host_exchange(struct job *job, int length)
{
	struct rank *rank = job->rank;
	struct flow *flows = allocate(rank, rank->count, sizeof(*flows));

	payload_refill(job);
	for (int sender = 0; sender < rank->count; sender++) {
		struct arrival arrival = { job, &flows[sender], 0 };

		flows[sender] = plan_puts(job, sender, rank->index, length);
		meet(rank); /* No later than this: in 2.30.7 the first call is collective. */
		if (sender == rank->index)
			send_all(job, length);
		else
			receive(&arrival);
		finish_stream(rank, "a round of the host calls");
	}
	meet(rank);
	payload_verify_rest(job, INBOX, flows, rank->count);
	for (int sender = 0; sender < rank->count; sender++)
		free(flows[sender].transfers);
	free(flows);
}
