#include "transport/lane/peer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TX_BUFFERS_PER_PEER = 64 };

static void init_route(struct route *route, struct lane *lane, struct peer *peer, unsigned int path,
		       bool for_data)
{
	unsigned int rail = path % (unsigned int)lane->iface_count;
	struct iface *iface = &lane->ifaces[rail];
	uint32_t half = DIV_ROUND_UP(for_data ? iface->data_depth : iface->control_depth, 2);

	*route = (struct route){
		.iface = iface,
		.endpoint = for_data ? iface->data : &iface->control,
		.address = FI_ADDR_NOTAVAIL,
		.max_operations = for_data ? half : MIN(half, TX_BUFFERS_PER_PEER),
		.rail = (uint8_t)rail,
		.path = (uint8_t)path,
		.peer = peer,
	};
}

/* An address of zeros stands for a NIC that its owner could not open. */
static int add_address(const struct lane *lane, struct route *route, const uint8_t *address)
{
	static const uint8_t none[MAX_ADDRESS];
	fi_addr_t number;

	if (route->iface->failure.cause || !memcmp(address, none, lane->address_size))
		return -FI_EHOSTDOWN;

	int error = endpoint_add_address(route->endpoint, address, &number);

	if (!error)
		route->address = number;
	return error;
}

static int write_off(const struct lane *lane, struct route *route, int error)
{
	return error ? lane->policy->route_unusable(route, error) : 0;
}

static int check_any_path(const struct peer *peer, unsigned int paths)
{
	for (unsigned int i = 0; i < paths; i++)
		if (!peer->path[i].is_unusable)
			return 0;
	return peer->path[0].failure.error.code;
}

/* Opens the control routes that it lacks, up to that many. */
static int open_control(struct lane *lane, struct peer *peer, const struct addresses *addresses,
			unsigned int paths)
{
	for (; peer->known_paths < paths; peer->known_paths++) {
		struct route *route = &peer->control[peer->known_paths];
		unsigned int remote_rail = peer->known_paths % addresses->rails;

		init_route(route, lane, peer, peer->known_paths, false);
		route->remote_rail = (uint8_t)remote_rail;

		int error = write_off(lane, route,
				      add_address(lane, route, addresses->of_rail[remote_rail]));

		if (error)
			return error;
	}
	return check_any_path(peer, paths);
}

/* How many paths the handshake may use, given the addresses that are known so far. */
static unsigned int count_first_paths(const struct lane *lane, const struct addresses *addresses)
{
	unsigned int reachable = addresses->count < addresses->rails
					 ? addresses->count
					 : MAX(addresses->rails, (unsigned int)lane->iface_count);

	return MIN(reachable, lane->policy->handshake_paths);
}

int peer_find_or_add(struct lane *lane, uint64_t id, const struct addresses *addresses,
		     struct peer **reached)
{
	struct hash_node *known = hash_find(&lane->peers, id, NULL);

	if (known) {
		*reached = owner_of(known, struct peer, node);
		return 0;
	}

	struct peer *peer = calloc(1, sizeof(*peer));
	int error = peer ? open_control(lane, peer, addresses, count_first_paths(lane, addresses))
			 : -ENOMEM;

	if (error) {
		free(peer);
		return error;
	}
	list_init(&peer->connections);
	list_init(&peer->in_review);
	memcpy(peer->address, addresses->of_rail[0], lane->address_size);
	snprintf(peer->name, sizeof(peer->name), "a peer that has not answered yet");
	peer->identity.rank = -1;
	hash_insert(&lane->peers, &peer->node, id);
	*reached = peer;
	return 0;
}

int peer_of_greeting(struct lane *lane, const struct wire_greeting *greeting, struct peer **peer)
{
	struct addresses addresses;

	addresses_of_greeting(greeting, &addresses);
	return peer_find_or_add(lane, greeting->lane, &addresses, peer);
}

void peer_set_name(struct peer *peer, const struct wire_greeting *greeting)
{
	peer->identity = (struct weft_stats_identity){ .id = greeting->process_id,
						       .pid = greeting->process,
						       .rank = greeting->rank };
	memcpy(peer->identity.host, greeting->host, sizeof(greeting->host));
	memcpy(peer->name, identity_describe(&peer->identity).text, sizeof(peer->name));
	for (int rail = 0; rail < MAX_RAILS; rail++)
		memcpy(peer->nics[rail], greeting->nics[rail], WIRE_NIC_NAME);
}

int peer_set_data_address(struct lane *lane, struct route *data, const uint8_t *address)
{
	struct path *path = path_of(data);
	uint32_t name = write_endpoint_name(address, lane->address_size);

	if (data->address != FI_ADDR_NOTAVAIL && path->endpoint_name == name)
		return 0;

	int error = add_address(lane, data, address);

	if (!error)
		path->endpoint_name = name;
	return error;
}

int peer_add_paths(struct lane *lane, struct peer *peer, const struct wire_greeting *greeting)
{
	struct addresses addresses;
	unsigned int rails = greeting->header.count;
	unsigned int paths = MAX(rails, (unsigned int)lane->iface_count);

	if (peer->paths)
		return peer->rails == rails ? 0 : -EPROTO;
	addresses_of_greeting(greeting, &addresses);

	int error = open_control(lane, peer, &addresses, paths);

	for (unsigned int path = 0; path < paths && !error; path++) {
		struct route *route = &peer->data[path];

		init_route(route, lane, peer, path, true);
		route->remote_rail = (uint8_t)(path % rails);
		route->next = &peer->data[(path + 1) % paths];
		error = write_off(
			lane, route,
			peer_set_data_address(
				lane, route,
				&greeting->addresses[(2 * (size_t)route->remote_rail + 1) *
						     lane->address_size]));
	}
	if (error || (error = check_any_path(peer, paths)))
		return error;
	peer->keepalive_address = greeting->keepalive_address;
	peer->keepalive_key = greeting->keepalive_key;
	peer->next_data = peer->data;
	peer->rails = rails;
	peer->all_paths = (uint8_t)((1u << paths) - 1);
	peer->paths = peer->known_paths = paths;
	return 0;
}

static void free_peer(struct hash_node *node, void *unused)
{
	struct peer *peer = owner_of(node, struct peer, node);

	free(peer->difference);
	free(peer);
}

void peers_destroy(struct lane *lane)
{
	hash_visit(&lane->peers, free_peer, NULL);
	hash_destroy(&lane->peers);
}
