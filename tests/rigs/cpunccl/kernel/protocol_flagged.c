/*
 * The LL and LL128 protocols. Flags travel among the data and the receiver polls them in the buffer
 * itself, without waiting for the network's completion. LL follows every 4 bytes with a 4-byte
 * flag; LL128 follows every 120 bytes with an 8-byte flag and sends whole tiles.
 */
#include "kernel.h"

#include <string.h>

enum { TILE_BYTES = 1920, LL128_LINE_WORDS = 16, LL128_LINE_BYTES = 120 };

/* The number of 64-bit words that carry a payload. */
static size_t wire_words(enum protocol protocol, size_t bytes)
{
	if (protocol == LL)
		return round_up(bytes, 8) / 4;
	return round_up(bytes, TILE_BYTES) / LL128_LINE_BYTES * LL128_LINE_WORDS;
}

static uint64_t *tile_address(const struct link *link, const struct port *port, size_t offset)
{
	size_t step_words = link->block->communicator->buffer_bytes[link->protocol] / SLOTS / 8;
	uint64_t *buffer = gpu_view(port->connection->buffers[link->protocol]);

	return buffer + port->step % SLOTS * step_words + wire_words(link->protocol, offset);
}

static void write_tile(const struct link *link, const struct port *port, size_t offset,
		       const char *tile, size_t bytes)
{
	uint64_t *wire = tile_address(link, port, offset), flag = port->step + 1;
	uint64_t *end = wire + wire_words(link->protocol, bytes);

	if (link->protocol == LL) {
		for (uint32_t data; wire < end; wire++, tile += 4) {
			memcpy(&data, tile, 4);
			__atomic_store_n(wire, flag << 32 | data, __ATOMIC_RELAXED);
		}
		return;
	}
	for (; wire < end; wire += LL128_LINE_WORDS, tile += LL128_LINE_BYTES) {
		memcpy(wire, tile, LL128_LINE_BYTES);
		__atomic_store_n(&wire[LL128_LINE_WORDS - 1], flag, __ATOMIC_RELEASE);
	}
}

static bool read_tile(const struct link *link, const struct port *port, size_t offset, char *tile,
		      size_t bytes)
{
	const uint64_t *wire = tile_address(link, port, offset);
	const uint64_t *end = wire + wire_words(link->protocol, bytes);
	uint64_t flag = port->step + 1, word;
	unsigned spins = 0;

	if (link->protocol == LL) {
		for (; wire < end; wire++, tile += 4) {
			while ((word = __atomic_load_n(wire, __ATOMIC_ACQUIRE)) >> 32 !=
			       (uint32_t)flag)
				if (!keep_waiting(link->block, &spins))
					return false;
			memcpy(tile, &word, 4);
		}
		return true;
	}
	for (; wire < end; wire += LL128_LINE_WORDS, tile += LL128_LINE_BYTES) {
		while (__atomic_load_n(&wire[LL128_LINE_WORDS - 1], __ATOMIC_ACQUIRE) != flag)
			if (!keep_waiting(link->block, &spins))
				return false;
		memcpy(tile, wire, LL128_LINE_BYTES);
	}
	return true;
}

static bool move_tile(struct link *link, unsigned route, const char *input, char *output,
		      size_t offset, size_t bytes)
{
	_Alignas(16) char received[MAX_CHILDREN][TILE_BYTES], result[TILE_BYTES] = { 0 };
	struct places sources = { 0 }, targets = { 1, { result } };

	FOR_EACH_PORT(port, link, RECEIVE, route & FROM_PEERS)
	{
		char *tile = received[sources.count];

		if (!read_tile(link, port, offset, tile, bytes))
			return false;
		add_place(&sources, tile);
	}
	if (route & FROM_INPUT)
		add_place(&sources, input + offset);
	if (route & TO_OUTPUT)
		add_place(&targets, output + offset);
	combine(link->element, &sources, &targets, bytes);
	FOR_EACH_PORT(port, link, SEND, route & TO_PEERS)
	write_tile(link, port, offset, result, bytes);
	return true;
}

void move_flagged(struct link *link, unsigned route, const char *input, char *output, size_t bytes)
{
	FOR_EACH_PORT(port, link, SEND, route & TO_PEERS)
	if (!wait_for_room(link, port, 1))
		return;
	for (size_t done = 0; done < bytes; done += TILE_BYTES)
		if (!move_tile(link, route, input, output, done,
			       min_size(TILE_BYTES, bytes - done)))
			return;
	FOR_EACH_PORT(port, link, SEND, route & TO_PEERS)
	{
		announce_size(link, port, wire_words(link->protocol, bytes) * 8);
		port->step++;
		if (link->protocol == LL128)
			__atomic_store_n((uint64_t *)gpu_view(port->connection->produced),
					 port->step, __ATOMIC_RELEASE);
	}
	FOR_EACH_PORT(port, link, RECEIVE, route & FROM_PEERS)
	__atomic_store_n((uint64_t *)gpu_view(port->connection->consumed), ++port->step,
			 __ATOMIC_RELEASE);
}
