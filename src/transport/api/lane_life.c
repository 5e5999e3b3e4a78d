#include "transport/api/lane_life.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/pages.h"
#include "base/random.h"
#include "transport/api/progress_thread.h"
#include "transport/api/revoke.h"
#include "transport/conn/events.h"
#include "transport/conn/request.h"
#include "transport/failover/failover.h"
#include "transport/lane/control_rx.h"
#include "transport/p2p/ops.h"
#include "transport/progress/stats.h"

#define INDEX_SIZE (MAX_REQUESTS * sizeof(uint32_t))

static bool open_pool(struct pool *pool, uint32_t entry_size, uint32_t capacity)
{
	pool_init(pool, pages_map((size_t)entry_size * capacity), entry_size, capacity);
	return pool->memory;
}

static void close_pool(struct pool *pool)
{
	pages_unmap(pool->memory, (size_t)pool->entry_size * pool->capacity);
}

static void lane_free(struct lane *lane)
{
	if (lane->api.revoke.is_exposed && !lane->is_abandoned)
		stale_keys_release(&lane->device->regions.stale_keys);
	/* An abandoned endpoint still points into its iface's buffers and at the operations. */
	for (int i = 0; i < lane->iface_count && !lane->is_abandoned; i++)
		iface_close(&lane->ifaces[i]);
	if (!lane->is_abandoned)
		close_pool(&lane->operations);
	close_pool(&lane->conn.requests);
	failover_detach(lane);
	pages_unmap(lane->conn.request_index, INDEX_SIZE);
	peers_destroy(lane);
	slots_destroy(&lane->conn.connections);
	slots_destroy(&lane->conn.mrs);
	slots_destroy(&lane->conn.listeners);
	monitor_release();
	pthread_mutex_destroy(&lane->api.revoke.closing);
	free(lane);
}

static struct lane *lane_allocate(struct device *device, enum traffic_class traffic_class)
{
	struct lane *lane =
		calloc(1, sizeof(*lane) + (size_t)device->rail_count * sizeof(struct iface));

	if (!lane)
		return NULL;
	monitor_hold();
	pthread_mutex_init(&lane->api.revoke.closing, NULL);
	lane->device = device;
	lane->provider = device->provider;
	lane->writes = device->provider->protocol == PROTOCOL_WRITE;
	lane->reads_length_from_completion = lane->writes && !device->provider->length_in_immediate;
	lane->events = &connection_events;
	lane->policy = &fail_fast_policy;
	lane->conn.sender_ops = &sender_ops;
	lane->conn.receiver_ops = &receiver_ops;
	lane->now = clock_ns();
	lane->iface_count = device->rail_count;
	lane->ifaces_end = lane->ifaces + lane->iface_count;
	lane->api.sharing.traffic_class = traffic_class;
	lane->id = random_bits();
	lane->p2p.next_stream = (uint32_t)random_bits();
	lane->max_credit = INT32_MAX;
	list_init(&lane->conn.stalled);
	list_init(&lane->retries);
	list_init(&lane->conn.unmatched_hellos);
	list_init(&lane->conn.listening);
	list_init(&lane->conn.long_listening);
	list_init(&lane->conn.unanswered);
	list_init(&lane->conn.expecting);
	list_init(&lane->under_review);
	if ((!device->fails_over || failover_attach(lane)) &&
	    (lane->conn.request_index = pages_map(INDEX_SIZE)) &&
	    open_pool(&lane->conn.requests, sizeof(struct request), MAX_REQUESTS) &&
	    open_pool(&lane->operations, sizeof(struct operation), MAX_OPERATIONS))
		return lane;
	lane_free(lane);
	return NULL;
}

/* Returns false if the caller had better share a lane. Any other failure is logged. */
static bool open_iface(struct lane *lane, int rail, uint8_t vital_rails, enum status *status)
{
	struct iface *iface = &lane->ifaces[rail];
	struct iface_error failed =
		iface_open(iface, lane->device->rails[rail], lane->api.sharing.traffic_class,
			   &lane->device->regions.stale_keys, lane->failover != NULL);

	iface->rail_bit = (uint8_t)(1u << rail);
	iface->loopback.rail = iface->self.remote_rail = (uint8_t)rail;
	iface->self.rail = iface->inbound_control.rail = iface->inbound_data.rail = (uint8_t)rail;
	if (!failed.error) {
		lane->address_size = iface->control.address_size;
		lane->max_credit = MIN(lane->max_credit, (int32_t)iface->max_immediates);
		/* With failover, all of the lane's eager messages may come in on one rail. */
		if (lane->failover)
			iface->max_eager_grants = iface->eager_grants /= lane->iface_count;
		control_rx_post_all(lane, iface);
		return true;
	}
	if (vital_rails & iface->rail_bit) {
		log_note("%s has no room for %s (%s), so this communicator shares another's "
			 "endpoints.",
			 iface->rail->name, failed.what, fabric_error_text(failed.error));
		return false;
	}
	iface_explain(iface, failed);
	if (lane->failover)
		lane->policy->iface_failed(
			lane, iface,
			failure_of_fabric("opening its endpoints", iface->rail,
					  (struct fabric_error){ .code = -FI_EIO }));
	else
		*status = STATUS_SYSTEM;
	return true;
}

enum status lane_open(struct device *device, enum traffic_class traffic_class, uint8_t vital_rails,
		      struct lane **opened)
{
	struct lane *lane = lane_allocate(device, traffic_class);
	enum status status = STATUS_OK;
	bool has_room = true;

	*opened = NULL;
	if (!lane) {
		log_warn("cannot start using %s: out of memory.", device->name);
		return STATUS_SYSTEM;
	}
	for (int rail = 0; rail < lane->iface_count && has_room && !status; rail++) {
		has_room = open_iface(lane, rail, vital_rails, &status);
		if (lane->failure.cause)
			status = lane_report(lane);
	}
	lane->credit = lane->max_credit;
	if (has_room && !status)
		status = progress_thread_add(lane);
	if (has_room && !status)
		*opened = lane;
	else
		lane_free(lane);
	return status;
}

void lane_destroy(struct lane *lane)
{
	revoke_lane(lane);
	progress_thread_remove(lane);
	stats_withdraw(lane);
	assert(lane->is_abandoned ||
	       (lane->operations.used == 0 && lane->conn.requests.used == lane->conn.quarantined));
	lane_free(lane);
}
