#include "transport/api/register.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "transport/api/revoke.h"
#include "transport/api/transport.h"

/* Process-wide, so that one lane's mr is never taken for another's. */
static atomic_uint_fast64_t next_salt;

static uint64_t add(struct connection *connection, struct region *region)
{
	struct lane *lane = connection->lane;
	struct mr *mr = malloc(sizeof(*mr));
	uint64_t id = 0;

	lane_lock(lane);
	if (mr)
		id = slots_add(&lane->conn.mrs, mr, atomic_fetch_add(&next_salt, 1));
	if (id) {
		*mr = (struct mr){
			.connection = connection,
			.region = region,
			.lane = lane,
			.id = id,
			.holders = 1,
		};
		mr_link(mr);
	} else {
		log_warn("cannot register another range on %s: %s.", lane->device->name,
			 slots_why_full(&lane->conn.mrs));
		free(mr);
	}
	lane_unlock(lane);
	return id;
}

enum status transport_register(struct connection *connection, struct region_request *request,
			       uint64_t *id)
{
	struct region *region = NULL;
	enum status status = STATUS_OK;

	*id = 0;
	if (request->length && (!request->start || request->length > -(uintptr_t)request->start)) {
		log_warn("cannot register %zu bytes at %p, which is no range of memory.",
			 request->length, request->start);
		return STATUS_ARGUMENT;
	}
	request->access = connection->is_sender ? ACCESS_SOURCE : ACCESS_TARGET;
	request->bound_regions = connection->lane->provider->binds_regions
					 ? &connection->lane->ifaces[0].data->bound_regions
					 : NULL;
	if (request->length)
		status = region_acquire(&connection->lane->device->regions, request,
					connection->communicator->id, &region);
	if (status)
		return status;
	*id = add(connection, region);
	if (*id)
		return STATUS_OK;
	if (region)
		region_release(region);
	return STATUS_SYSTEM;
}

/* Called with the lock, and returns without it. */
static void close_and_unlock(struct mr *mr)
{
	struct lane *lane = mr->connection->lane;
	struct region *region = mr->region;

	slots_remove(&lane->conn.mrs, mr->id);
	mr_unlink(mr);
	fast_path_disable(&mr->connection->fast_path);

	bool may_close = !mr_has_requests(mr) || revoke_mr(mr);

	/* NCCL frees the memory next, so only the record may wait for the last request. */
	mr->region = NULL;
	if (!may_close) {
		region_abandon(region);
		mr->pinned = region;
	}
	mr_release(mr);
	lane_unlock(lane);
	if (may_close && region && !region_release(region))
		revoke_lane(lane);
}

enum status transport_deregister(struct connection *connection, uint64_t id)
{
	lane_lock(connection->lane);

	struct mr *mr = slots_find(&connection->lane->conn.mrs, id);

	if (mr && mr->connection == connection) {
		close_and_unlock(mr);
		return STATUS_OK;
	}
	lane_unlock(connection->lane);
	log_warn("cannot deregister memory handle %#" PRIx64
		 ": it is already deregistered, or belongs to another connection.",
		 id);
	return STATUS_ARGUMENT;
}

void deregister_all(struct connection *connection)
{
	for (;;) {
		lane_lock(connection->lane);

		struct mr *mr = mr_first(connection);

		if (!mr)
			break;
		close_and_unlock(mr);
	}
	lane_unlock(connection->lane);
}
