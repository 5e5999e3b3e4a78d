/*
 * Connections as the GPU sees them. The producer fills a slot of the buffer, writes its size into
 * the slot's record and raises `produced`; the consumer raises `consumed` to hand the slot back.
 * On a network connection the other party is NCCL's proxy thread, which calls the plugin.
 */
#include "kernel.h"

static char *slot_record(const struct link *link, const struct port *port, uint64_t step)
{
	size_t record_bytes = link->block->layout->wide_slots ? 32 : 24;

	return (char *)gpu_view(port->connection->slot_records) + step % SLOTS * record_bytes;
}

static int64_t *slot_size(const struct link *link, const struct port *port, uint64_t step)
{
	return &FIELD(int64_t, slot_record(link, port, step),
		      link->block->layout->wide_slots ? 16 : 8);
}

void announce_size(const struct link *link, const struct port *port, size_t bytes)
{
	if (port->connection->slot_records)
		__atomic_store_n(slot_size(link, port, port->step), bytes, __ATOMIC_RELEASE);
}

/* Sends and receives share one pool of buffers, and the proxy says which to use for each step. */
char *simple_slot(const struct link *link, const struct port *port)
{
	const struct connection *connection = port->connection;
	char *buffer = gpu_view(connection->buffers[SIMPLE]);
	const char *record = connection->slot_records ? slot_record(link, port, port->step) : NULL;

	if (!record || FIELD(int, record, 0) != SLOT_AT_GIVEN_OFFSET)
		return buffer + port->step % SLOTS * connection->step_bytes;
	return buffer + (link->block->layout->wide_slots ? FIELD(int64_t, record, 8)
							 : FIELD(int, record, 4));
}

bool wait_for_room(const struct link *link, const struct port *port, int steps)
{
	const uint64_t *consumed = gpu_view(port->connection->consumed);
	unsigned spins = 0;

	while (__atomic_load_n(consumed, __ATOMIC_ACQUIRE) + SLOTS < port->step + steps)
		if (!keep_waiting(link->block, &spins))
			return false;
	return true;
}

/* Simple starts on a chunk boundary, so a receiver hands back the slots it skips. */
static void start_simple(const struct link *link, struct port *port, enum direction direction)
{
	port->step = round_up(port->step, link->slices_per_chunk * link->steps_per_slice);
	port->zero_copy = link->registered && (port->connection->flags & CONNECTION_GPUDIRECT);
	if (direction == SEND)
		return;
	__atomic_store_n((uint64_t *)gpu_view(port->connection->consumed), port->step,
			 __ATOMIC_RELEASE);
	if (port->zero_copy)
		announce_size(link, port,
			      0); /* tells the proxy that it may use the user's buffer */
}

void link_connect(struct link *link, enum direction direction, const int *peers, int count)
{
	struct peer **table = gpu_view(link->block->channel->peers);

	for (int i = 0; i < count && peers[i] >= 0; i++) {
		struct peer *peer = gpu_view(table[peers[i]]);
		struct port *port = &link->ports[direction][link->port_count[direction]++];

		port->connection = &(direction == SEND ? peer->send : peer->receive)[link->lane];
		port->step = port->connection->step;
		if (link->protocol == SIMPLE)
			start_simple(link, port, direction);
	}
}

void link_move(struct link *link, unsigned route, const char *input, char *output, size_t bytes)
{
	if (aborted(link->block))
		return;
	if (link->protocol == SIMPLE)
		move_simple(link, route, input, output, bytes);
	else
		move_flagged(link, route, input, output, bytes);
}

/* A buffer sent without a copy must stay untouched until the proxy resets its last slot. */
static void wait_until_sent(const struct link *link, const struct port *port)
{
	const int64_t *size = slot_size(link, port, port->step - link->steps_per_slice);
	unsigned spins = 0;

	while (__atomic_load_n(size, __ATOMIC_ACQUIRE) != -1 && keep_waiting(link->block, &spins))
		;
}

void link_close(struct link *link)
{
	FOR_EACH_PORT(port, link, RECEIVE, true)
	port->connection->step = port->step;
	FOR_EACH_PORT(port, link, SEND, true)
	{
		port->connection->step = port->step;
		if (port->zero_copy)
			wait_until_sent(link, port);
	}
}
