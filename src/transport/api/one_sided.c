/* NCCL's iput, iputSignal, iget, iflush, test and progress for one-sided operations. */
#include "transport/api/one_sided.h"

#include <inttypes.h>

#include "base/log.h"
#include "transport/progress/progress.h"
#include "transport/rma/origin.h"

/* Enough to make a doorbell's cost small, and few enough that the NIC does not idle meanwhile. */
enum { MAX_STAGED = 32 };

static NEVER_INLINE bool refuse(struct group *group, const struct one_sided *call, const char *role,
				struct address address, const char *problem)
{
	log_warn("cannot start a one-sided operation of %zu bytes with rank %u of a group of %u: "
		 "its %s, at offset %" PRIu64 " of window %#" PRIx64 ", %s.",
		 call->size, call->rank, group->ranks, role, address.offset, address.window,
		 problem);
	group->is_reported = true;
	group_fail(group, NULL, failure_of_status(STATUS_ARGUMENT));
	return false;
}

/* Finds that many bytes in a rank's part of a window. After false, the group has failed. */
static ALWAYS_INLINE bool resolve(struct group *group, const struct one_sided *call,
				  const char *role, struct address address, uint32_t rank,
				  size_t size, struct place *place)
{
	struct window *window = group_find_window(group, address.window - group->salt);

	if (unlikely(!window || window->is_closing || !window->is_complete))
		return refuse(group, call, role, address,
			      "is not registered. That is expected only when a communicator is "
			      "aborted");
	if (unlikely(!range_fits(address.offset, size, window->parts[rank].size)))
		return refuse(group, call, role, address, "goes past the window's end");
	*place = (struct place){ window, address.offset };
	return true;
}

static ALWAYS_INLINE bool resolve_data(struct group *group, const struct one_sided *call,
				       struct rma_request *request)
{
	if (unlikely(call->size > MAX_MESSAGE))
		return refuse(group, call, "local buffer", call->local,
			      "is over the limit of 1 GiB");
	if (!resolve(group, call, "local buffer", call->local, group->ranks, call->size,
		     &request->local) ||
	    !resolve(group, call, "remote buffer", call->remote, call->rank, call->size,
		     &request->remote))
		return false;
	return likely(!request->remote.window->parts[call->rank].is_withdrawn) ||
	       refuse(group, call, "remote buffer", call->remote,
		      "has been deregistered there. That rank has probably aborted or ended early");
}

static ALWAYS_INLINE bool resolve_signal(struct group *group, const struct one_sided *call,
					 struct rma_request *request)
{
	if (!resolve(group, call, "signal", call->signal, call->rank, sizeof(uint64_t),
		     &request->signal))
		return false;

	const struct window_part *part = &request->signal.window->parts[call->rank];

	if (unlikely((part->address + call->signal.offset) % sizeof(uint64_t)))
		return refuse(group, call, "signal", call->signal, "is not aligned to 8 bytes");
	/* Nobody can see that word any more. A rank may well finish without a last credit. */
	if (unlikely(part->is_withdrawn || request->link->connection.is_ending))
		request->signal.window = NULL;
	return true;
}

/* NULL if the group has failed. */
static ALWAYS_INLINE struct rma_request *prepare(struct group *group, enum rma_kind kind,
						 const struct one_sided *call)
{
	if (unlikely(group->failure.cause))
		return NULL;
	if (unlikely(call->rank >= group->ranks)) {
		refuse(group, call, "remote buffer", call->remote, "is at no rank of the group");
		return NULL;
	}

	struct rma_request *request = rma_request_take(group);

	if (unlikely(!request))
		return NULL;
	request->link = group->links[call->rank];
	request->kind = kind;
	request->local.window = request->signal.window = NULL;
	request->remote = (struct place){ 0 };
	request->size = (uint32_t)call->size;
	request->value = call->value;
	request->finished = NULL;
	if (unlikely(call->size && request->link->connection.is_ending)) {
		group_fail(group, request->link, request->link->connection.errors.failure);
		return NULL;
	}
	return !call->size || resolve_data(group, call, request) ? request : NULL;
}

/* Called with the lock, and returns without it. */
static ALWAYS_INLINE enum status start_and_unlock(struct group *group, struct rma_request *request,
						  bool more_follow, struct rma_request **started)
{
	if (likely(request && request->size && request->kind == RMA_PUT))
		origin_start_put(request, more_follow);
	else if (request && (request->size || request->signal.window))
		origin_start(request);
	else if (request)
		request->unfinished = 0;
	if (group->staged_count >= (more_follow ? MAX_STAGED : 1))
		post_staged(group);

	enum status status =
		unlikely(group->failure.cause) ? failure_status(&group->failure) : STATUS_OK;

	lane_unlock(group->lane);
	*started = status ? NULL : request;
	return status;
}

enum status group_put(struct group *group, const struct one_sided *put,
		      struct rma_request **started)
{
	lane_lock(group->lane);

	struct rma_request *request = prepare(group, RMA_PUT, put);

	if (request && put->has_signal && !resolve_signal(group, put, request))
		request = NULL;
	return start_and_unlock(group, request, put->more_follow, started);
}

enum status group_get(struct group *group, const struct one_sided *get,
		      struct rma_request **started)
{
	lane_lock(group->lane);

	struct rma_request *request = prepare(group, RMA_GET, get);

	if (request && request->size && request->local.window->region->on_gpu)
		group->flush_window = request->local.window;
	return start_and_unlock(group, request, get->more_follow, started);
}

/* A NIC answers a read of the GPU only after its own earlier writes there, to whichever address. */
enum status group_flush(struct group *group, struct rma_request **started)
{
	lane_lock(group->lane);

	bool is_needed = group->flush_window && group->lane->device->settings->flush &&
			 !group->failure.cause;
	struct rma_request *request = is_needed ? rma_request_take(group) : NULL;

	if (request)
		*request = (struct rma_request){ .link = group->loopback,
						 .kind = RMA_FLUSH,
						 .remote = { group->flush_window, 0 },
						 .size = 1 };
	return start_and_unlock(group, request, false, started);
}

/*
 * NCCL tests every open request on every pass, and at times calls nothing else. So a test polls
 * only if nothing has since that request's previous test.
 */
enum status group_test(struct group *group, struct rma_request *request, int *done)
{
	struct lane *lane = group->lane;
	enum status status = STATUS_OK;

	lane_lock(lane);
	if (request->unfinished && request->tested_at == lane->polls)
		lane_poll(lane);
	request->tested_at = lane->polls;
	*done = !request->unfinished;
	if (*done)
		rma_request_return(request);
	else if (unlikely(group->failure.cause))
		status = failure_status(&group->failure);
	lane_unlock(lane);
	return status;
}

/* Whoever holds the lock is polling, or soon will be. */
bool group_progress(struct group *group)
{
	struct lane *lane = group->lane;

	if (likely(lock_try(&lane->lock))) {
		if (likely(!lane->closed))
			lane_poll_inline(lane);
		lane_unlock(lane);
	}
	return !atomic_load_explicit(&group->has_failed, memory_order_relaxed);
}
