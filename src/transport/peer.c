#include "transport/peer.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "transport/connection.h"

enum { PACKETS_PER_PEER = 64 };

static void init_route(struct route *route, struct lane *lane, struct peer *peer, unsigned int path,
		       bool for_data)
{
	unsigned int rail = path % (unsigned int)lane->port_count;
	struct port *port = &lane->ports[rail];
	uint32_t half = DIV_ROUND_UP(for_data ? port->data_depth : port->control_depth, 2);

	*route = (struct route){
		.port = port,
		.endpoint = for_data ? port->data : &port->control,
		.address = FI_ADDR_NOTAVAIL,
		.max_operations = for_data ? half : MIN(half, PACKETS_PER_PEER),
		.rail = (uint8_t)rail,
		.path = (uint8_t)path,
		.peer = peer,
	};
}

/* With failover, an address of zeros stands for a NIC that its owner could not open. */
static int add_address(const struct lane *lane, struct route *route, const uint8_t *address)
{
	static const uint8_t none[MAX_ADDRESS];
	fi_addr_t number;

	if (lane->fails_over &&
	    (route->port->failure.cause || !memcmp(address, none, lane->address_size)))
		return -FI_EHOSTDOWN;

	int error = endpoint_add_address(route->endpoint, address, &number);

	if (!error)
		route->address = number;
	return error;
}

/* With failover, a path that cannot be opened costs only itself. Returns any error that is left. */
static int write_off(const struct lane *lane, struct route *route, int error)
{
	struct path *path = path_of(route);

	if (!error || !lane->fails_over || error == -ENOMEM)
		return error;
	path->is_down = path->is_unusable = true;
	path->failure = failure_of_fabric("adding its address", route->port->rail,
					  (struct fabric_error){ .code = error });
	return 0;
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

/* Those that the handshake may take. */
static unsigned int count_first_paths(const struct lane *lane, const struct addresses *addresses)
{
	if (!lane->fails_over)
		return 1;
	return addresses->count < addresses->rails
		       ? addresses->count
		       : MAX(addresses->rails, (unsigned int)lane->port_count);
}

int peer_reach(struct lane *lane, uint64_t id, const struct addresses *addresses,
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
	list_init(&peer->in_watch);
	memcpy(peer->address, addresses->of_rail[0], lane->address_size);
	snprintf(peer->name, sizeof(peer->name), "a peer that has not answered yet");
	hash_insert(&lane->peers, &peer->node, id);
	*reached = peer;
	return 0;
}

int peer_reach_author(struct lane *lane, const struct wire_greeting *greeting, struct peer **peer)
{
	struct addresses addresses;

	addresses_of_greeting(greeting, &addresses);
	return peer_reach(lane, greeting->lane, &addresses, peer);
}

void peer_name(struct peer *peer, const struct wire_greeting *greeting)
{
	snprintf(peer->name, sizeof(peer->name), "%.*s (process %u)", (int)sizeof(greeting->host),
		 greeting->host, greeting->process);
	for (int rail = 0; rail < MAX_RAILS; rail++)
		memcpy(peer->nics[rail], greeting->nics[rail], WIRE_NIC_NAME);
}

int peer_aim(struct lane *lane, struct route *data, const uint8_t *address)
{
	struct path *path = path_of(data);
	uint32_t name = target_name(address, lane->address_size);

	if (data->address != FI_ADDR_NOTAVAIL && path->target == name)
		return 0;

	int error = add_address(lane, data, address);

	if (!error)
		path->target = name;
	return error;
}

int peer_meet(struct lane *lane, struct peer *peer, const struct wire_greeting *greeting)
{
	struct addresses addresses;
	unsigned int rails = greeting->header.count;
	unsigned int paths = MAX(rails, (unsigned int)lane->port_count);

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
			peer_aim(lane, route,
				 &greeting->addresses[(2 * (size_t)route->remote_rail + 1) *
						      lane->address_size]));
	}
	if (error || (error = check_any_path(peer, paths)))
		return error;
	peer->probe_address = greeting->probe_address;
	peer->probe_key = greeting->probe_key;
	peer->next_data = peer->data;
	peer->rails = rails;
	peer->paths = peer->known_paths = paths;
	return 0;
}

void peer_lose(struct peer *peer, struct failure failure)
{
	list_for_each(node, &peer->connections) {
		struct connection *connection = owner_of(node, struct connection, in_peer);

		/* What its CLOSE promised a receiver is in the queues by now, or will never be. */
		if (!connection->is_sender && connection->peer_next_number)
			connection->peer_next_number = WIRE_FIRST_NUMBER;
		if (!connection->peer_has_departed || !connection->is_sender)
			connection_note_departure(connection, failure);
	}
}

bool peer_has_live_connections(const struct peer *peer)
{
	list_for_each(node, &peer->connections)
		if (!owner_of(node, struct connection, in_peer)->is_troubled)
			return true;
	return false;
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
