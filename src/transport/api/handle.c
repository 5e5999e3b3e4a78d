#include "transport/api/handle.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "transport/conn/handshake.h"

void handle_write(const struct lane *lane, uint64_t token, struct wire_handle *handle)
{
	struct addresses addresses = { .rails = (unsigned int)lane->iface_count,
				       .size = lane->address_size };

	*handle = (struct wire_handle){
		.magic = WIRE_MAGIC,
		.version = WIRE_VERSION,
		.protocol = lane->provider->protocol,
		.family = wire_family(lane->provider->family),
		.lane = lane->id,
		.listener = token,
	};
	for (; addresses.count < MIN(addresses.rails, lane->policy->handshake_paths);
	     addresses.count++)
		memcpy(addresses.of_rail[addresses.count],
		       lane->ifaces[addresses.count].control.address, addresses.size);
	addresses_pack(&addresses, handle);
	memcpy(handle->host, text_of_host().text, sizeof(handle->host));
	handle->checksum = hash_bytes(handle, offsetof(struct wire_handle, checksum));
}

enum status handle_refuse(void)
{
	log_warn("cannot connect: the peer's handle is damaged, or was used before.");
	return STATUS_ARGUMENT;
}

enum status handle_check(const struct device *device, const struct wire_handle *handle)
{
	const struct provider *provider = device->provider;

	if (handle->magic != WIRE_MAGIC) {
		log_warn("cannot connect: the peer's handle is not weft's. That rank has probably "
			 "fallen back to another network. Fix: set NCCL_NET=weft on all ranks, so "
			 "that it stops and says why.");
		return STATUS_ARGUMENT;
	}
	if (handle->checksum != hash_bytes(handle, offsetof(struct wire_handle, checksum)))
		return handle_refuse();

	char peer[sizeof(handle->host) + 1] = "";

	memcpy(peer, handle->host, sizeof(handle->host));
	if (handle->version != WIRE_VERSION)
		return handshake_report_version(peer, handle->version);
	/* Any other difference is left to the greetings, so that the peer learns of it too. */
	if (handle->family == wire_family(provider->family))
		return STATUS_OK;
	log_warn("cannot connect: %s uses provider %s, fabric %s, with the %s protocol, and %s "
		 "another provider or fabric, with the %s protocol. Fix: give all ranks the same "
		 "libfabric, FI_PROVIDER and WEFT_PROTOCOL.",
		 text_of_host().text, provider->name, provider->fabric,
		 protocol_name(provider->protocol), peer, protocol_name(handle->protocol));
	return STATUS_USAGE;
}

enum status handle_find_peer(struct lane *lane, const struct wire_handle *handle,
			     struct peer **peer)
{
	struct addresses addresses;

	if (lane->failure.cause)
		return lane_report(lane);
	if (handle->address_size != lane->address_size || !addresses_unpack(handle, &addresses))
		return handle_refuse();

	int error = peer_find_or_add(lane, handle->lane, &addresses, peer);

	if (error)
		return handshake_report_address(lane, error);
	if (!(*peer)->paths)
		snprintf((*peer)->name, sizeof((*peer)->name), "%.*s (which has not answered yet)",
			 (int)sizeof(handle->host), handle->host);
	return STATUS_OK;
}
