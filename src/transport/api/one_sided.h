/*
 * Groups, windows and one-sided operations, as NCCL's interfaces need them. No call blocks for a
 * peer without a bound. Any call on a group may overlap with any other but group_close.
 *
 * A call that returns a failure of the group has not logged it. group_explain does.
 */
#ifndef WEFT_TRANSPORT_API_ONE_SIDED_H
#define WEFT_TRANSPORT_API_ONE_SIDED_H

#include "base/status.h"
#include "memory/region.h"

struct device;
struct group;
struct rma_request;

/*
 * Opens the group's lane, and fills in NCCL's 128 bytes. Groups with the same `owner` may share the
 * registration of a range.
 */
enum status group_open(struct device *device, uint64_t owner, void *handle, struct group **group);

/*
 * Waits until all ranks have connected. `aborted` may be NULL. While it is not 0, every wait of the
 * group's ends at once. After a failure the group can only be closed.
 */
enum status group_connect(struct group *group, void *const *handles, int ranks, int rank,
			  const volatile uint32_t *aborted);

/* For when the flag that group_connect was given is no longer valid. */
void group_forget_abort_flag(struct group *group);

/*
 * Tells the other ranks that this one has finished. The group then refuses all, and stays silent.
 */
void group_leave(struct group *group);

/* Closes its windows too, and drops its requests. */
void group_close(struct group *group);

/* Takes no lock. */
bool group_has_failed(const struct group *group);

/* For a group that has failed: logs why, the first time, with `more` put last. */
enum status group_explain(struct group *group, const char *more);

/*
 * Collective. It fails on every rank or on none, and `status` is this rank's verdict on its own
 * arguments. A window is an id below 2^63 that is never 0.
 */
enum status window_register(struct group *group, enum status status, struct region_request *request,
			    bool is_never_reset, uint64_t *window);

/* Not collective. Afterwards nothing touches the range on the group's behalf. */
enum status window_deregister(struct group *group, uint64_t window);

struct address {
	uint64_t window, offset;
};

struct one_sided {
	uint32_t rank;
	struct address local, remote; /* ignored if the size is 0 */
	size_t size;
	bool has_signal;
	struct address signal;
	uint64_t value;
	bool more_follow; /* its doorbell may wait for the next call */
};

/* These are never told to try again. A bad argument fails the group, as peers may wait for it. */
enum status group_put(struct group *group, const struct one_sided *put,
		      struct rma_request **request);
enum status group_get(struct group *group, const struct one_sided *get,
		      struct rma_request **request);

/* Fails the group for a bad argument that the caller has found, and logs itself. */
void group_refuse(struct group *group);

/* Makes the data of finished gets visible to the GPU. A NULL request means that there is none. */
enum status group_flush(struct group *group, struct rma_request **request);

/* A request that is done is gone. */
enum status group_test(struct group *group, struct rma_request *request, int *done);

/* Returns false if the group has failed. */
bool group_progress(struct group *group);

#endif
