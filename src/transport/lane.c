#include "transport/lane.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/pages.h"
#include "base/random.h"
#include "transport/connection.h"
#include "transport/fence.h"
#include "transport/flight.h"
#include "transport/inbox.h"
#include "transport/keeper.h"
#include "transport/request.h"

#define FLIGHTS_SIZE (MAX_REQUESTS * sizeof(struct flight))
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
	if (lane->is_exposed && !lane->is_abandoned)
		stale_keys_release(&lane->device->regions.stale_keys);
	/* An abandoned endpoint still points into its port's buffers and at the operations. */
	for (int i = 0; i < lane->port_count && !lane->is_abandoned; i++)
		port_close(&lane->ports[i]);
	if (!lane->is_abandoned)
		close_pool(&lane->operations);
	close_pool(&lane->requests);
	pages_unmap(lane->flights, FLIGHTS_SIZE);
	pages_unmap(lane->request_index, INDEX_SIZE);
	peers_destroy(lane);
	slots_destroy(&lane->connections);
	slots_destroy(&lane->handles);
	slots_destroy(&lane->listeners);
	monitor_release();
	pthread_mutex_destroy(&lane->closing);
	free(lane);
}

static struct lane *lane_allocate(struct device *device, enum traffic_class traffic_class)
{
	struct lane *lane =
		calloc(1, sizeof(*lane) + (size_t)device->rail_count * sizeof(struct port));

	if (!lane)
		return NULL;
	monitor_hold();
	pthread_mutex_init(&lane->closing, NULL);
	lane->device = device;
	lane->provider = device->provider;
	lane->writes = device->provider->protocol == PROTOCOL_WRITE;
	lane->reads_length_from_completion = lane->writes && !device->provider->length_in_immediate;
	lane->fails_over = device->fails_over;
	lane->now = clock_ns();
	lane->port_count = device->rail_count;
	lane->ports_end = lane->ports + lane->port_count;
	lane->traffic_class = traffic_class;
	lane->id = random_bits();
	lane->next_stream = (uint32_t)random_bits();
	lane->max_credit = INT32_MAX;
	list_init(&lane->stalled);
	list_init(&lane->retries);
	list_init(&lane->strays);
	list_init(&lane->undialled);
	list_init(&lane->unanswered);
	list_init(&lane->expecting);
	list_init(&lane->watched);
	list_init(&lane->flying);
	if ((!lane->fails_over || (lane->flights = pages_map(FLIGHTS_SIZE))) &&
	    (lane->request_index = pages_map(INDEX_SIZE)) &&
	    open_pool(&lane->requests, sizeof(struct request), MAX_REQUESTS) &&
	    open_pool(&lane->operations, sizeof(struct operation), MAX_OPERATIONS))
		return lane;
	lane_free(lane);
	return NULL;
}

uint8_t lane_working_rails(const struct lane *lane)
{
	uint8_t rails = 0;

	for (int rail = 0; rail < lane->port_count; rail++)
		rails |= (uint8_t)(!lane->ports[rail].failure.cause << rail);
	return rails;
}

static void do_without(struct lane *lane, struct port *port, struct failure failure)
{
	port->failure = failure;
	/* An open queue is still read: peers take what this NIC acknowledges for delivered. */
	if (!port->queue.completions)
		queue_ignore(&port->queue);
	if (lane_working_rails(lane))
		log_warn("%s has failed in %s, so this communicator goes on without it. See dmesg.",
			 port->rail->name, failure.what);
	else
		lane_fail(lane, failure);
}

void lane_fail_port(struct lane *lane, struct port *port, struct failure failure)
{
	if (!lane->fails_over)
		lane_fail(lane, failure);
	else if (!port->failure.cause)
		do_without(lane, port, failure);
}

/* Returns false if the caller had better share a lane. Any other failure is logged. */
static bool open_port(struct lane *lane, int rail, uint8_t vital_rails, enum status *status)
{
	struct port *port = &lane->ports[rail];
	struct port_obstacle obstacle =
		port_open(port, lane->device->rails[rail], lane->traffic_class,
			  &lane->device->regions.stale_keys, lane->fails_over);

	port->rail_bit = (uint8_t)(1u << rail);
	port->self.rail = port->inbound_control.rail = port->inbound_data.rail = (uint8_t)rail;
	if (!obstacle.error) {
		lane->address_size = port->control.address_size;
		lane->max_credit = MIN(lane->max_credit, (int32_t)port->max_immediates);
		inbox_post_all(lane, port);
		return true;
	}
	if (vital_rails & port->rail_bit) {
		log_note("%s has no room for %s (%s), so this communicator shares another's "
			 "endpoints.",
			 port->rail->name, obstacle.what, fabric_error_text(obstacle.error));
		return false;
	}
	port_explain(port, obstacle);
	if (lane->fails_over)
		do_without(lane, port,
			   failure_of_fabric("opening its endpoints", port->rail,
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
	for (int rail = 0; rail < lane->port_count && has_room && !status; rail++) {
		has_room = open_port(lane, rail, vital_rails, &status);
		if (lane->failure.cause)
			status = lane_report(lane);
	}
	lane->credit = lane->max_credit;
	if (has_room && !status)
		status = keeper_adopt(lane);
	if (has_room && !status)
		*opened = lane;
	else
		lane_free(lane);
	return status;
}

void lane_destroy(struct lane *lane)
{
	fence_lane(lane);
	keeper_dismiss(lane);
	stats_withdraw(lane);
	assert(lane->is_abandoned ||
	       (lane->operations.used == 0 && lane->requests.used == lane->quarantined));
	lane_free(lane);
}

void lane_fail(struct lane *lane, struct failure failure)
{
	struct connection *connection;

	if (lane->failure.cause)
		return;
	lane->failure = failure;
	lane->retired = true;
	for (uint32_t cursor = 0; (connection = slots_next(&lane->connections, &cursor));)
		connection_fail(connection, failure);
}

enum status lane_report(const struct lane *lane)
{
	failure_log(&lane->failure, "making a connection", "");
	return failure_status(&lane->failure);
}
