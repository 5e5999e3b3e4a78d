#include "fabric/endpoint.h"

#include <rdma/fi_cm.h>
#include <string.h>

#include "base/macros.h"
#include "fabric/options.h"

enum { NOT_READY_RETRIES = 3 };

static const uint32_t traffic_classes[] = {
	[TRAFFIC_DEFAULT] = FI_TC_UNSPEC,
	[TRAFFIC_LOW_LATENCY] = FI_TC_LOW_LATENCY,
	[TRAFFIC_BULK] = FI_TC_BULK_DATA,
	[TRAFFIC_SCAVENGER] = FI_TC_SCAVENGER,
};

void endpoint_fit_attributes(const struct rail *rail, struct endpoint_attributes *attributes)
{
	attributes->sends = (uint32_t)MIN(attributes->sends, rail->info->tx_attr->size);
	attributes->receives = (uint32_t)MIN(attributes->receives, rail->info->rx_attr->size);
}

static int create(struct endpoint *endpoint, struct rail *rail,
		  const struct endpoint_attributes *attributes)
{
	struct fi_info *info = fi_dupinfo(rail->info);
	struct fid_ep *fid;

	if (!info)
		return -FI_ENOMEM;
	info->tx_attr->tclass = traffic_classes[attributes->traffic_class];
	/* Only there does depth cost pinned memory. Elsewhere it would limit posted receives. */
	if (rail->provider->is_efa) {
		info->tx_attr->size = attributes->sends;
		info->rx_attr->size = attributes->receives;
	}

	int error = fi_endpoint(rail->domain, info, &fid, NULL);

	fi_freeinfo(info);
	if (!error)
		endpoint->fid = fid;
	return error;
}

/*
 * How many addresses to tell the provider to expect; 0 leaves that to it.
 *
 * efa raises any count to 16,384, rounds it up to a power of two, and fills that many entries at
 * the first insertion: 3.5 MiB. SIZE_MAX rounds up to 0, for which its pool grows by 64 entries at
 * a time. No interface promises that, so it is asked only of releases that are known to do it.
 *
 * Growing moves a table that posts read, so no post may run beside an insertion. On fabric efa, a
 * poll posts for every endpoint of the domain, and only from 2.3 on does an insertion lock it out.
 */
static size_t expected_addresses(const struct provider *provider)
{
	int version = fabric_library_version();
	bool can_grow = provider->is_efa_direct || (provider->is_efa && version >= 203);

	return can_grow && version <= 206 ? SIZE_MAX : 0;
}

/* One for each endpoint: efa allowed no sharing before 2.2, and reads it without a lock. */
static int create_addresses(struct endpoint *endpoint, struct rail *rail)
{
	struct fi_av_attr attr = { .type = FI_AV_TABLE,
				   .count = expected_addresses(rail->provider) };
	struct fid_av *addresses;
	int error = fi_av_open(rail->domain, &attr, &addresses, NULL);

	if (!error)
		endpoint->addresses = addresses;
	return error;
}

static void prepare(struct endpoint *endpoint, const struct provider *provider,
		    const struct endpoint_attributes *attributes)
{
	struct write_message *write = &endpoint->write;

	*endpoint = (struct endpoint){
		/* Other providers queue or refuse a post that does not fit. */
		.max_sends = provider->is_efa_direct ? attributes->sends : UINT32_MAX,
		.immediate_mask = provider->length_in_immediate ? UINT64_MAX : UINT32_MAX,
		.arrival_flags = provider->is_software ? FI_DELIVERY_COMPLETE : 0,
		.pads_tagged_sends = provider->is_software,
	};
	endpoint->immediate_flags = endpoint->arrival_flags | FI_COMPLETION | FI_REMOTE_CQ_DATA;
	write->message = (struct fi_msg_rma){
		.msg_iov = &write->source,
		.desc = &write->descriptor,
		.iov_count = 1,
		.rma_iov = &write->target,
		.rma_iov_count = 1,
	};
}

/* Binds the addresses at once, as rxm 1.17 crashes in closing an endpoint that has none. */
int endpoint_create(struct endpoint *endpoint, struct rail *rail,
		    const struct endpoint_attributes *attributes)
{
	prepare(endpoint, rail->provider, attributes);

	int error = create_addresses(endpoint, rail);

	if (!error)
		error = create(endpoint, rail, attributes);
	if (!error)
		error = fi_ep_bind(endpoint->fid, &endpoint->addresses->fid, 0);
	if (error)
		endpoint_close(endpoint, rail);
	return error;
}

static int bind_queue(struct endpoint *endpoint, struct queue *queue)
{
	int error = fi_ep_bind(endpoint->fid, &queue->completions->fid, FI_TRANSMIT | FI_RECV);

	if (!error && queue->events)
		error = fi_ep_bind(endpoint->fid, &queue->events->fid, 0);
	return error;
}

static int unless_unknown(int error)
{
	return error == -FI_ENOPROTOOPT || error == -FI_ENOSYS ? 0 : error;
}

static int set_options(struct fid_ep *fid, const struct provider *provider,
		       const struct endpoint_attributes *attributes)
{
	size_t retries = NOT_READY_RETRIES;
	int error = 0;

	if (provider->reaches_gpu)
		error = unless_unknown(option_forbid_cuda_calls(fid));
	/* Shared memory would bypass the NIC, and so the flush. */
	if (!error && provider->is_efa && fabric_library_version() >= HAS_SHARED_MEMORY_OPTION)
		error = unless_unknown(option_set(fid, FI_OPT_SHARED_MEMORY_PERMITTED, false));
	if (!error && provider->is_efa_direct && attributes->reports_not_ready)
		error = unless_unknown(fi_setopt(&fid->fid, FI_OPT_ENDPOINT, FI_OPT_EFA_RNR_RETRY,
						 &retries, sizeof(retries)));
	return error;
}

static int enable(struct endpoint *endpoint)
{
	size_t size = sizeof(endpoint->address);
	int error = fi_enable(endpoint->fid);

	if (!error)
		error = fi_getname(&endpoint->fid->fid, endpoint->address, &size);
	endpoint->address_size = (uint8_t)size;
	return error;
}

int endpoint_open(struct endpoint *endpoint, struct rail *rail, struct queue *queue,
		  const struct endpoint_attributes *attributes)
{
	int error = endpoint_create(endpoint, rail, attributes);

	if (!error)
		error = bind_queue(endpoint, queue);
	if (!error)
		error = set_options(endpoint->fid, rail->provider, attributes);
	if (!error)
		error = enable(endpoint);
	if (!error && rail->provider->binds_regions)
		bound_regions_open(&endpoint->bound_regions, endpoint->fid);
	if (error)
		endpoint_close(endpoint, rail);
	return error;
}

void endpoint_close(struct endpoint *endpoint, struct rail *rail)
{
	bound_regions_close(&endpoint->bound_regions, rail);
	if (endpoint->fid)
		rail_close_object(rail, &endpoint->fid->fid, "an endpoint");
	if (endpoint->addresses)
		rail_close_object(rail, &endpoint->addresses->fid, "an address vector");
	endpoint->fid = NULL;
	endpoint->addresses = NULL;
}

int endpoint_add_address(struct endpoint *endpoint, const uint8_t *address, fi_addr_t *number)
{
	/* Aligned, and as long as any format that the bytes could claim to have. */
	uint64_t copy[FI_NAME_MAX / sizeof(uint64_t)] = { 0 };

	memcpy(copy, address, endpoint->address_size);

	int count = fi_av_insert(endpoint->addresses, copy, 1, number, 0, NULL);

	if (count == 1)
		return 0;
	return count < 0 ? count : -FI_EADDRNOTAVAIL;
}
