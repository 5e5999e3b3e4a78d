#include "transport/port.h"

#include <string.h>

#include "base/log.h"
#include "base/pages.h"
#include "base/text.h"
#include "memory/register.h"
#include "transport/wire.h"

enum {
	QUEUE_SIZE = 16384,
	DATA_SENDS = 1024,
	PACKETS = 256,
	INBOXES = 128,
	SPARE_RECEIVES = 4096,
	/* In case an immediate takes a receive although nothing said that it would. */
	FEW_SPARE_RECEIVES = 16,
	/* Fabric efa pins a packet of 9 KiB for each slot, and queues what does not fit. */
	STAGED_SLOTS = 256,

	PACKET_SIZE = ROUND_UP(sizeof(struct operation) + WIRE_MAX_CONTROL, CACHE_LINE),
	INBOX_SIZE = ROUND_UP(sizeof(struct operation) + WIRE_MAX_MESSAGE, CACHE_LINE),
};

static const char buffers[] = "buffers", registered_buffers[] = "registered buffers",
		  lost_nic[] = "a NIC that has failed before";

struct plan {
	struct endpoint_shape control, data;
	uint32_t inboxes, spare_receives;
};

/* Nothing protects efa-direct's queue, so all that can be in it at once must fit. */
static struct plan plan_bare(struct port *port, enum traffic_class traffic_class)
{
	uint32_t size = port->queue.size, share = size / 8;
	bool takes_receives = port->rail->provider->immediate_takes_receive;
	struct plan plan = {
		.control = { MIN(PACKETS, share), MIN(INBOXES, share), traffic_class, true },
		.data = { MIN(DATA_SENDS, share),
			  takes_receives ? SPARE_RECEIVES : FEW_SPARE_RECEIVES, traffic_class,
			  false },
	};

	if (port->rail->provider->expedites_control)
		plan.control.traffic_class = TRAFFIC_LOW_LATENCY;
	endpoint_fit_shape(port->rail, &plan.control);
	endpoint_fit_shape(port->rail, &plan.data);
	plan.inboxes = plan.control.receives;
	port->max_immediates = size - plan.control.sends - plan.inboxes - plan.data.sends;
	if (takes_receives)
		port->max_immediates = MIN(port->max_immediates, plan.data.receives);
	plan.spare_receives = MIN(plan.data.receives, port->max_immediates);
	return plan;
}

static struct plan plan_staged(struct port *port, enum traffic_class traffic_class)
{
	const struct provider *provider = port->rail->provider;
	struct plan plan = {
		.control = { STAGED_SLOTS, STAGED_SLOTS, traffic_class, false },
		.data = { STAGED_SLOTS, STAGED_SLOTS, traffic_class, false },
	};

	/* Half must hold all that NCCL sends a peer unasked: 8 steps on 64 channels. */
	if (provider->protocol == PROTOCOL_TAGGED)
		plan.control.sends = plan.data.sends = DATA_SENDS;
	else if (provider->expedites_control)
		plan.control.traffic_class = TRAFFIC_LOW_LATENCY;
	endpoint_fit_shape(port->rail, &plan.control);
	endpoint_fit_shape(port->rail, &plan.data);
	plan.inboxes = MIN(INBOXES / 2, plan.control.receives);
	port->max_immediates = port->queue.size / 2;
	return plan;
}

static struct port_obstacle open_slab(struct port *port, const struct plan *plan,
				      struct stale_keys *stale_keys)
{
	size_t packets = (size_t)PACKETS * PACKET_SIZE,
	       inboxes = (size_t)plan->inboxes * INBOX_SIZE;
	size_t registered = CACHE_LINE + packets + inboxes;

	port->slab_size = registered + CACHE_LINE + plan->spare_receives * sizeof(struct operation);
	port->slab = pages_map(port->slab_size);
	if (!port->slab)
		return (struct port_obstacle){ buffers, -FI_ENOMEM };
	port->scratch = port->slab;
	pool_init(&port->packets, port->slab + CACHE_LINE, PACKET_SIZE, PACKETS);
	pool_init(&port->inboxes, port->packets.memory + packets, INBOX_SIZE, plan->inboxes);
	pool_init(&port->spare_receives, port->slab + registered + CACHE_LINE,
		  sizeof(struct operation), plan->spare_receives);

	struct memory_range range = { port->slab, registered, ACCESS_STAGING,       HOST_MEMORY,
				      NO_DMABUF,  0,          &port->control.anchor };
	int error = stale_keys_register(stale_keys, &port->slab_registration, port->rail, &range);

	if (!error && port->rail->provider->orders_sends) {
		range.start = port->probed = port->slab + registered;
		range.length = CACHE_LINE;
		range.access = ACCESS_PROBED;
		error = stale_keys_register(stale_keys, &port->probed_registration, port->rail,
					    &range);
	}
	return (struct port_obstacle){ registered_buffers, error };
}

/* It takes over the data endpoint's receives. */
static int open_target(struct port *port, struct plan *plan)
{
	struct endpoint_shape shape = plan->data;

	shape.sends = 1;
	plan->data.receives = 1;
	return target_open(&port->target, port->rail, &shape, port->queue.size);
}

static int open_endpoints(struct port *port, const struct plan *plan)
{
	bool separate = port->rail->provider->protocol == PROTOCOL_WRITE;
	struct route route = { .port = port, .max_operations = UINT32_MAX };
	int error = endpoint_open(&port->control, port->rail, &port->queue, &plan->control);

	port->data = separate ? &port->bulk : &port->control;
	port->self = port->inbound_data = port->inbound_control = route;
	port->self.endpoint = port->inbound_data.endpoint = port->data;
	if (port->target.rail)
		port->inbound_data.endpoint = &port->target.endpoint;
	port->inbound_control.endpoint = &port->control;
	if (!error && separate)
		error = endpoint_open(&port->bulk, port->rail, &port->queue, &plan->data);
	if (!error)
		error = endpoint_add_address(port->data, port->data->address, &port->self.address);
	return error;
}

void port_explain(const struct port *port, struct port_obstacle obstacle)
{
	if (obstacle.what == buffers)
		log_warn("cannot make buffers for %s: out of memory.", port->rail->name);
	else if (obstacle.what == registered_buffers)
		register_explain_failure(port->rail, port->slab_size, obstacle.error);
	else if (obstacle.what != lost_nic)
		log_warn("cannot open %s on %s: %s.%s The NIC may have run out of them, as all "
			 "processes share its supply, and this one has none that it could share. "
			 "Fix: run fewer processes on this NIC, or on efa-direct lower "
			 "WEFT_MAX_LANES for the others. Otherwise see dmesg.",
			 obstacle.what, port->rail->name, fabric_error_text(obstacle.error),
			 text_of_locked_memory(obstacle.error).text);
}

static struct port_obstacle open_on_acquired_rail(struct port *port,
						  enum traffic_class traffic_class,
						  struct stale_keys *stale_keys, bool with_target)
{
	int error = queue_open(&port->queue, port->rail, QUEUE_SIZE);

	if (error)
		return (struct port_obstacle){ "a completion queue", error };

	struct plan plan = port->rail->provider->is_bare ? plan_bare(port, traffic_class)
							 : plan_staged(port, traffic_class);

	port->control_depth = plan.control.sends;
	port->data_depth = port->rail->provider->is_efa ? plan.data.sends : DATA_SENDS;
	port->eager_grants = plan.inboxes / 2;
	error = with_target ? open_target(port, &plan) : 0;
	if (!error)
		error = open_endpoints(port, &plan);
	return error ? (struct port_obstacle){ "an endpoint", error }
		     : open_slab(port, &plan, stale_keys);
}

/* A failed port keeps its rail, since it may come to share regions that were registered there. */
struct port_obstacle port_open(struct port *port, struct rail *rail,
			       enum traffic_class traffic_class, struct stale_keys *stale_keys,
			       bool with_target)
{
	*port = (struct port){ .rail = rail, .data = &port->bulk };
	if (rail->is_lost)
		return (struct port_obstacle){ lost_nic, -FI_ENODEV };

	int error = rail_acquire(rail);

	if (error) {
		rail->is_lost = with_target;
		return (struct port_obstacle){ "a domain", error };
	}
	port->holds_rail = true;

	struct port_obstacle obstacle =
		open_on_acquired_rail(port, traffic_class, stale_keys, with_target);

	if (obstacle.error) {
		port_close_endpoints(port);
		memset(port->control.address, 0, sizeof(port->control.address));
	}
	return obstacle;
}

void port_close_endpoints(struct port *port)
{
	target_close(&port->target);
	queue_discard_failures(&port->queue);
	endpoint_close(&port->bulk, port->rail);
	endpoint_close(&port->control, port->rail);
	queue_close(&port->queue, port->rail);
}

void port_close(struct port *port)
{
	if (!port->holds_rail)
		return;
	/* A region must outlast the receives that are posted into it. */
	port_close_endpoints(port);
	registration_close(&port->slab_registration, port->rail);
	registration_close(&port->probed_registration, port->rail);
	pages_unmap(port->slab, port->slab_size);
	rail_release(port->rail);
}
