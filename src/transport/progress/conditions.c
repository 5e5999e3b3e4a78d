#include "transport/progress/conditions.h"

#include <string.h>

#include "host/stats_file.h"
#include "transport/conn/listener.h"
#include "transport/lane/silence.h"

#define SAMPLE_PERIOD (200 * MILLISECOND) /* a little less than the longest tick */
#define LONGEST_SAMPLE SECOND

static bool tells_more(const struct condition *one, const struct condition *other)
{
	bool are_waits = one->state >= WEFT_STATS_RECEIVING;

	if (!other->route)
		return true;
	return are_waits || one->state == other->state ? one->since < other->since
						       : one->state < other->state;
}

/* Keeps the list in order, and drops what falls off its end. */
static void offer(struct condition *list, size_t length, struct condition condition)
{
	for (size_t i = 0; i < length && condition.route; i++) {
		if (!tells_more(&condition, &list[i]))
			continue;

		struct condition displaced = list[i];

		list[i] = condition;
		condition = displaced;
	}
}

static void offer_trouble(struct lane *lane, struct condition condition)
{
	offer(lane->progress.conditions.of_paths, MAX_PATH_CONDITIONS, condition);
}

static enum weft_stats_state state_after(const struct connection *connection)
{
	const struct failure *failure = &connection->errors.failure;

	if (failure_is_of_own_nic(failure) || failure->cause == CAUSE_FENCE_FAILED)
		return WEFT_STATS_OWN_NIC_FAILED;
	if (failure_is_loss_of_peer(failure))
		return fabric_error_proves_departure(connection->lane->provider, failure->error)
			       ? WEFT_STATS_PEER_GONE
			       : WEFT_STATS_PATH_FAILED;
	if (failure->cause == CAUSE_FABRIC && failure_status(failure) == STATUS_SYSTEM)
		return WEFT_STATS_OWN_NIC_FAILED;
	return connection->peer_has_departed ? WEFT_STATS_PEER_LEFT : WEFT_STATS_STATES;
}

static const struct route *route_that_failed(const struct connection *connection)
{
	const struct peer *peer = connection->peer;

	for (unsigned int i = 0; i < peer->known_paths; i++)
		if (peer->control[i].iface->rail == connection->errors.failure.rail)
			return &peer->control[i];
	return connection->control;
}

/* One failure stands for all of the peer's connections. */
static bool note_failure(struct lane *lane, struct peer *peer)
{
	struct condition best = { .since = peer->failed_at, .state = WEFT_STATS_STATES };

	list_for_each(node, &peer->connections) {
		const struct connection *connection = owner_of(node, struct connection, in_peer);

		if (connection->has_failed && !connection->is_closed &&
		    state_after(connection) < best.state) {
			best.state = state_after(connection);
			best.route = route_that_failed(connection);
		}
	}
	offer_trouble(lane, best);
	if (!best.route)
		peer->failed_at = 0;
	return best.route;
}

static struct condition condition_of_path(const struct lane *lane, const struct route *route)
{
	const struct peer *peer = route->peer;
	const struct path *path = path_of(route);
	const struct path_rate *rate = &peer->rates.of_path[route->path];

	if (peer->silence.duration && path_is_silent(lane, path))
		return (struct condition){ route, lane->now - peer->silence.duration,
					   WEFT_STATS_PATH_SILENT };
	if (path->is_down && path->is_announced)
		return (struct condition){ route, path->changed ?: lane->now,
					   WEFT_STATS_PATH_DOWN };
	if (rate->is_announced)
		return (struct condition){ route, rate->slow_since, WEFT_STATS_PATH_SLOW };
	return (struct condition){ 0 };
}

static bool note_paths(struct lane *lane, const struct peer *peer)
{
	bool has_trouble = false;

	for (unsigned int i = 0; i < peer->known_paths; i++) {
		struct condition condition = condition_of_path(lane, &peer->control[i]);

		if (!condition.route || !lane->events->peer_is_needed(peer))
			continue;
		offer_trouble(lane, condition);
		has_trouble = true;
	}
	return has_trouble;
}

void conditions_clear(struct lane *lane)
{
	memset(&lane->progress.conditions, 0, sizeof(lane->progress.conditions));
}

bool conditions_note(struct lane *lane, struct peer *peer)
{
	const struct wait *wait = &peer->wait;
	bool has_failure = peer->failed_at && note_failure(lane, peer);

	if (wait->peer && wait->what)
		offer(lane->progress.conditions.of_peers, MAX_PEER_CONDITIONS,
		      (struct condition){ wait->route, wait->since, wait->state });
	return note_paths(lane, peer) || has_failure;
}

/* With neither a route nor a time there is no condition. */
static void publish(struct weft_stats *stats, struct weft_stats_condition **place,
		    struct condition condition, uint16_t device)
{
	const struct route *route = condition.route;

	if (!condition.since && !*place)
		return;

	struct weft_stats_condition entry = { condition.since, condition.state, device,
					      .peer.rank = -1 };

	if (route) {
		entry.rail = route->rail;
		entry.peer = route->peer->identity;
		memcpy(entry.peer_nic, route->peer->nics[route->remote_rail],
		       MIN(sizeof(entry.peer_nic) - 1, WIRE_NIC_NAME));
	}
	stats_file_set_condition(stats, place, &entry);
}

/* The longest wait to receive, unless that is in the list already. */
static struct condition further_receive(const struct lane *lane)
{
	const struct wait *wait = &lane->progress.timer.longest_receive;

	for (int i = 0; i < MAX_PEER_CONDITIONS; i++) {
		const struct condition *listed = &lane->progress.conditions.of_peers[i];

		if (listed->route && listed->route->peer == wait->peer &&
		    listed->state == WEFT_STATS_RECEIVING)
			return (struct condition){ 0 };
	}
	return (struct condition){ wait->route, wait->since, WEFT_STATS_RECEIVING };
}

static void take_sample(struct lane *lane, struct weft_stats *stats)
{
	const struct peer *peer = lane->progress.timer.longest_receive.peer;
	uint64_t length = lane->now - lane->progress.stats.sampled_at;

	if (length < SAMPLE_PERIOD)
		return;
	lane->progress.stats.sampled_at = lane->now;
	if (peer)
		stats_file_add_sample(
			stats, (struct weft_stats_sample){ lane->now, MIN(length, LONGEST_SAMPLE),
							   peer->identity.id });
}

void conditions_publish(struct lane *lane, struct weft_stats *stats, uint16_t device)
{
	struct weft_stats_condition **place = lane->progress.stats.conditions;

	for (int i = 0; i < MAX_PATH_CONDITIONS; i++)
		publish(stats, place++, lane->progress.conditions.of_paths[i], device);
	for (int i = 0; i < MAX_PEER_CONDITIONS; i++)
		publish(stats, place++, lane->progress.conditions.of_peers[i], device);
	publish(stats, place++, further_receive(lane), device);
	publish(stats, place,
		(struct condition){ NULL, listeners_waiting_since(lane), WEFT_STATS_LISTENING },
		device);
	take_sample(lane, stats);
}

void conditions_withdraw(struct lane *lane, struct weft_stats *stats)
{
	for (int i = 0; i < MAX_CONDITIONS; i++)
		publish(stats, &lane->progress.stats.conditions[i], (struct condition){ 0 }, 0);
}
