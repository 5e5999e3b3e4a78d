#include "transport/peer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { PACKETS_PER_PEER = 64 };

static int open_route(struct route *route, struct lane *lane, unsigned int path, bool for_data,
		      const uint8_t *address)
{
	unsigned int rail = path % (unsigned int)lane->port_count;
	struct port *port = &lane->ports[rail];
	struct endpoint *endpoint = for_data ? port->data : &port->control;
	uint32_t half = DIV_ROUND_UP(for_data ? port->data_depth : port->control_depth, 2);

	*route = (struct route){
		.port = port,
		.endpoint = endpoint,
		.rail = (uint8_t)rail,
		.max_operations = for_data ? half : MIN(half, PACKETS_PER_PEER),
	};
	return endpoint_add_address(endpoint, address, &route->address);
}

int peer_reach(struct lane *lane, uint64_t id, const uint8_t *address, struct peer **reached)
{
	struct hash_node *known = hash_find(&lane->peers, id, NULL);

	if (known) {
		*reached = owner_of(known, struct peer, node);
		return 0;
	}

	struct peer *peer = calloc(1, sizeof(*peer));
	int error = peer ? open_route(&peer->control[0], lane, 0, false, address) : -ENOMEM;

	if (error) {
		free(peer);
		return error;
	}
	snprintf(peer->name, sizeof(peer->name), "a peer that has not answered yet");
	hash_insert(&lane->peers, &peer->node, id);
	*reached = peer;
	return 0;
}

void peer_name(struct peer *peer, const struct wire_greeting *greeting)
{
	snprintf(peer->name, sizeof(peer->name), "%.*s (process %u)", (int)sizeof(greeting->host),
		 greeting->host, greeting->process);
}

int peer_meet(struct lane *lane, struct peer *peer, const struct wire_greeting *greeting)
{
	unsigned int rails = greeting->header.count;
	unsigned int paths = MAX(rails, (unsigned int)lane->port_count);

	if (peer->paths)
		return peer->rails == rails ? 0 : -EPROTO;
	for (unsigned int path = 0; path < paths; path++) {
		const uint8_t *control =
			&greeting->addresses[path % rails * 2 * greeting->address_size];
		int error = path ? open_route(&peer->control[path], lane, path, false, control) : 0;

		if (!error)
			error = open_route(&peer->data[path], lane, path, true,
					   control + greeting->address_size);
		if (error)
			return error;
		peer->data[path].remote_rail = (uint8_t)(path % rails);
		peer->data[path].next = &peer->data[(path + 1) % paths];
	}
	peer->next_data = peer->data;
	peer->rails = rails;
	peer->paths = paths;
	return 0;
}

static void free_peer(struct hash_node *node, void *unused)
{
	free(owner_of(node, struct peer, node));
}

void peers_destroy(struct lane *lane)
{
	hash_visit(&lane->peers, free_peer, NULL);
	hash_destroy(&lane->peers);
}
