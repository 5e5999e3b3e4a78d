#include "transport/watch.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "transport/doubts.h"
#include "transport/flush.h"
#include "transport/paths.h"
#include "transport/probes.h"
#include "transport/request.h"
#include "transport/silence.h"

#define ROUND (250 * MILLISECOND)
#define SHORT_ROUND (25 * MILLISECOND)    /* with failover, and while probes queue up */
#define LONGEST_ROUND SECOND              /* after a longer one, this process has been stopped */
#define DIFFERENCE_PATIENCE (10 * SECOND) /* with a peer whose settings may explain the wait */

enum { MAX_NOTICES = 16 }; /* of waits that still last */

static uint64_t progress_of(const struct connection *connection)
{
	const struct receiver *receiver = &connection->receiver;

	return connection->is_established +
	       (connection->is_sender ? connection->sender.finished
				      : receiver->arrived + receiver->finished_flushes);
}

static void enlist(struct lane *lane, struct peer *peer)
{
	if (!list_is_linked(&peer->in_watch))
		list_append(&lane->watched, &peer->in_watch);
}

static void note_wait(struct lane *lane, struct connection *connection, const char *what)
{
	struct peer *peer = connection->peer;
	uint64_t progress = progress_of(connection);

	if (connection->has_failed)
		return;
	if (connection->wait.progress != progress) {
		connection->wait.progress = progress;
		connection->wait.since = lane->now;
	}
	if (!peer->wait.peer || connection->wait.since < peer->wait.since)
		peer->wait =
			(struct wait){ peer, connection->control, connection->wait.since, what };
	enlist(lane, peer);
}

static void note_flush(struct lane *lane, struct request *flush)
{
	struct connection *connection = flush->connection;

	note_wait(lane, connection, "its own NIC, to flush a message from");
	if (!lane->fails_over || connection->has_failed)
		return;
	if (silence_is_too_long(lane, lane->now - connection->wait.since))
		request_fail(flush, (struct failure){ .cause = CAUSE_FLUSH_STALLED });
	else
		flush_review(lane, flush);
}

static void note_requests(struct lane *lane)
{
	for (uint32_t i = 0; lane->requests.used && i < lane->requests.touched; i++) {
		struct request *request = pool_entry(&lane->requests, i);

		if (!request_is_under_way(request))
			continue;
		if (request->kind == REQUEST_FLUSH)
			note_flush(lane, request);
		else
			note_wait(lane, request->connection,
				  request->kind == REQUEST_SEND ? "a send to arrive at"
								: "a message from");
	}
}

static void note_expectations(struct lane *lane)
{
	list_for_each_safe(node, &lane->expecting) {
		struct connection *connection = owner_of(node, struct connection, wait.link);

		if (!connection->is_troubled && !connection->is_established)
			note_wait(lane, connection, "the handshake with");
		else if (!connection->is_troubled && connection->is_sender &&
			 connection->wait.sends == connection->sender.started)
			note_wait(lane, connection, "a receive to be posted by");
		else
			list_remove(node);
	}
}

bool watch_is_overdue(const struct lane *lane, uint64_t since, uint64_t now)
{
	uint64_t patience = lane->device->settings->patience;

	return patience && now - since >= patience * SECOND;
}

static bool is_long(const struct lane *lane, const struct peer *peer)
{
	const struct wait *wait = &peer->wait;
	bool is_urgent = peer->difference && (peer->has_notice || !peer->difference_is_named) &&
			 lane->device->settings->patience;

	return wait->peer && (watch_is_overdue(lane, wait->since, lane->now) ||
			      (is_urgent && lane->now - wait->since >= DIFFERENCE_PATIENCE));
}

static void give_notice(struct lane *lane, struct peer *peer)
{
	const struct wait *wait = &peer->wait;

	if (peer->has_notice && !is_long(lane, peer)) {
		peer->has_notice = false;
		lane->notices--;
	}
	if (peer->has_notice || lane->notices == MAX_NOTICES || !is_long(lane, peer))
		return;
	peer->has_notice = peer->difference_is_named = true;
	lane->notices++;
	log_warn("%s (process %d) has waited %" PRIu64 " s on %s for %s %s. %s%s%s",
		 text_of_host().text, (int)getpid(), (lane->now - wait->since) / SECOND,
		 wait->route->port->rail->name, wait->what, peer->name, probes_verdict(lane, peer),
		 peer->difference ? " " : "", peer->difference ? peer->difference : "");
}

/* Those that were probed go last, so that all get their turn when the allowance is short. */
static bool visit_peers(struct lane *lane)
{
	struct probe_allowance allowance = { 0 };
	struct list probed;

	list_init(&probed);
	lane->longest_wait = (struct wait){ 0 };
	list_for_each_safe(node, &lane->watched) {
		struct peer *peer = owner_of(node, struct peer, in_watch);
		unsigned int spent = allowance.total;
		bool stays = false;

		if (lane->fails_over)
			stays = paths_review(lane, peer, &allowance);
		else
			probes_review(lane, peer, &allowance);
		stays |= silence_review(lane, peer);
		give_notice(lane, peer);
		if (peer->wait.peer &&
		    (!lane->longest_wait.peer || peer->wait.since < lane->longest_wait.since))
			lane->longest_wait = peer->wait;
		stays |= peer->wait.peer != NULL;
		peer->wait.peer = NULL;
		if (!stays || allowance.total != spent)
			list_remove(node);
		if (stays && allowance.total != spent)
			list_append(&probed, node);
	}
	while (!list_is_empty(&probed))
		list_append(&lane->watched, list_pop(&probed));
	return allowance.was_short;
}

void watch_hurry(struct lane *lane, struct peer *peer)
{
	enlist(lane, peer);
	lane->watch_due = MIN(lane->watch_due, lane->now + SHORT_ROUND);
}

void watch_lane(struct lane *lane)
{
	uint64_t now = clock_ns();

	if (lane->closed)
		stats_publish(lane);
	if (now < lane->watch_due || lane->closed)
		return;
	lane->round_length = MIN(now - lane->now, LONGEST_ROUND);
	lane->now = now;
	note_requests(lane);
	note_expectations(lane);
	if (lane->fails_over)
		paths_review_packets(lane);

	bool is_behind = visit_peers(lane);

	if (lane->fails_over)
		doubts_raise(lane);
	stats_publish(lane);
	lane->watch_due = now + (is_behind || lane->fails_over ? SHORT_ROUND : ROUND);
}
