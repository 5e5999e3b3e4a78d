#include "transport/progress/timer.h"

#include <inttypes.h>

#include "base/identity.h"
#include "base/log.h"
#include "transport/conn/listener.h"
#include "transport/failover/copy_retry.h"
#include "transport/failover/divert.h"
#include "transport/failover/flush_retry.h"
#include "transport/failover/replay.h"
#include "transport/failover/rma_replay.h"
#include "transport/lane/keepalive.h"
#include "transport/p2p/receiver.h"
#include "transport/p2p/sender.h"
#include "transport/progress/conditions.h"
#include "transport/progress/progress.h"
#include "transport/progress/stats.h"
#include "transport/rma/link.h"

#define LONGEST_TICK SECOND              /* after a longer one, this process has been stopped */
#define DIFFERENCE_TIMEOUT (10 * SECOND) /* with a peer whose settings may explain the wait */
#define LOST_SIGNAL_TIMEOUT (5 * SECOND) /* for the CLOSE that would explain the loss */

enum { MAX_NAMED_WAITS = 16 }; /* of waits that still last */

static uint64_t progress_of(const struct connection *connection)
{
	const struct receiver *receiver = receiver_of(connection);

	if (connection->lane->rma)
		return link_progress(link_of(connection));
	return connection->is_established +
	       (connection->is_sender ? sender_of(connection)->finished
				      : receiver->arrived + receiver->finished_flushes);
}

static void keep_longer(struct wait *longest, const struct wait *wait)
{
	if (!longest->peer || wait->since < longest->since)
		*longest = *wait;
}

static void note_wait(struct lane *lane, struct connection *connection, const char *what,
		      enum weft_stats_state state)
{
	struct peer *peer = connection->peer;
	uint64_t progress = progress_of(connection);

	if (connection->has_failed)
		return;
	if (connection->wait.progress != progress) {
		connection->wait.progress = progress;
		connection->wait.since = lane->now;
	}

	const struct wait wait = { peer, connection->control, connection->wait.since, what, state };

	keep_longer(&peer->wait, &wait);
	if (what && state == WEFT_STATS_RECEIVING)
		keep_longer(&lane->progress.timer.longest_receive, &wait);
	peer_review_next(lane, peer);
}

static void note_request(struct lane *lane, struct request *request)
{
	struct connection *connection = request->connection;
	bool is_flush = request->kind == REQUEST_FLUSH;

	note_wait(lane, connection,
		  request->kind == REQUEST_SEND ? "a send to arrive at"
		  : is_flush                    ? "its own NIC, to flush a message from"
		  : request->rx                 ? "its own NIC, to copy a message from"
						: "a message from",
		  request->kind == REQUEST_SEND ? WEFT_STATS_SENDING : WEFT_STATS_RECEIVING);
	if (!lane->failover || connection->has_failed)
		return;
	if (is_flush)
		flush_review(lane, request);
	else if (request->rx)
		copy_review(lane, request);
}

static void note_requests(struct lane *lane)
{
	for (uint32_t i = 0; lane->conn.requests.used && i < lane->conn.requests.touched; i++) {
		struct request *request = pool_entry(&lane->conn.requests, i);

		if (request_is_under_way(request))
			note_request(lane, request);
	}
}

static void note_links(struct lane *lane)
{
	list_for_each_safe(node, &lane->conn.expecting) {
		struct connection *connection = owner_of(node, struct connection, in_expecting);
		const char *what = link_describe_wait(link_of(connection));

		if (!connection->is_ending && (what || link_of(connection)->is_watched))
			note_wait(lane, connection, what, WEFT_STATS_RECEIVING);
		else
			list_remove(node);
	}
}

/* A rank that is still there would wait for that signal for ever, and retire nothing after it. */
static void review_lost_signals(struct lane *lane)
{
	list_for_each(node, &lane->conn.expecting) {
		struct link *link = link_of(owner_of(node, struct connection, in_expecting));

		if (!link->origin.lost_signal.cause)
			continue;
		link->origin.lost_for += lane->tick_length;
		if (link->origin.lost_for >= LOST_SIGNAL_TIMEOUT) {
			group_fail(link->group, link, link->origin.lost_signal);
			return;
		}
	}
}

/*
 * A rank that aborts may close its group as one that has finished does, and a wait for a signal
 * does not pass through weft. So this cannot be an error.
 */
static void warn_of_leaver(struct lane *lane)
{
	struct group *group = lane->rma;

	if (!group->left_at || group->failure.cause ||
	    !lane_wait_is_long(lane, group->left_at, lane->now))
		return;
	log_warn("%s still has one-sided operations open, %" PRIu64 " s after %s ended its own. If "
		 "this rank waits for a signal from that one, it hangs: look at that rank's log.",
		 identity_describe_self().text, (lane->now - group->left_at) / SECOND,
		 group->leaver->connection.peer->name);
	group->left_at = 0;
}

/* What a connection on the list of those that expect something still waits for, or NULL. */
static const char *expectation_of(const struct connection *connection)
{
	if (connection->is_ending)
		return NULL;
	if (!connection->is_established)
		return "the handshake with";
	if (connection->is_sender &&
	    sender_of(connection)->started_at_wait == sender_of(connection)->started)
		return "a receive to be posted by";
	return NULL;
}

static void note_expectations(struct lane *lane)
{
	list_for_each_safe(node, &lane->conn.expecting) {
		struct connection *connection = owner_of(node, struct connection, in_expecting);
		const char *what = expectation_of(connection);

		if (what)
			note_wait(lane, connection, what, WEFT_STATS_SENDING);
		else
			list_remove(node);
	}
}

bool lane_is_waited_on(const struct lane *lane)
{
	if (lane->rma || lane_open_requests(lane) || listeners_waiting_since(lane) ||
	    !list_is_empty(&lane->conn.unanswered))
		return true;
	list_for_each(node, &lane->conn.expecting)
		if (expectation_of(owner_of(node, struct connection, in_expecting)))
			return true;
	return false;
}

static bool is_long(const struct lane *lane, const struct peer *peer)
{
	const struct wait *wait = &peer->wait;
	bool is_urgent = peer->difference && (peer->wait_is_named || !peer->difference_is_named) &&
			 lane->device->settings->patience;

	return wait->peer && wait->what &&
	       (lane_wait_is_long(lane, wait->since, lane->now) ||
		(is_urgent && lane->now - wait->since >= DIFFERENCE_TIMEOUT));
}

static void warn_of_long_wait(struct lane *lane, struct peer *peer)
{
	const struct wait *wait = &peer->wait;

	if (peer->wait_is_named && !is_long(lane, peer)) {
		peer->wait_is_named = false;
		lane->progress.timer.named_waits--;
	}
	if (peer->wait_is_named || lane->progress.timer.named_waits == MAX_NAMED_WAITS ||
	    !is_long(lane, peer))
		return;
	peer->wait_is_named = peer->difference_is_named = true;
	lane->progress.timer.named_waits++;
	log_warn("%s has waited %" PRIu64 " s on %s for %s %s. %s%s%s",
		 identity_describe_self().text, (lane->now - wait->since) / SECOND,
		 wait->route->iface->rail->name, wait->what, peer->name,
		 keepalive_diagnosis(lane, peer), peer->difference ? " " : "",
		 peer->difference ? peer->difference : "");
}

/* Peers that got a keepalive go last, so that all have their turn when the allowance is short. */
static bool review_peers(struct lane *lane)
{
	struct keepalive_allowance allowance = { 0 };
	struct list served;

	list_init(&served);
	list_for_each_safe(node, &lane->under_review) {
		struct peer *peer = owner_of(node, struct peer, in_review);
		unsigned int spent = allowance.total;
		bool stays = lane->policy->review_peer(lane, peer, &allowance);

		warn_of_long_wait(lane, peer);
		if (peer->wait.peer && peer->wait.what)
			keep_longer(&lane->progress.timer.longest_wait, &peer->wait);
		stays |= conditions_note(lane, peer);
		stays |= peer->wait.peer != NULL;
		peer->wait.peer = NULL;
		if (!stays || allowance.total != spent)
			list_remove(node);
		if (stays && allowance.total != spent)
			list_append(&served, node);
	}
	while (!list_is_empty(&served))
		list_append(&lane->under_review, list_pop(&served));
	return allowance.was_short;
}

void timer_tick(struct lane *lane)
{
	uint64_t now = clock_ns();

	if (lane->closed)
		stats_publish(lane);
	if (now < lane->next_tick || lane->closed)
		return;
	lane->tick_length = MIN(now - lane->now, LONGEST_TICK);
	lane->now = now;
	lane->progress.timer.longest_wait = lane->progress.timer.longest_receive =
		(struct wait){ 0 };
	conditions_clear(lane);
	note_requests(lane);
	if (lane->rma) {
		note_links(lane);
		review_lost_signals(lane);
		warn_of_leaver(lane);
	} else {
		note_expectations(lane);
	}
	if (lane->failover)
		divert_review(lane);

	bool is_behind = review_peers(lane);

	if (lane->failover && lane->rma)
		rma_replay_review(lane->rma);
	else if (lane->failover)
		replay_review(lane);
	stats_publish(lane);
	lane->next_tick = now + (is_behind ? SHORT_TICK : lane->policy->timer_period);
}
