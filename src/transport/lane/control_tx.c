#include "transport/lane/control_tx.h"

#include "transport/lane/keepalive.h"
#include "transport/lane/refusal.h"
#include "transport/lane/silence.h"

/* A peer that closed first is the usual reason for a refused CLOSE. */
#define CLOSE_TIMEOUT (50 * MILLISECOND)
/* a keepalive that is refused for so long has timed out */
#define KEEPALIVE_TIMEOUT (5 * SECOND)

static void return_buffer(struct operation *tx)
{
	struct route *route = tx->route;

	route->operations--;
	tx->kind = OPERATION_FREE;
	pool_return(&route->iface->tx_buffers, tx);
}

void control_tx_drop(struct lane *lane, struct operation *tx)
{
	if (tx->request)
		lane->events->control_failed(lane, tx, (struct failure){ .cause = CAUSE_REVOKED });
	return_buffer(tx);
}

static const char *name_of(struct operation *tx)
{
	uint8_t type = header_of(tx)->type;

	return tx->request           ? "a send"
	       : type == WIRE_ADVERT ? "an advertisement"
	       : type == WIRE_CLOSE  ? "a CLOSE"
	       : type > WIRE_CLOSE   ? "a control message"
				     : "the handshake";
}

static NEVER_INLINE void end_keepalive(struct lane *lane, struct operation *tx,
				       const struct fabric_error *error)
{
	struct route *route = tx->route;

	return_buffer(tx);
	keepalive_end(lane, route, error);
}

/* Returns false if the message has gone on the retry list. */
static bool take_error(struct lane *lane, struct operation *tx, struct fabric_error error,
		       bool was_posted)
{
	struct failure failure = failure_of_fabric(name_of(tx), tx->route->iface->rail, error);

	if (control_tx_is_keepalive(tx)) {
		end_keepalive(lane, tx, &error);
		return true;
	}
	/* If it was diverted, the fate of its copy is what counts. */
	if (tx->is_diverted) {
		control_tx_drop(lane, tx);
		return true;
	}
	if (lane->policy->control_should_retry(lane, tx, failure, was_posted)) {
		lane_defer(lane, &lane->retries, &tx->link);
		return false;
	}
	lane->events->control_failed(lane, tx, failure);
	return_buffer(tx);
	return true;
}

/*
 * For CLOSE and for a send's last message. The process may exit once these complete, which on tcp
 * would discard what is still in a socket.
 */
static NEVER_INLINE int post_with_delivery_completion(struct operation *tx,
						      struct local_buffer body)
{
	struct route *route = tx->route;
	struct iovec parts[2] = { body.bytes };
	void *descriptors[2] = { body.descriptor };
	size_t count = 1;

	if (header_of(tx)->type == WIRE_EAGER && control_tx_payload(tx)->bytes.iov_len) {
		parts[1] = control_tx_payload(tx)->bytes;
		descriptors[count++] = control_tx_payload(tx)->descriptor;
	}
	return post_send(route->endpoint, parts, descriptors, count, route->address,
			 route->endpoint->arrival_flags, &tx->context);
}

static NEVER_INLINE int post_written_keepalive(struct operation *tx, struct local_buffer body)
{
	struct route *route = tx->route;
	struct remote_buffer target = { route->address, route->peer->keepalive_address,
					route->peer->keepalive_key };

	return post_write(route->endpoint, body, target, NULL, &tx->context);
}

static inline int post(struct operation *tx)
{
	struct route *route = tx->route;
	struct local_buffer body = iface_buffer(route->iface, tx->body, tx->length);

	if (unlikely(route->endpoint->sends == route->endpoint->max_sends))
		return POST_REFUSED;
	if (unlikely(header_of(tx)->type != WIRE_ADVERT)) {
		if (tx->request || header_of(tx)->type == WIRE_CLOSE)
			return post_with_delivery_completion(tx, body);
		if (control_tx_is_write(tx))
			return post_written_keepalive(tx, body);
	}
	return post_send(route->endpoint, &body.bytes, &body.descriptor, 1, route->address, 0,
			 &tx->context);
}

static uint64_t refusal_timeout(const struct lane *lane, struct operation *tx)
{
	if (control_tx_is_keepalive(tx))
		return KEEPALIVE_TIMEOUT;
	return header_of(tx)->type == WIRE_CLOSE ? CLOSE_TIMEOUT
						 : lane->device->settings->peer_timeout * SECOND;
}

static NEVER_INLINE bool recover(struct lane *lane, struct operation *tx, int error)
{
	if (error == POST_REFUSED)
		error = route_note_refusal(tx->route, refusal_timeout(lane, tx));
	if (error == POST_REFUSED) {
		tx->route->iface->counts.retries++;
		lane_defer(lane, &lane->retries, &tx->link);
		return false;
	}
	tx->route->iface->counts.errors++;
	return take_error(lane, tx, (struct fabric_error){ .code = error }, false);
}

bool control_tx_send(struct lane *lane, struct operation *tx, size_t length)
{
	tx->length = (uint32_t)length;

	int error = post(tx);

	if (unlikely(error))
		return recover(lane, tx, error);
	tx->route->endpoint->sends++;
	route_note_post(tx->route);
	return true;
}

/*
 * A CLOSE outlives its connection. It is needed until the peer is lost: a peer whose keepalives
 * this lane still answers would otherwise wait for ever.
 */
enum need control_tx_need(const struct lane *lane, struct operation *tx)
{
	const struct peer *peer = tx->route->peer;

	if (header_of(tx)->type != WIRE_CLOSE)
		return lane->events->control_need(lane, tx);
	return peer->lost_at <= peer->path_failed_at &&
			       !silence_is_too_long(lane, peer->silence.duration)
		       ? NEED_FULL
		       : NEED_PASSING;
}

bool control_tx_retry(struct lane *lane, struct operation *tx)
{
	if (control_tx_is_keepalive(tx))
		return keepalive_post(lane, tx);

	/* A path that fails messages at once gets one try in each tick of the timer. */
	bool must_wait = lane->policy->control_must_wait(lane, tx) ||
			 path_of(tx->route)->unanswered_at == lane->now;

	/* An unneeded message must not go: the memory that it names may have been freed. */
	if (tx->is_diverted || control_tx_need(lane, tx) == NEED_NONE) {
		control_tx_drop(lane, tx);
		return true;
	}
	if (!must_wait)
		return control_tx_send(lane, tx, tx->length);
	lane_defer(lane, &lane->retries, &tx->link);
	return false;
}

struct request *control_tx_complete(struct lane *lane, struct operation *tx)
{
	struct request *request = tx->request;

	tx->route->endpoint->sends--;
	if (unlikely(control_tx_is_keepalive(tx))) {
		end_keepalive(lane, tx, NULL);
		return NULL;
	}
	return_buffer(tx);
	return request;
}

void control_tx_fail(struct lane *lane, struct operation *tx, struct fabric_error error)
{
	tx->route->endpoint->sends--;
	if (!fabric_error_is_not_ready(lane->provider, error)) {
		take_error(lane, tx, error, true);
	} else if (control_tx_is_keepalive(tx)) {
		/* That is an answer: the endpoint is there, and its owner is paused. */
		end_keepalive(lane, tx, NULL);
	} else {
		lane->policy->control_bounced(lane, tx);
		lane_defer(lane, &lane->retries, &tx->link);
	}
}
