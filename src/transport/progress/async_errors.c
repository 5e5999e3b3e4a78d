#include "transport/progress/async_errors.h"

#include "transport/conn/request.h"
#include "transport/rma/post.h"

#define STUCK_TIMEOUT (3 * SECOND)

void async_errors_note(struct lane *lane, const struct iface *iface, struct fabric_error error)
{
	if (!iface->queue.events || !lane->writes)
		return;
	for (uint32_t i = 0; i < lane_transfers(lane)->touched; i++) {
		struct operation *operation = pool_entry(lane_transfers(lane), i);

		if (operation_is_transfer(operation) && operation->route->iface == iface)
			operation->may_be_stuck = true;
	}
	lane->progress.async_errors.failure =
		failure_of_fabric("a first write", iface->rail, error);
	lane->progress.async_errors.deadline = clock_ns() + STUCK_TIMEOUT;
}

/* A rank may finish without waiting for a last signal. The provider keeps that one's operation. */
static void give_up_piece(struct piece *piece, struct failure failure)
{
	struct rma_request *request = piece->request;

	if (!request)
		return;
	if (link_has_left(request->link) && rma_request_is_bare_signal(request)) {
		piece->request = NULL;
		rma_request_settle(request);
	} else {
		group_fail(request->link->group, request->link, failure);
	}
}

void async_errors_check(struct lane *lane)
{
	struct fabric_error error;

	for (int i = 0; i < lane->iface_count; i++)
		if (queue_read_event(&lane->ifaces[i].queue, &error))
			async_errors_note(lane, &lane->ifaces[i], error);
	if (!lane->progress.async_errors.deadline ||
	    clock_ns() < lane->progress.async_errors.deadline)
		return;
	lane->progress.async_errors.deadline = 0;
	for (uint32_t i = 0; i < lane_transfers(lane)->touched; i++) {
		struct operation *operation = pool_entry(lane_transfers(lane), i);

		if (!operation_is_transfer(operation) || !operation->may_be_stuck)
			continue;
		if (lane->rma)
			give_up_piece(piece_of(operation), lane->progress.async_errors.failure);
		else
			request_fail(operation->request, lane->progress.async_errors.failure);
	}
}
