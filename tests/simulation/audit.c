#include "simulation/audit.h"

#include <string.h>

#include "host/host.h"
#include "transport/conn/request.h"
#include "transport/progress/progress.h"
#include "wire/addresses.h"

bool audit_protocol_is_write(void)
{
	return host_get()->provider.protocol == PROTOCOL_WRITE;
}

bool audit_gpu_is_offered(void)
{
	return gpu_access_works(host_get()->gpu_access);
}

int audit_rails(void)
{
	return host_get()->provider.rail_count;
}

long audit_lasting_blocks(void)
{
	const struct host *host = host_get();
	long count = 0;

	for (int i = 0; i < host->device_count; i++)
		count += host->devices[i].attempts.entries && !host->devices[i].attempts.used;
	return count;
}

static void add_lane(struct audit *audit, struct lane *lane)
{
	audit->contexts += lane->operations.used;
	for (const struct iface *iface = lane->ifaces; iface < lane->ifaces + lane->iface_count;
	     iface++)
		audit->contexts += iface->tx_buffers.used + iface->rx_buffers.used +
				   iface->immediate_receives.used;
	list_for_each(node, &lane->retries)
		audit->contexts--;
	list_for_each(node, &lane->conn.unmatched_hellos)
		audit->contexts--;
	for (uint32_t i = 0; i < lane->conn.requests.touched; i++) {
		const struct request *request = pool_entry(&lane->conn.requests, i);

		audit->contexts -= request->rx != NULL; /* which a copy by the NIC keeps */
	}
	/* A request that was cut off stays for as long as an operation of its own is out. */
	if (!lane->operations.used && !lane_has_pending_control(lane))
		audit->requests += lane->conn.requests.used - lane->conn.quarantined;
	for (const struct iface *iface = lane->ifaces; iface < lane->ifaces_end; iface++) {
		audit->credit_lent += iface->max_eager_grants - iface->eager_grants;
		audit->credit_lent += lane->operations.used ? 0 : (long)iface->queued_bytes;
	}
	audit->credit_lent += lane->max_credit - lane->credit;
}

struct audit audit_lanes(void)
{
	struct audit audit = { 0 };

	for (int i = 0; i < host_get()->device_count; i++)
		list_for_each(node, &host_get()->devices[i].lanes) {
			struct lane *lane = owner_of(node, struct lane, api.sharing.in_device);

			if (!lane->closed)
				add_lane(&audit, lane);
		}
	return audit;
}

static int count_in_peers(void (*add)(struct hash_node *peer, void *count))
{
	int count = 0;

	for (int i = 0; i < host_get()->device_count; i++)
		list_for_each(node, &host_get()->devices[i].lanes)
			hash_visit(&owner_of(node, struct lane, api.sharing.in_device)->peers, add,
				   &count);
	return count;
}

static void add_paths_down(struct hash_node *node, void *count)
{
	const struct peer *peer = owner_of(node, struct peer, node);

	for (unsigned int i = 0; i < peer->known_paths; i++)
		*(int *)count += peer->path[i].is_down;
}

static void add_if_without_keepalive(struct hash_node *node, void *count)
{
	*(int *)count +=
		owner_of(node, struct peer, node)->path[0].keepalive.state == KEEPALIVE_NONE;
}

static void add_full_paths(struct hash_node *node, void *count)
{
	const struct peer *peer = owner_of(node, struct peer, node);

	for (unsigned int i = 0; i < peer->known_paths; i++)
		*(int *)count += peer->control[i].operations > peer->control[i].max_operations / 2;
}

int audit_paths_full_of_tx_buffers(void)
{
	return count_in_peers(add_full_paths);
}

int audit_paths_down(void)
{
	return count_in_peers(add_paths_down);
}

int audit_unprobed_peers(void)
{
	return count_in_peers(add_if_without_keepalive);
}

uint32_t audit_first_endpoint(const void *handle)
{
	struct addresses addresses;
	uint32_t words[2];

	addresses_unpack(handle, &addresses);
	memcpy(words, addresses.of_rail[0], sizeof(words));
	return words[1];
}
