/* The Simple protocol: plain bytes, trusted only after the proxy has seen the receive complete. */
#include "kernel.h"

static bool wait_for_data(const struct link *link, const struct port *port)
{
	const uint64_t *produced = gpu_view(port->connection->produced);
	unsigned spins = 0;

	while (__atomic_load_n(produced, __ATOMIC_ACQUIRE) < port->step + link->steps_per_slice)
		if (!keep_waiting(link->block, &spins))
			return false;
	return true;
}

static void advance(const struct link *link, struct port *port, uint64_t *counter)
{
	port->step += link->steps_per_slice;
	__atomic_store_n((uint64_t *)gpu_view(counter), port->step, __ATOMIC_RELEASE);
}

static bool move_slice(struct link *link, unsigned route, const char *input, char *output,
		       size_t bytes)
{
	struct places sources = { 0 }, targets = { 0 };

	if (route & FROM_INPUT)
		add_place(&sources, input);
	if (route & TO_OUTPUT)
		add_place(&targets, output);
	FOR_EACH_PORT(port, link, RECEIVE, route & FROM_PEERS)
	{
		if (!wait_for_data(link, port))
			return false;
		add_place(&sources, port->zero_copy ? output : simple_slot(link, port));
	}
	FOR_EACH_PORT(port, link, SEND, route & TO_PEERS)
	{
		if (!wait_for_room(link, port, link->steps_per_slice))
			return false;
		/* Without a copy, the proxy sends first from the input and later from the output.
		 */
		if (!port->zero_copy)
			add_place(&targets, simple_slot(link, port));
		else if ((route & FROM_PEERS) && !(route & TO_OUTPUT))
			add_place(&targets, output);
	}

	combine(link->element, &sources, &targets, bytes);

	FOR_EACH_PORT(port, link, SEND, route & TO_PEERS)
	{
		announce_size(link, port, bytes);
		advance(link, port, port->connection->produced);
	}
	FOR_EACH_PORT(port, link, RECEIVE, route & FROM_PEERS)
	advance(link, port, port->connection->consumed);
	return true;
}

/* A chunk always takes the same number of messages, so small chunks end in empty ones. */
void move_simple(struct link *link, unsigned route, const char *input, char *output, size_t bytes)
{
	size_t unit = link->element->bytes;
	size_t even_share = round_up(div_up(bytes, link->slices_per_chunk), 16 * unit);
	size_t smallest = link->step_bytes / unit * link->steps_per_slice / 32 * unit;
	size_t slice_bytes = even_share > smallest ? even_share : smallest;
	size_t done = 0;

	for (int slice = 0; slice < link->slices_per_chunk; slice++) {
		size_t now = min_size(slice_bytes, bytes - done);

		if (!move_slice(link, route, input + done, output + done, now))
			return;
		done += now;
	}
}
