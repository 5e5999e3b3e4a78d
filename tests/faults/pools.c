#include "faults/pools.h"

#include "transport/conn/connection.h"

#undef LENGTH /* The harness has its own. */
#include "support/check.h"
#include "support/wait.h"

enum { SETTLE_LIMIT_MS = 20000 };

static void check_free_list(const struct pool *pool)
{
	uint32_t length = 0;

	for (void *entry = pool->free; entry && length <= pool->touched; entry = *(void **)entry)
		length++;
	CHECK_INT(length + pool->used, ==, pool->touched);
}

/* All counts of what is on its way out, added up. */
static uint64_t count_posts(const struct connection *connection, unsigned int open_receives)
{
	struct lane *lane = connection->lane;
	const struct peer *peer = connection->peer;
	uint64_t posts = 0;

	lane_lock(lane);
	check_free_list(&lane->conn.requests);
	check_free_list(&lane->operations);
	posts += lane->operations.used - MIN(lane->operations.used, open_receives);
	for (int i = 0; i < lane->iface_count; i++) {
		const struct iface *iface = &lane->ifaces[i];

		check_free_list(&iface->tx_buffers);
		posts += (uint64_t)iface->tx_buffers.used + iface->control.sends +
			 iface->bulk.sends + iface->self.operations + iface->loopback.operations +
			 iface->queued_bytes;
	}
	for (unsigned int path = 0; path < peer->paths; path++)
		posts += (uint64_t)peer->control[path].operations + peer->data[path].operations;
	lane_unlock(lane);
	return posts;
}

/* The progress thread does the polling. */
void pools_check_posts(const void *comm, unsigned int open_receives)
{
	for (struct period limit = period_of(SETTLE_LIMIT_MS); count_posts(comm, open_receives);)
		if (!period_lasts(limit))
			FAIL("the lane has not got all its operations back");
}

void pools_check_full(const void *comm)
{
	struct lane *lane = ((const struct connection *)comm)->lane;

	pools_check_posts(comm, 0);
	lane_lock(lane);
	CHECK_INT(lane->conn.requests.used, ==, 0);
	CHECK_INT(lane->credit, ==, lane->max_credit);
	lane_unlock(lane);
}
