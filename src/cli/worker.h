/*
 * Plugins and checks run only in worker processes. The parent supervises, so that a crash or a hang
 * still ends in a message, and the timed loops read no clock.
 */
#ifndef WEFT_CLI_WORKER_H
#define WEFT_CLI_WORKER_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* What a worker shows its supervisor, in shared memory. */
struct pulse {
	_Atomic uint64_t beats;
	char activity[64];
};

enum role { ROLE_CLIENT, ROLE_SERVER };

struct worker {
	enum role role;
	int channel_fd;
	struct pulse *pulse;
	pid_t pid;
};

/* The life of a worker. Returns 0, or -1 once it has complained. */
typedef int (*work_function)(const struct worker *worker, const void *argument);

/*
 * These run workers to their end: client and server, or the one whose peer is on another host.
 * If one fails, the peer hangs up, or no pulse beats for timeout seconds, they end the workers,
 * complain and return -1.
 */
int worker_run_both(work_function work, const void *argument, int timeout);
int worker_run_one(work_function work, const void *argument, enum role role, int channel_fd,
		   int timeout);

/* Zeroed memory that later workers share with this process. NULL, having complained. */
void *shared_memory_allocate(size_t size);
void shared_memory_free(void *memory, size_t size);

/* There is one writer, so this needs no atomic instruction. */
static inline void pulse_beat(struct pulse *pulse)
{
	uint64_t beats = atomic_load_explicit(&pulse->beats, memory_order_relaxed);

	atomic_store_explicit(&pulse->beats, beats + 1, memory_order_relaxed);
}

/* Beats, and completes the sentence "the client failed while ...". */
void pulse_describe(struct pulse *pulse, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
