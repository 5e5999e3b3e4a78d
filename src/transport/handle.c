#include "transport/handle.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/fatal.h"
#include "base/log.h"
#include "transport/fence.h"

/* Process-wide, so that one lane's handle is never taken for another's. */
static atomic_uint_fast64_t next_salt;

static uint64_t add(struct connection *connection, struct region *region)
{
	struct lane *lane = connection->lane;
	struct handle *handle = malloc(sizeof(*handle));
	uint64_t id = 0;

	lane_lock(lane);
	if (handle)
		id = slots_add(&lane->handles, handle, atomic_fetch_add(&next_salt, 1));
	if (id) {
		*handle = (struct handle){
			.connection = connection,
			.region = region,
			.lane = lane,
			.id = id,
			.holders = 1,
		};
		list_append(&connection->handles, &handle->link);
	} else {
		log_warn("cannot register another range on %s: %s.", lane->device->name,
			 slots_obstacle(&lane->handles));
		free(handle);
	}
	lane_unlock(lane);
	return id;
}

enum status handle_open(struct connection *connection, struct region_request *request, uint64_t *id)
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
	request->anchor = connection->lane->provider->binds_regions
				  ? &connection->lane->ports[0].data->anchor
				  : NULL;
	if (request->length)
		status = region_acquire(&connection->lane->device->regions, request,
					connection->tenancy->communicator.id, &region);
	if (status)
		return status;
	*id = add(connection, region);
	if (*id)
		return STATUS_OK;
	if (region)
		region_release(region);
	return STATUS_SYSTEM;
}

/* Endpoints that could not be closed may use the region for ever. */
void handle_free(struct handle *handle)
{
	if (handle->pinned && !handle->lane->is_abandoned)
		region_release(handle->pinned);
	free(handle);
}

/* Called with the lock, and returns without it. */
static void close_and_unlock(struct handle *handle)
{
	struct lane *lane = handle->connection->lane;
	struct region *region = handle->region;

	slots_remove(&lane->handles, handle->id);
	list_remove(&handle->link);
	shortcut_close(&handle->connection->shortcut);

	bool may_close = !handle_has_requests(handle) || fence_handle(handle);

	/* NCCL frees the memory next, so only the record may wait for the last request. */
	handle->region = NULL;
	if (!may_close) {
		region_abandon(region);
		handle->pinned = region;
	}
	handle_let_go(handle);
	lane_unlock(lane);
	if (may_close && region && !region_release(region))
		fence_lane(lane);
}

enum status handle_close(struct connection *connection, uint64_t id)
{
	lane_lock(connection->lane);

	struct handle *handle = slots_find(&connection->lane->handles, id);

	if (handle && handle->connection == connection) {
		close_and_unlock(handle);
		return STATUS_OK;
	}
	lane_unlock(connection->lane);
	log_warn("cannot deregister memory handle %#" PRIx64
		 ": it is already deregistered, or belongs to another connection.",
		 id);
	return STATUS_ARGUMENT;
}

void handles_close_all(struct connection *connection)
{
	for (;;) {
		lane_lock(connection->lane);
		if (list_is_empty(&connection->handles))
			break;
		close_and_unlock(owner_of(list_pop(&connection->handles), struct handle, link));
	}
	lane_unlock(connection->lane);
}

void handle_explain_refusal(struct connection *connection, const struct buffer *buffer)
{
	const struct handle *handle = slots_find(&connection->lane->handles, buffer->handle);
	const uint64_t call[] = { (uintptr_t)buffer->data, buffer->size, buffer->handle };
	uint32_t complaint = hash_bytes(call, sizeof(call));

	/* Some NCCL releases repeat a failed call in a tight loop. */
	if (complaint == connection->last_complaint)
		return;
	connection->last_complaint = complaint;
	if (!handle || handle->connection != connection)
		log_warn("memory handle %#" PRIx64
			 " has been deregistered, or was not registered on this connection. Keep a "
			 "buffer registered until its collectives are done.",
			 buffer->handle);
	else
		log_warn("the buffer of %zu bytes at %p lies outside its registered range of %zu "
			 "bytes at %p. Register the whole buffer.",
			 buffer->size, buffer->data, handle->region ? handle->region->length : 0,
			 handle->region ? (void *)handle->region->start : NULL);
	fatal_error();
	if (connection->tenancy && connection->tenancy->communicator.drops_errors)
		fatal_start_countdown(connection);
}
