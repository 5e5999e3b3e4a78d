/*
 * The floor: the libfabric calls of weft's write protocol, and as little else as moves a message.
 * It has the shape of a plugin so that the same programs can measure it. It takes no lock, checks
 * nothing, and needs what only they promise: host memory, at
 * most NCCL_MAX_REQUESTS open requests, and a p5en with up to four NICs.
 */
#include <rdma/fi_rma.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "nccl/net.h"
#include "port.h"

enum {
	RAILS = NCCL_HANDLE_SIZE / PORT_ADDRESS_SIZE,
	RING = 2 * NCCL_MAX_REQUESTS,
	BATCH = 8,
	SMALLEST_STRIPE = 128 << 10,
	STRIPE_ALIGNMENT = 128,
};

struct advertisement {
	uint64_t address;
	uint32_t number; /* of the message, plus one, so that a zeroed entry is no message's */
	uint32_t size;
	uint32_t keys[RAILS];
};

struct packet {
	struct fi_context2 context;
	union {
		struct advertisement advertisements[BATCH];
		uint8_t addresses[RAILS][PORT_ADDRESS_SIZE]; /* The first message. */
	};
};

struct request {
	struct end *end;
	uint32_t size, stripes, stripes_done;
	struct stripe {
		struct fi_context2 context;
		struct request *request;
	} posts[RAILS];
};

struct region {
	struct fid_mr *fids[RAILS];
	void *descriptors[RAILS];
	uint32_t keys[RAILS];
};

/* A listener, or one end of a connection. It is registered whole on its first rail. */
struct end {
	struct port ports[RAILS];
	struct fid_mr *self;
	uint32_t posted, advertised, finished, next_rail;
	struct advertisement advertisements[RING];
	struct request requests[RING];
	struct packet packets[RING], greeting;
};

static unsigned rails;

static void post_packet(struct end *end, struct packet *packet)
{
	REQUIRE(fi_recv(end->ports[0].endpoint, packet->advertisements,
			sizeof(packet->advertisements), fi_mr_desc(end->self), FI_ADDR_UNSPEC,
			packet));
}

static void send_packet(struct end *end, struct packet *packet, size_t size)
{
	REQUIRE(fi_send(end->ports[0].endpoint, packet->advertisements, size, fi_mr_desc(end->self),
			end->ports[0].peer, packet));
}

static void advertise(struct end *end)
{
	struct packet *packet = &end->packets[end->advertised % RING];

	send_packet(end, packet, (end->posted - end->advertised) * sizeof(struct advertisement));
	end->advertised = end->posted;
}

static void complete(struct end *end, const struct fi_cq_data_entry *entry)
{
	if (entry->flags & FI_REMOTE_WRITE) {
		struct request *request = &end->requests[entry->data % RING];

		request->stripes = entry->data / RING;
		request->stripes_done++;
		request->size += entry->len;
	} else if (entry->flags & FI_WRITE) {
		((struct stripe *)entry->op_context)->request->stripes_done++;
	} else if (entry->flags & FI_RECV) {
		struct packet *packet = entry->op_context;

		for (size_t i = 0; i < entry->len / sizeof(struct advertisement); i++)
			end->advertisements[(packet->advertisements[i].number - 1) % RING] =
				packet->advertisements[i];
		post_packet(end, packet);
	}
}

static void poll_rails(struct end *end, unsigned count)
{
	struct fi_cq_data_entry entries[NCCL_MAX_REQUESTS];

	for (unsigned rail = 0; rail < count; rail++) {
		ssize_t found = fi_cq_read(end->ports[rail].queue, entries, LENGTH(entries));

		if (found != -FI_EAGAIN)
			REQUIRE(found);
		for (ssize_t i = 0; i < found; i++)
			complete(end, &entries[i]);
	}
}

static enum nccl_result irecv(void *comm, int count, void **data, size_t *sizes, int *tags,
			      void **mhandles, void **handle)
{
	struct end *end = comm;
	struct advertisement *advertisement =
		&end->packets[end->advertised % RING].advertisements[end->posted - end->advertised];
	struct request *request = &end->requests[end->posted % RING];
	const struct region *region = *mhandles;

	advertisement->address = (uintptr_t)*data;
	advertisement->number = ++end->posted;
	advertisement->size = *sizes;
	memcpy(advertisement->keys, region->keys, sizeof(region->keys));
	request->size = request->stripes_done = 0;
	request->stripes = 1;
	*handle = request;

	/* As in weft: at once if the sender has no buffer or no more will follow, else by `test`.
	 */
	if (end->advertised == end->finished || end->posted - end->finished >= BATCH)
		advertise(end);
	return NCCL_SUCCESS;
}

static enum nccl_result isend(void *comm, void *data, size_t size, int tag, void *mhandle,
			      void **handle)
{
	struct end *end = comm;
	uint32_t slot = end->posted % RING;
	const struct advertisement *target = &end->advertisements[slot];
	struct request *request = &end->requests[slot];
	const struct region *region = mhandle;

	if (target->number != end->posted + 1)
		poll_rails(end, 1);
	*handle = target->number == end->posted + 1 ? request : NULL;
	if (!*handle)
		return NCCL_SUCCESS;
	end->advertised = ++end->posted;

	uint32_t stripes = MAX(1, MIN(rails, size / SMALLEST_STRIPE));
	size_t each = ROUND_UP(DIV_ROUND_UP(size, stripes), STRIPE_ALIGNMENT);

	request->size = size;
	request->stripes = stripes;
	request->stripes_done = 0;
	for (size_t i = 0, offset = 0; i < stripes; i++, offset += each) {
		unsigned rail = end->next_rail++ % rails;

		REQUIRE(fi_writedata(
			end->ports[rail].endpoint, (char *)data + offset, MIN(each, size - offset),
			region->descriptors[rail], stripes * RING + slot, end->ports[rail].peer,
			target->address + offset, target->keys[rail], &request->posts[i]));
	}
	return NCCL_SUCCESS;
}

static enum nccl_result test(void *handle, int *done, int *size)
{
	struct request *request = handle;
	struct end *end = request->end;

	if (end->advertised != end->posted)
		advertise(end);
	if (request->stripes_done != request->stripes)
		poll_rails(end, rails);
	*done = request->stripes_done == request->stripes;
	*size = (int)request->size;
	end->finished += *done;
	return NCCL_SUCCESS;
}

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		give_up("calloc", "out of memory");
	return memory;
}

static struct end *open_end(void)
{
	struct end *end = allocate(sizeof(*end));
	struct fi_info *nic = port_list_nics();

	for (unsigned rail = 0; rail < rails; rail++, nic = nic->next)
		port_open(&end->ports[rail], nic, end->greeting.addresses[rail]);
	end->self = port_register(&end->ports[0], end, sizeof(*end));
	for (struct request *request = end->requests; request < end->requests + RING; request++) {
		request->end = end;
		for (unsigned i = 0; i < RAILS; i++)
			request->posts[i].request = request;
	}
	return end;
}

static void meet(struct end *end, const uint8_t *addresses)
{
	for (size_t rail = 0; rail < rails; rail++)
		port_set_peer(&end->ports[rail], addresses + rail * PORT_ADDRESS_SIZE);
}

static enum nccl_result open_listener(int device, void *handle, void **listener)
{
	struct end *end = *listener = open_end();

	memcpy(handle, end->greeting.addresses, sizeof(end->greeting.addresses));
	post_packet(end, &end->greeting);
	return NCCL_SUCCESS;
}

static enum nccl_result dial(int device, void *handle, void **comm,
			     struct nccl_device_handle **offload)
{
	struct end *end = *comm = open_end();

	meet(end, handle);
	for (unsigned i = 0; i < RING; i++)
		post_packet(end, &end->packets[i]);
	send_packet(end, &end->greeting, sizeof(end->greeting.addresses));
	return NCCL_SUCCESS;
}

static enum nccl_result answer(void *listener, void **comm, struct nccl_device_handle **offload)
{
	struct end *end = listener;
	struct fi_cq_data_entry entry;
	ssize_t found = fi_cq_read(end->ports[0].queue, &entry, 1);

	*comm = NULL;
	if (found == -FI_EAGAIN)
		return NCCL_SUCCESS;
	REQUIRE(found);
	meet(end, end->greeting.addresses[0]);
	*comm = end;
	return NCCL_SUCCESS;
}

/* It has become the receiving end. */
static enum nccl_result close_listener(void *listener)
{
	return NCCL_SUCCESS;
}

static enum nccl_result close_end(void *comm)
{
	struct end *end = comm;

	for (unsigned rail = 0; rail < rails; rail++)
		port_close(&end->ports[rail], rail ? NULL : end->self);
	free(end);
	return NCCL_SUCCESS;
}

static enum nccl_result reg_mr(void *comm, void *data, size_t size, int type, void **mhandle)
{
	struct end *end = comm;
	struct region *region = *mhandle = allocate(sizeof(*region));

	for (unsigned rail = 0; rail < rails; rail++) {
		region->fids[rail] = port_register(&end->ports[rail], data, size);
		region->descriptors[rail] = fi_mr_desc(region->fids[rail]);
		region->keys[rail] = fi_mr_key(region->fids[rail]);
	}
	return NCCL_SUCCESS;
}

static enum nccl_result dereg_mr(void *comm, void *mhandle)
{
	struct region *region = mhandle;

	for (unsigned rail = 0; rail < rails; rail++)
		REQUIRE(fi_close(&region->fids[rail]->fid));
	free(region);
	return NCCL_SUCCESS;
}

static enum nccl_result init(nccl_logger logger)
{
	rails = 0;
	for (const struct fi_info *nic = port_list_nics(); nic && rails < RAILS; nic = nic->next)
		rails++;
	return NCCL_SUCCESS;
}

static enum nccl_result count_devices(int *count)
{
	*count = 1;
	return NCCL_SUCCESS;
}

static enum nccl_result get_properties(int device, struct nccl_properties_v9 *properties)
{
	*properties = (struct nccl_properties_v9){ .name = "all", .ptr_support = NCCL_PTR_HOST };
	return NCCL_SUCCESS;
}

__attribute__((visibility("default"))) const struct nccl_net_v9 ncclNetPlugin_v9 = {
	.name = "floor",
	.init = init,
	.devices = count_devices,
	.get_properties = get_properties,
	.listen = open_listener,
	.connect = dial,
	.accept = answer,
	.reg_mr = reg_mr,
	.dereg_mr = dereg_mr,
	.isend = isend,
	.irecv = irecv,
	.test = test,
	.close_send = close_end,
	.close_recv = close_end,
	.close_listen = close_listener,
};
