/* NCCL's iflush. */
#include "transport/p2p/flush.h"
#include "base/log.h"
#include "transport/api/transport.h"

enum status transport_flush(struct connection *connection, const struct buffer *buffers, int count,
			    struct request **request)
{
	const struct buffer *chosen = NULL;
	struct mr *mr, *chosen_mr = NULL;
	enum status status = STATUS_OK;

	*request = NULL;
	if (unlikely(connection->is_sender)) {
		log_warn("cannot flush: this is the sending end of the connection.");
		return STATUS_ARGUMENT;
	}
	lane_lock(connection->lane);
	/* A connection's GPU buffers are all on one GPU, so any of them will do. */
	for (int i = 0; i < count && !status; i++) {
		status = mr_resolve(connection, &buffers[i], &mr);
		if (!status && mr && (!chosen || mr->region->on_gpu)) {
			chosen = &buffers[i];
			chosen_mr = mr;
		}
	}
	if (!status)
		status = flush_start(connection, chosen, chosen_mr, request);
	lane_unlock(connection->lane);
	return status;
}
