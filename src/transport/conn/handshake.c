#include "transport/conn/handshake.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/identity.h"
#include "base/log.h"
#include "transport/conn/errors.h"
#include "transport/conn/handshake_tx.h"

enum { MAX_DIFFERENCE = 400 }; /* so that it fits into a line beside the wait that it explains */

bool greeting_is_well_formed(const struct lane *lane, const void *message, size_t length)
{
	const struct wire_greeting *greeting = message;
	size_t address_size = lane->address_size;

	if (length < greeting_length(1, address_size) || length > sizeof(*greeting) ||
	    greeting->version != WIRE_VERSION || greeting->address_size != address_size ||
	    !greeting->token)
		return false;
	return greeting->header.count >= 1 && greeting->header.count <= MAX_RAILS &&
	       length == greeting_length(greeting->header.count, greeting->address_size) &&
	       greeting->max_transfer && greeting->max_transfer % ORDERED_LINE == 0 &&
	       greeting->eager_limit <= MAX_EAGER + 1 &&
	       greeting->eager_window <= WIRE_EAGER_WINDOW &&
	       !(greeting->eager_window & (greeting->eager_window - 1)) &&
	       (greeting->eager_window || !greeting->eager_limit) &&
	       greeting->path < MAX(greeting->header.count, lane->iface_count);
}

static void receive_close(struct connection *connection, const struct wire_close *close)
{
	uint8_t flags = close->header.count;
	enum cause cause = flags & CLOSE_ABORTED ? CAUSE_PEER_ABORTED : CAUSE_PEER_CLOSED;

	/* It refuses a second copy of the HELLO, which failover had sent on another path. */
	if ((flags & CLOSE_UNWELCOMED) && connection->is_sender && connection->handshake.peer_token)
		return;
	if (!connection->is_sender && (flags & CLOSE_ESTABLISHED))
		connection->is_established = true;
	connection->handshake.peer_next_number = MAX(close->next_number, WIRE_FIRST_NUMBER);
	connection->handshake.peer_is_quiet = flags & CLOSE_QUIET;
	connection->handshake.peer_wants_answer =
		connection->is_sender && (flags & CLOSE_WANTS_ANSWER);
	connection_note_departure(connection,
				  (struct failure){ .cause = connection->is_established
								     ? cause
								     : CAUSE_PEER_REFUSED });
	/*
	 * The provider may still deliver the peer's unfinished sends, from memory that it has
	 * freed.
	 */
	if (!connection->lane->writes && !connection->is_sender && connection->is_established &&
	    !connection->handshake.peer_is_quiet)
		connection_fail(connection, connection->errors.failure);
}

/* It is only kept, for the next call of connect to act on. */
static void receive_welcome(struct connection *connection, const void *message, size_t length)
{
	struct connect_attempt *attempt = connection->connect.attempt;

	if (!attempt || attempt->is_welcomed)
		return;
	memcpy(&attempt->welcome, message, length);
	attempt->is_welcomed = true;
	connection->handshake.peer_token = attempt->welcome.token;
}

void handshake_receive(struct connection *connection, const void *message, size_t length)
{
	const struct wire_header *header = message;

	if (header->type == WIRE_CLOSE && length == sizeof(struct wire_close))
		receive_close(connection, message);
	else if (header->type == WIRE_READY && !connection->is_sender)
		connection->is_established = connection->peer->has_connected = true;
	else if (header->type == WIRE_WELCOME && connection->is_sender &&
		 greeting_is_well_formed(connection->lane, message, length))
		receive_welcome(connection, message, length);
	else
		connection_fail_violation(connection, "a malformed control message");
}

static enum status report_mismatch(const char *peer, const char *difference, const char *fix)
{
	log_warn("%s cannot work with %s: %s. Fix: %s.", identity_describe_self().text, peer,
		 difference, fix);
	return STATUS_USAGE;
}

enum status handshake_report_version(const char *peer, unsigned int version)
{
	char difference[64];

	snprintf(difference, sizeof(difference), "weft's wire version is %u here and %u there",
		 WIRE_VERSION, version);
	return report_mismatch(peer, difference, "install the same release on all hosts");
}

/* Remembers a difference that harms only some jobs, so that a long wait can name it. */
static void keep_difference(const struct connection *connection, const char *difference)
{
	struct peer *peer = connection->peer;

	if (peer->difference)
		return;
	if (asprintf(&peer->difference,
		     "The settings of %s differ, which makes some collectives hang: %s. Fix: set "
		     "the same on all ranks.",
		     peer->name, difference) < 0) {
		peer->difference = NULL;
		return;
	}
	log_note("%s", peer->difference);
	connection->lane->conn.difference = peer->difference;
}

static enum status compare_job_settings(const struct connection *connection,
					const struct wire_greeting *greeting)
{
	const struct provider *provider = connection->lane->provider;
	const char *peer = connection->peer->name;
	const struct job_settings *job_settings = &connection->communicator->job_settings;
	char difference[MAX_DIFFERENCE];

	if (greeting->protocol != provider->protocol) {
		snprintf(difference, sizeof(difference), "the protocol is %s here and %s there",
			 protocol_name(provider->protocol), protocol_name(greeting->protocol));
		return report_mismatch(peer, difference,
				       "give all ranks the same WEFT_PROTOCOL and kind of NIC");
	}
	if (!(greeting->flags & GREETING_FAILOVER) == connection->lane->device->fails_over)
		return report_mismatch(peer,
				       connection->lane->device->fails_over
					       ? "failover is on here and off there"
					       : "failover is off here and on there",
				       "give all ranks the same WEFT_FAILOVER");
	if (!job_settings_differ(job_settings, &greeting->job_settings, difference,
				 sizeof(difference)))
		return STATUS_OK;
	if (job_settings_conflict(job_settings, &greeting->job_settings))
		return report_mismatch(
			peer, difference,
			"set the same on all ranks, or NCCL could hang or give wrong results. "
			"What you leave unset follows the instance type, libfabric and rdma-core. "
			"WEFT_COMPARE=0 skips this check");
	keep_difference(connection, difference);
	return STATUS_OK;
}

enum status handshake_report_address(const struct lane *lane, int error)
{
	log_warn("cannot add a peer's address on %s: %s.%s", lane->device->name,
		 fabric_error_text(error),
		 lane->provider->is_efa && error != -ENOMEM
			 ? " EFA reaches only hosts in the same availability zone and VPC."
			 : "");
	return STATUS_SYSTEM;
}

enum status handshake_agree(struct connection *connection, const struct wire_greeting *greeting)
{
	struct lane *lane = connection->lane;
	bool exact = (greeting->flags | greeting_own_flags(connection)) & GREETING_EXACT_SIZES;

	connection->handshake.peer_token = greeting->token;
	peer_set_name(connection->peer, greeting);

	enum status status = compare_job_settings(connection, greeting);

	if (status)
		return status;

	int error = peer_add_paths(lane, connection->peer, greeting);

	if (error)
		return handshake_report_address(lane, error);
	connection->params.max_transfer =
		MIN(greeting->max_transfer, greeting_own_max_transfer(lane));
	/*
	 * A NIC on which immediates use up receives (p5) refuses those of one on which they do not
	 * (p5en).
	 */
	connection->params.bars_immediates = (greeting->flags ^ greeting_own_flags(connection)) &
					     GREETING_IMMEDIATE_TAKES_RECEIVE;
	/*
	 * A tagged message in segments needs its receive's size, or the provider would cut it
	 * short.
	 */
	connection->params.uses_adverts =
		lane->writes || exact || connection->params.max_transfer <= MAX_MESSAGE;
	return STATUS_OK;
}
