/* A write that fails, a rank that dies or leaves early, and an abort, as a program meets them. */
#include "onesided.h"

#include <stdio.h>
#include <unistd.h>

enum { PUT_BYTES = 4096, POLL_INTERVAL_US = 1000, PUT_INTERVAL_US = 100000 };

#define SECONDS_OF_TRAFFIC 0.1
#define SECONDS_TO_OUTLAST 3

static struct gin_operation put_with_signal(const struct job *job, size_t bytes)
{
	return (struct gin_operation){
		.kind = GIN_PUT,
		.from = { &job->windows[OUTBOX], 0 },
		.to = { &job->windows[INBOX], 0 },
		.bytes = bytes,
		.signal = { .amount = 1, .index = job->rank->index },
	};
}

static void put_once(const struct job *job, int peer, bool on_host)
{
	const struct rank *rank = job->rank;
	struct gin_operation put = put_with_signal(job, PUT_BYTES);

	if (on_host)
		NCCL(rank, host_put_signal(rank->communicator, peer, put.from, put.to, put.bytes,
					   rank->stream));
	else if (!gin_post(job->gin, 0, peer, &put))
		fail(rank, "the ring is full");
}

/* A kernel that waits for a signal only reads memory, so on that path there is nothing to start. */
static void start_waiting(const struct job *job, int peer, bool on_host)
{
	if (on_host)
		NCCL(job->rank, host_wait_signal(job->rank->communicator, peer, job->rank->stream));
}

static void put_to_self(const struct job *job)
{
	struct gin_operation put = put_with_signal(job, PUT_BYTES);

	put.signal.amount = 0;
	gin_post(job->gin, 0, job->rank->index, &put); /* The ring may be full after a failure. */
}

static void await_error(const struct job *job)
{
	const struct rank *rank = job->rank;
	int allowed = rank->options->seconds_for_an_error;
	double began = seconds_now();
	ncclResult_t state = ncclSuccess;

	while (state == ncclSuccess) {
		if (seconds_now() > began + allowed)
			fail(rank, "no error within the %d s of -w", allowed);
		usleep(job->keeps_putting ? PUT_INTERVAL_US : POLL_INTERVAL_US);
		if (job->keeps_putting)
			put_to_self(job);
		NCCL(rank, ncclCommGetAsyncError(rank->communicator, &state));
	}
	printf("rank %d saw: %s, after %.1f s\n", rank->index, ncclGetErrorString(state),
	       seconds_now() - began);
}

/* Every other rank waits for rank 0, whose first put, to rank 1, is refused by the target's NIC. */
void fail_a_write(struct job *job, bool on_host)
{
	struct rank *rank = job->rank;

	if (rank->index == 0) {
		faults_inject(rank, 0, "completion:status=7:count=1");
		put_once(job, 1, on_host);
	} else {
		start_waiting(job, 0, on_host);
	}
	await_error(job);
	if (!on_host && gin_signal(job->gin, 0, 0))
		fail(rank, "the signal of a write that failed has shown");
}

/* All wait for the last rank, except that rank 0 may put to it instead. */
void kill_last_rank(struct job *job, bool on_host, bool is_written_to)
{
	struct rank *rank = job->rank;
	int last = rank->count - 1;

	if (rank->index == last)
		die_on_purpose(rank);
	if (rank->index == 0 && is_written_to) {
		sleep_until(seconds_now() + SECONDS_OF_TRAFFIC);
		put_once(job, last, on_host);
	} else {
		start_waiting(job, last, on_host);
	}
	await_error(job);
}

/* A rank that finishes first has not failed, so the others must see no error. */
void outlast_last_rank(struct job *job, bool by_exit)
{
	struct rank *rank = job->rank;
	ncclResult_t state;

	if (rank->index == rank->count - 1) {
		if (by_exit)
			exit_on_purpose(rank);
		NCCL(rank, ncclCommDestroy(rank->communicator));
		return;
	}
	sleep_until(seconds_now() + SECONDS_TO_OUTLAST);
	NCCL(rank, ncclCommGetAsyncError(rank->communicator, &state));
	if (state != ncclSuccess)
		fail(rank, "a rank that had finished was taken for a failure");
	NCCL(rank, ncclCommDestroy(rank->communicator));
}

static void keep_rings_full(const struct job *job, double seconds)
{
	double end = seconds_now() + seconds;

	for (size_t bytes = 1; seconds_now() < end; usleep(POLL_INTERVAL_US)) {
		for (int i = 0; i < gin_contexts(job->gin) * job->rank->count; i++) {
			int context = i / job->rank->count, peer = i % job->rank->count;
			struct gin_operation put;

			do {
				bytes = 1 + scramble(bytes + i) % PUT_BYTES;
				put = put_with_signal(job, bytes);
			} while (gin_post(job->gin, context, peer, &put) && seconds_now() < end);
		}
	}
}

static bool hears_from_every_rank(const struct job *job)
{
	for (int sender = 0; sender < job->rank->count; sender++)
		if (!gin_signal(job->gin, 0, sender))
			return false;
	return true;
}

/*
 * One rank after another aborts with full rings and its device communicator alive, while the later
 * ones go on writing to it. Nothing may land once its abort has returned.
 */
void abort_under_traffic(struct job *job)
{
	struct rank *rank = job->rank;

	payload_refill(job);
	meet(rank);
	while (!hears_from_every_rank(job))
		keep_rings_full(job, SECONDS_OF_TRAFFIC / 10);
	meet(rank);
	keep_rings_full(job, SECONDS_OF_TRAFFIC * (1 + rank->index));
	NCCL(rank, ncclCommAbort(rank->communicator));
	payload_refill(job);
	meet(rank);
	payload_verify_rest(job, INBOX, NULL, 0);
}
