/*
 * A job: a few ranks, each a process and on the rig a host of that number, with flows of checked
 * messages between them. The case only directs. A job has a fabric of its own and its ranks sleep
 * between polls, so many can run at once. Whatever is awaited has a generous deadline.
 */
#ifndef SUPPORT_JOB_H
#define SUPPORT_JOB_H

#include "support/rank.h"

enum { ALL_NICS = -1, UNLIMITED = 1 << 24 };

struct job_plan {
	int ranks;                     /* default 2 */
	int version;                   /* default: the newest */
	int pause_ms;                  /* between polls; default 10 */
	void (*prepare)(int rank);     /* in each rank, before it uses the plugin */
	const char *expected_warnings; /* a pattern for those that need not be taken */
};

void job_start(struct job_plan plan);

/* The ranks that are left close everything and get the final checks. No warning may be untaken. */
void job_finish(void);

#define AWAIT(condition)                                  \
	for (int64_t since_ms_ = now_ms(); !(condition);) \
	job_keep_waiting(since_ms_, __FILE__, __LINE__, #condition)
void job_keep_waiting(int64_t since_ms, const char *file, int line, const char *condition);

/* Lets time pass, in which no end may fail. */
void job_linger(int milliseconds);

/* Ranks */

const struct peer *rank_process(int rank);
void rank_kill(int rank);
void rank_exit(int rank);     /* with everything open */
void rank_leave(int rank);    /* in good order */
void rank_may_leak(int rank); /* as its device refuses to destroy things */
int rank_await_end(int rank); /* of its own accord; the status of waitpid() */
int64_t rank_count(int rank, int nic, const char *counter);

/* Lines of a rank's log that match and are not yet taken. * stands for any text. */
int rank_lines(int rank, const char *pattern);
int rank_take_lines(int rank, const char *pattern);
int rank_take_warnings(int rank, const char *pattern);

/* Awaits and takes one. */
const struct line *rank_await_line(int rank, const char *pattern);

/* Flows */

/* The receiver listens. Both ends start frozen, and with a limit of 0. */
int flow_listen(int from, int to, struct traffic traffic);

/* One call of connect. */
void flow_give_handle(int flow);

/* Both of those; it then lets the ends run until they are connected. */
int flow_connect(int from, int to, struct traffic traffic);

/* The same, and returns when messages are moving without a limit. */
int flow_start(int from, int to, struct traffic traffic);

int64_t flow_order(int flow, enum side side, int verb, int number);
const struct flow_end *flow_end(int flow, enum side side);
void flow_release(int flow);

/* Awaits so many more messages than can be in flight now, on each flow that has not failed. */
void flows_advance(int messages);

/* Lets what is in flight finish, and nothing more start. Returns how many have moved in all. */
int flow_drain(int flow);

/* Awaits an end's error, which is then no longer a failure of the case. */
int flow_await_error(int flow, enum side side);

/* Its ends may fail from now on. */
void flow_write_off(int flow);

#endif
