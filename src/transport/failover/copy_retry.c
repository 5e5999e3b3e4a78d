#include "transport/failover/copy_retry.h"

#include <string.h>

#include "transport/conn/errors.h"
#include "transport/conn/transfer.h"
#include "transport/failover/fence.h"
#include "transport/lane/silence.h"
#include "transport/p2p/eager_rx.h"

#define COPY_STALL (500 * MILLISECOND)

/*
 * In the request, `own_rails` is the rail of the write that may yet land, or 0, and `endpoint_name`
 * is the write endpoint that it went to.
 */

static bool can_copy(const struct request *part, const struct iface *iface)
{
	return !(part->avoided_rails & iface->rail_bit) && !iface->failure.cause &&
	       iface->write_endpoint.state == WRITE_ENDPOINT_OPEN &&
	       iface->loopback.address != FI_ADDR_NOTAVAIL &&
	       region_is_on_rail(part->mr->region, iface->loopback.rail);
}

/*
 * Returns POST_REFUSED if there is no room, and otherwise 0, even if the NIC has failed the post.
 */
static int post_on(struct request *part, struct iface *iface, void *payload)
{
	struct operation *write = transfer_take(part, &iface->loopback, OPERATION_TRANSFER);
	int error = write ? eager_rx_post_write(write, payload) : POST_REFUSED;

	if (!error) {
		part->own_rails = iface->rail_bit;
		part->endpoint_name = iface->write_endpoint.name;
		part->timer_seen = 0;
		return 0;
	}
	if (write)
		transfer_return(part->connection->lane, write);
	if (error == POST_REFUSED)
		return error;
	iface->counts.errors++;
	part->avoided_rails |= iface->rail_bit;
	return 0;
}

int copy_retry_post(struct request *part)
{
	struct iface *iface = part->rx->route->iface;

	return can_copy(part, iface) ? post_on(part, iface, eager_rx_payload(part->rx).iov_base)
				     : 0;
}

void copy_take_error(struct lane *lane, struct operation *write)
{
	write->request->avoided_rails |= write->route->iface->rail_bit;
	transfer_return(lane, write);
}

/* A hung NIC may never end it. */
static void abandon_write(struct lane *lane, struct request *part)
{
	for (uint32_t i = 0; part->operations && i < lane->operations.touched; i++) {
		struct operation *write = pool_entry(&lane->operations, i);

		if (write->kind == OPERATION_TRANSFER && write->request == part)
			transfer_abandon(write);
	}
}

/* Returns true once the write is sure to be lost. It may instead finish or fail the receive. */
static bool give_up_write(struct lane *lane, struct request *part)
{
	struct connection *connection = part->connection;
	uint64_t last = receiver_of(connection)->posted - 1;
	const struct wire_stripe stripe = {
		.number = last - (last - part->place) % WIRE_RING,
		.endpoint_name = part->endpoint_name,
		.index = COPY_IMMEDIATE,
		.rail = (uint8_t)__builtin_ctz(part->own_rails),
	};
	enum reply fate = fence_find_fate(connection, &stripe);

	if (fate == REPLY_NONE || !part->rx || connection->has_failed)
		return false;
	abandon_write(lane, part);
	if (fate == REPLY_ARRIVED) {
		eager_rx_note_copy(part, COPY_COMPLETION);
		return false;
	}
	lane->ifaces[stripe.rail].counts.replays++;
	part->avoided_rails |= part->own_rails;
	part->own_rails = part->seen_stripes = 0;
	return true;
}

/* The spare buffer is busy for as long as a write from it may land. */
static bool spare_is_free(const struct iface *iface)
{
	const struct request *holder = iface->spare_holder;

	return !holder || !holder->rx || holder->own_rails != iface->rail_bit;
}

static void post_elsewhere(struct lane *lane, struct request *part)
{
	bool has_usable_rail = false;

	for (struct iface *iface = lane->ifaces; iface != lane->ifaces_end && !part->own_rails;
	     iface++) {
		if (!can_copy(part, iface))
			continue;
		has_usable_rail = true;
		if (!spare_is_free(iface))
			continue;
		iface->spare_holder = part;
		memcpy(iface->spare, eager_rx_payload(part->rx).iov_base, part->moved);
		post_on(part, iface, iface->spare);
	}
	if (!has_usable_rail)
		part->avoided_rails = 0; /* Every NIC has failed it, so each gets another try. */
}

void copy_review(struct lane *lane, struct request *part)
{
	if (silence_is_too_long(lane, request_count_tick(lane, part))) {
		request_fail(part, (struct failure){ .cause = CAUSE_COPY_STALLED });
		return;
	}
	if (!part->timer_seen)
		part->timer_seen = lane->now;

	bool is_overdue = lane->now - part->timer_seen >= COPY_STALL;

	if (part->post) {
		/* It finds no room on its own rail. Its next try then gives up at once. */
		part->avoided_rails |= is_overdue ? part->rx->route->iface->rail_bit : 0;
		return;
	}
	if (part->own_rails && !is_overdue && !(part->own_rails & part->avoided_rails))
		return;
	if (!part->own_rails || give_up_write(lane, part))
		post_elsewhere(lane, part);
}
