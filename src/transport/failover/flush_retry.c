#include "transport/failover/flush_retry.h"

#include "transport/conn/transfer.h"
#include "transport/lane/silence.h"
#include "transport/p2p/flush.h"

#define SETTLING (25 * MILLISECOND)
#define READ_STALL SECOND

static bool can_read(const struct request *request, const struct iface *iface)
{
	return region_is_on_rail(request->mr->region, iface->self.rail) && !iface->failure.cause;
}

static int post_read_on(struct request *flush, struct iface *iface)
{
	struct operation *read = transfer_take(flush, &iface->self, OPERATION_TRANSFER);

	if (!read)
		return POST_REFUSED;

	int error = flush_post_read(read);

	if (!error || error == POST_REFUSED)
		return transfer_posted(read, error);
	transfer_return(flush->connection->lane, read);
	iface->counts.errors++;
	flush->avoided_rails |= iface->rail_bit;
	return POST_REFUSED;
}

/* A rail that is avoided stalls the flush, until the timer puts another in its place. */
int flush_retry_post(struct request *request)
{
	for (; request->rails; request->rails &= request->rails - 1) {
		struct iface *iface =
			&request->connection->lane->ifaces[__builtin_ctz(request->rails)];

		if (unlikely(!can_read(request, iface)))
			request->avoided_rails |= iface->rail_bit;

		int error = request->avoided_rails & iface->rail_bit ? POST_REFUSED
								     : post_read_on(request, iface);

		if (error)
			return error;
	}
	return 0;
}

static void avoid_rail(struct request *flush, const struct iface *iface)
{
	flush->avoided_rails |= iface->rail_bit;
	flush->rails |= iface->rail_bit;
	if (!flush->post)
		request_stall(flush, flush_retry_post);
}

void flush_take_error(struct lane *lane, struct operation *read)
{
	struct request *flush = read->request;
	const struct iface *iface = read->route->iface;

	transfer_return(lane, read);
	avoid_rail(flush, iface);
}

/* A hung NIC may never end the reads. They land in scratch memory, so a late one does no harm. */
static void abandon_reads(struct lane *lane, struct request *flush)
{
	if (flush->rails) /* The next read has found no room, so its rail is stuck too. */
		flush->avoided_rails |= flush->rails & -flush->rails;
	for (uint32_t i = 0; flush->operations && i < lane->operations.touched; i++) {
		struct operation *read = pool_entry(&lane->operations, i);

		if (read->kind != OPERATION_TRANSFER || read->request != flush)
			continue;
		transfer_abandon(read);
		avoid_rail(flush, read->route->iface);
	}
}

/*
 * Another rail to read through, if possible one whose path to the peer is up. Returns its bit, or
 * 0.
 */
static uint8_t find_substitute(const struct request *flush)
{
	const struct peer *peer = flush->connection->peer;
	uint8_t found = 0;

	for (unsigned int i = 0; i < peer->paths; i++) {
		const struct iface *iface = peer->control[i].iface;

		if (!can_read(flush, iface) || flush->avoided_rails & iface->rail_bit)
			continue;
		found = iface->rail_bit;
		if (!peer->path[i].is_down)
			break;
	}
	return found;
}

/* Overlapping flushes would otherwise hand the failed rail on to each other for ever. */
static void recount_flushing_rails(struct connection *connection)
{
	struct request_cursor cursor = requests_first(connection);
	uint8_t rails = 0;

	for (const struct request *request; (request = requests_next(&cursor));)
		if (request->kind == REQUEST_FLUSH && request->state == REQUEST_MOVING)
			rails |= request->own_rails;
	receiver_of(connection)->flushing_rails = rails;
}

void flush_review(struct lane *lane, struct request *flush)
{
	if (silence_is_too_long(lane, request_count_tick(lane, flush))) {
		request_fail(flush, (struct failure){ .cause = CAUSE_FLUSH_STALLED });
		return;
	}
	if (!flush->timer_seen)
		flush->timer_seen = lane->now;
	if (lane->now - flush->timer_seen >= READ_STALL)
		abandon_reads(lane, flush);
	if (!(flush->rails & flush->avoided_rails) || lane->now - flush->timer_seen < SETTLING)
		return;

	uint8_t substitute = find_substitute(flush);

	flush->timer_seen = lane->now;
	if (!substitute) {
		flush->avoided_rails = 0; /* Every NIC has failed it, so each gets another try. */
		return;
	}
	flush->rails = (flush->rails & ~flush->avoided_rails) | substitute;
	flush->own_rails = (flush->own_rails & ~flush->avoided_rails) | substitute;
	recount_flushing_rails(flush->connection);
}
