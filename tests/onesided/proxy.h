/* A group of the whole team, driven as NCCL's proxy thread drives one. */
#ifndef ONESIDED_PROXY_H
#define ONESIDED_PROXY_H

#include "onesided/team.h"
#include "support/rma.h"
#include "support/suite.h"

enum { COMMUNICATOR = 0x5eed, QUEUES = 129, QUEUE_DEPTH = 256 };

#define WORD sizeof(uint64_t)

struct proxy {
	struct rma_group group;
	void **requests; /* the open ones */
	int open, room;
	int error;
	bool may_fail; /* otherwise an error ends the case */
};

/* A listener of every rank's, from listen to closeListen. */
struct meeting {
	void *listener;
	char bytes[MAX_RANKS][HANDLE_BYTES];
	void *handles[MAX_RANKS];
};

/* Collective. Returns a group that is ready for rma_connect. */
struct rma_group meeting_open(struct meeting *meeting, struct rma rma);

/* Collective: init, listen, connect and createContext. */
struct proxy *proxy_open(int version);
struct proxy *proxy_open_in(int version, uint64_t communicator);

/* The same for a group that has connected. */
struct proxy *proxy_adopt(struct rma_group group);

/* Not collective. It drops the requests that are open. */
void proxy_close(struct proxy *proxy);

/* Returns the call's result. */
int proxy_post(struct proxy *proxy, struct rma_call call);

/* One pass: tests every open request, and calls progress. */
void proxy_step(struct proxy *proxy);

#define PROXY_AWAIT(proxy, condition)           \
	while (proxy_step(proxy), !(condition)) \
	team_pause()

/* Until no request is open, or there is an error. */
void proxy_drain(struct proxy *proxy);

/* Drains, and then goes on with passes until all ranks have come here. */
void proxy_meet(struct proxy *proxy);

/* Passes, for long enough that what was posted would have taken effect. */
void proxy_linger(struct proxy *proxy);

/* Until progress fails, after which queryLastError must agree. Returns the error. */
int proxy_await_error(struct proxy *proxy);

/* The same, and the one warning must name that rank's process. */
void proxy_await_loss(struct proxy *proxy, int rank);

/* Takes the one warning, which must name that rank's process. */
void check_named(int rank);

struct window {
	struct buffer buffer;
	void *handle;
};

/* Collective. The memory starts as zeros. */
struct window window_open(struct proxy *proxy, int memory, size_t size, int flags);

/* Deregisters and frees. */
void window_close(struct proxy *proxy, const struct window *window);

struct rma_address window_at(const struct window *window, size_t offset);
struct slice window_slice(const struct window *window, size_t offset, size_t size);

/* Words are named by their index. These two do what a kernel would. */
uint64_t word_load(const struct window *window, size_t word);
void word_store(const struct window *window, size_t word, uint64_t value);

/* A put between the same offsets of two windows; a get; a bare signal. */
struct rma_call put_of(int rank, const struct window *from, const struct window *to, size_t offset,
		       size_t size);
struct rma_call get_of(int rank, const struct window *from, const struct window *to, size_t offset,
		       size_t size);
struct rma_call signal_of(int rank, const struct window *words, size_t word, uint64_t value);
struct rma_call with_signal(struct rma_call put, const struct window *words, size_t word,
			    uint64_t value);

#endif
