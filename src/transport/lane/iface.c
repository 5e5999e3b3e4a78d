#include "transport/lane/iface.h"

#include <string.h>

#include "base/log.h"
#include "base/pages.h"
#include "base/text.h"
#include "memory/register.h"
#include "wire/wire.h"

enum {
	QUEUE_SIZE = 16384,
	DATA_SENDS = 1024,
	TX_BUFFERS = 256,
	RX_BUFFERS = 192,
	IMMEDIATE_RECEIVES = 4096,
	/* In case an immediate takes a receive although nothing said that it would. */
	FEW_IMMEDIATE_RECEIVES = 16,
	/* Fabric efa pins a bounce buffer of 9 KiB for each slot, and queues what does not fit. */
	BOUNCE_SLOTS = 256,

	TX_BUFFER_SIZE = ROUND_UP(sizeof(struct operation) + WIRE_MAX_CONTROL, ORDERED_LINE),
	RX_BUFFER_SIZE = ROUND_UP(sizeof(struct operation) + WIRE_MAX_MESSAGE, ORDERED_LINE),
};

static_assert(sizeof(struct operation) % ORDERED_LINE == 0, "an eager payload starts on a line");

static const char buffers[] = "buffers", registered_buffers[] = "registered buffers",
		  lost_nic[] = "a NIC that has failed before";

struct plan {
	struct endpoint_attributes control, data;
	uint32_t rx_buffers, immediate_receives;
};

/* Nothing protects efa-direct's queue, so all that can be in it at once must fit. */
static struct plan plan_efa_direct(struct iface *iface, enum traffic_class traffic_class)
{
	uint32_t size = iface->queue.size, share = size / 8;
	bool takes_receives = iface->rail->provider->immediate_takes_receive;
	struct plan plan = {
		.control = { MIN(TX_BUFFERS, share), MIN(RX_BUFFERS, share), traffic_class, true },
		.data = { MIN(DATA_SENDS, share),
			  takes_receives ? IMMEDIATE_RECEIVES : FEW_IMMEDIATE_RECEIVES,
			  traffic_class, false },
	};

	if (iface->rail->provider->expedites_control)
		plan.control.traffic_class = TRAFFIC_LOW_LATENCY;
	endpoint_fit_attributes(iface->rail, &plan.control);
	endpoint_fit_attributes(iface->rail, &plan.data);
	plan.rx_buffers = plan.control.receives;
	iface->max_immediates = size - plan.control.sends - plan.rx_buffers - plan.data.sends;
	if (takes_receives)
		iface->max_immediates = MIN(iface->max_immediates, plan.data.receives);
	plan.immediate_receives = MIN(plan.data.receives, iface->max_immediates);
	return plan;
}

static struct plan plan_bounce_buffered(struct iface *iface, enum traffic_class traffic_class)
{
	const struct provider *provider = iface->rail->provider;
	struct plan plan = {
		.control = { BOUNCE_SLOTS, BOUNCE_SLOTS, traffic_class, false },
		.data = { BOUNCE_SLOTS, BOUNCE_SLOTS, traffic_class, false },
	};

	/* One peer may use half. That must hold NCCL's 8 steps on each of 64 channels. */
	if (provider->protocol == PROTOCOL_TAGGED)
		plan.control.sends = plan.data.sends = DATA_SENDS;
	else if (provider->expedites_control)
		plan.control.traffic_class = TRAFFIC_LOW_LATENCY;
	endpoint_fit_attributes(iface->rail, &plan.control);
	endpoint_fit_attributes(iface->rail, &plan.data);
	plan.rx_buffers = MIN(RX_BUFFERS / 3, plan.control.receives);
	iface->max_immediates = iface->queue.size / 2;
	return plan;
}

static struct iface_error open_slab(struct iface *iface, const struct plan *plan,
				    struct stale_keys *stale_keys)
{
	size_t tx_buffers = (size_t)TX_BUFFERS * TX_BUFFER_SIZE,
	       rx_buffers = (size_t)plan->rx_buffers * RX_BUFFER_SIZE;
	size_t registered = ORDERED_LINE + tx_buffers + rx_buffers + MAX_EAGER;

	iface->slab_size =
		registered + CACHE_LINE + plan->immediate_receives * sizeof(struct operation);
	iface->slab = pages_map(iface->slab_size);
	if (!iface->slab)
		return (struct iface_error){ buffers, -FI_ENOMEM };
	iface->scratch = iface->slab;
	iface->spare = iface->slab + registered - MAX_EAGER;
	pool_init(&iface->tx_buffers, iface->slab + ORDERED_LINE, TX_BUFFER_SIZE, TX_BUFFERS);
	pool_init(&iface->rx_buffers, iface->tx_buffers.memory + tx_buffers, RX_BUFFER_SIZE,
		  plan->rx_buffers);
	pool_init(&iface->immediate_receives, iface->slab + registered + CACHE_LINE,
		  sizeof(struct operation), plan->immediate_receives);

	struct memory_range range = { iface->slab,
				      registered,
				      ACCESS_STAGING,
				      HOST_MEMORY,
				      NO_DMABUF,
				      0,
				      &iface->control.bound_regions };
	int error = stale_keys_register(stale_keys, &iface->slab_registration, iface->rail, &range);

	if (!error && iface->rail->provider->orders_sends) {
		range.start = iface->keepalive_area = iface->slab + registered;
		range.length = CACHE_LINE;
		range.access = ACCESS_KEEPALIVE;
		error = stale_keys_register(stale_keys, &iface->keepalive_registration, iface->rail,
					    &range);
	}
	return (struct iface_error){ registered_buffers, error };
}

/* With failover, writes arrive at the write endpoint, so it gets the data endpoint's receives. */
static int open_write_endpoint(struct iface *iface, struct plan *plan)
{
	struct endpoint_attributes attributes = plan->data;

	attributes.sends = 1;
	plan->data.receives = 1;
	return write_endpoint_open(&iface->write_endpoint, iface->rail, &attributes,
				   iface->queue.size);
}

int iface_open_loopback(struct iface *iface)
{
	int error = endpoint_add_address(iface->data, iface_data_address(iface),
					 &iface->loopback.address);

	if (error)
		iface->loopback.address = FI_ADDR_NOTAVAIL;
	return error;
}

static int open_endpoints(struct iface *iface, const struct plan *plan)
{
	bool separate = iface->rail->provider->protocol == PROTOCOL_WRITE;
	struct route route = { .iface = iface, .max_operations = UINT32_MAX };
	int error = endpoint_open(&iface->control, iface->rail, &iface->queue, &plan->control);

	iface->data = separate ? &iface->bulk : &iface->control;
	iface->self = iface->inbound_data = iface->inbound_control = route;
	iface->self.endpoint = iface->inbound_data.endpoint = iface->data;
	if (iface->write_endpoint.rail)
		iface->inbound_data.endpoint = &iface->write_endpoint.endpoint;
	iface->inbound_control.endpoint = &iface->control;
	if (!error && separate)
		error = endpoint_open(&iface->bulk, iface->rail, &iface->queue, &plan->data);
	if (!error)
		error = endpoint_add_address(iface->data, iface->data->address,
					     &iface->self.address);
	iface->loopback = iface->self;
	return !error && iface->write_endpoint.rail ? iface_open_loopback(iface) : error;
}

void iface_explain(const struct iface *iface, struct iface_error failed)
{
	if (failed.what == buffers)
		log_warn("cannot make buffers for %s: out of memory.", iface->rail->name);
	else if (failed.what == registered_buffers)
		register_explain_failure(iface->rail, iface->slab_size, failed.error);
	else if (failed.what != lost_nic)
		log_warn("cannot open %s on %s: %s.%s The NIC may have run out of them, as all "
			 "processes share its supply, and this one has none that it could share. "
			 "Fix: run fewer processes on this NIC, or on efa-direct lower "
			 "WEFT_MAX_LANES for the others. Otherwise see dmesg.",
			 failed.what, iface->rail->name, fabric_error_text(failed.error),
			 text_of_locked_memory(failed.error).text);
}

static struct iface_error open_on_acquired_rail(struct iface *iface,
						enum traffic_class traffic_class,
						struct stale_keys *stale_keys,
						bool with_write_endpoint)
{
	int error = queue_open(&iface->queue, iface->rail, QUEUE_SIZE);

	if (error)
		return (struct iface_error){ "a completion queue", error };

	struct plan plan = iface->rail->provider->is_efa_direct
				   ? plan_efa_direct(iface, traffic_class)
				   : plan_bounce_buffered(iface, traffic_class);

	iface->control_depth = plan.control.sends;
	iface->data_depth = iface->rail->provider->is_efa ? plan.data.sends : DATA_SENDS;
	iface->max_eager_grants = iface->eager_grants = (int32_t)plan.rx_buffers * 2 / 3;
	error = with_write_endpoint ? open_write_endpoint(iface, &plan) : 0;
	if (!error)
		error = open_endpoints(iface, &plan);
	return error ? (struct iface_error){ "an endpoint", error }
		     : open_slab(iface, &plan, stale_keys);
}

/* A failed iface keeps its rail, since it may come to share regions that were registered there. */
struct iface_error iface_open(struct iface *iface, struct rail *rail,
			      enum traffic_class traffic_class, struct stale_keys *stale_keys,
			      bool with_write_endpoint)
{
	*iface = (struct iface){ .rail = rail, .data = &iface->bulk };
	if (rail->is_lost)
		return (struct iface_error){ lost_nic, -FI_ENODEV };

	int error = rail_acquire(rail);

	if (error) {
		rail->is_lost = with_write_endpoint;
		return (struct iface_error){ "a domain", error };
	}
	iface->holds_rail = true;

	struct iface_error failed =
		open_on_acquired_rail(iface, traffic_class, stale_keys, with_write_endpoint);

	if (failed.error) {
		iface_close_endpoints(iface);
		memset(iface->control.address, 0, sizeof(iface->control.address));
	}
	return failed;
}

void iface_close_endpoints(struct iface *iface)
{
	write_endpoint_close(&iface->write_endpoint);
	queue_discard_failures(&iface->queue);
	endpoint_close(&iface->bulk, iface->rail);
	endpoint_close(&iface->control, iface->rail);
	queue_close(&iface->queue, iface->rail);
}

void iface_close(struct iface *iface)
{
	if (!iface->holds_rail)
		return;
	/* A region must outlast the receives that are posted into it. */
	iface_close_endpoints(iface);
	registration_close(&iface->slab_registration, iface->rail);
	registration_close(&iface->keepalive_registration, iface->rail);
	pages_unmap(iface->slab, iface->slab_size);
	rail_release(iface->rail);
}
