#include "transport/handshake.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "transport/arrivals.h"
#include "transport/dial.h"
#include "transport/packet.h"

enum { MAX_DIFFERENCE = 400 }; /* so that it fits into a line beside the wait that it explains */

static uint8_t own_flags(const struct connection *connection)
{
	const struct provider *provider = connection->lane->provider;

	return (connection->tenancy->communicator.exact_sizes ? GREETING_EXACT_SIZES : 0) |
	       (provider->immediate_takes_receive ? GREETING_IMMEDIATE_TAKES_RECEIVE : 0) |
	       (connection->fails_over ? GREETING_FAILOVER : 0);
}

static uint32_t own_max_transfer(const struct lane *lane)
{
	size_t limit = MIN(lane->provider->max_transfer, INT32_MAX);

	return (uint32_t)(limit - limit % ORDERED_LINE);
}

static size_t greeting_length(size_t rails, size_t address_size)
{
	return offsetof(struct wire_greeting, addresses) + rails * 2 * address_size;
}

static size_t write_greeting(const struct connection *connection, struct wire_greeting *greeting)
{
	const struct lane *lane = connection->lane;
	size_t size = lane->address_size;

	*greeting = (struct wire_greeting){
		.header = greeting->header,
		.version = WIRE_VERSION,
		.protocol = lane->provider->protocol,
		.flags = own_flags(connection),
		.address_size = (uint8_t)size,
		.token = connection->token,
		.lane = lane->id,
		.process = (uint32_t)getpid(),
		.max_transfer = own_max_transfer(lane),
		.stream = connection->stream,
		.eager_limit = connection->eager_limit,
		.path = (uint8_t)(connection->control - connection->peer->control),
		.probe_address = (uintptr_t)lane->ports[0].probed,
		.probe_key = lane->ports[0].probed_registration.key,
		.terms = connection->tenancy->communicator.terms,
	};
	greeting->header.count = (uint8_t)lane->port_count;
	memcpy(greeting->host, text_of_host().text, sizeof(greeting->host));
	for (size_t i = 0; i < (size_t)lane->port_count; i++) {
		memcpy(&greeting->addresses[2 * i * size], lane->ports[i].control.address, size);
		memcpy(&greeting->addresses[(2 * i + 1) * size], port_data_address(&lane->ports[i]),
		       size);
		memcpy(greeting->nics[i], lane->ports[i].rail->name, WIRE_NIC_NAME);
	}
	return greeting_length((size_t)lane->port_count, size);
}

/* Without an answer, it would have to close endpoints that other communicators are using. */
static bool wants_answer(const struct connection *connection)
{
	const struct lane *lane = connection->lane;

	return !connection->is_sender && connection->failure.cause == CAUSE_DEREGISTERED &&
	       lane->writes && lane->tenants > 1 && !lane->provider->is_bare;
}

static size_t write_close(const struct connection *connection, struct wire_close *close)
{
	const struct sender *sender = &connection->sender;
	bool quiet = connection->is_sender && sender->finished == sender->started;

	close->header.count = (connection->is_established ? CLOSE_ESTABLISHED : 0) |
			      (connection->failure.cause ? CLOSE_ABORTED : 0) |
			      (quiet ? CLOSE_QUIET : 0) |
			      (wants_answer(connection) ? CLOSE_WANTS_ANSWER : 0) |
			      (connection->tenancy ? 0 : CLOSE_UNWELCOMED);
	close->next_number =
		connection->is_sender ? sender->finished : connection->receiver.arrived;
	return sizeof(*close);
}

static size_t write_message(const struct connection *connection, enum wire_type type, void *body)
{
	if (type == WIRE_HELLO)
		((struct wire_header *)body)->token = connection->dial->listener;
	if (type == WIRE_HELLO || type == WIRE_WELCOME)
		return write_greeting(connection, body);
	if (type == WIRE_DONE)
		return arrivals_write_done(connection, body);
	return type == WIRE_CLOSE ? write_close(connection, body) : sizeof(struct wire_header);
}

bool handshake_send_owed(struct connection *connection)
{
	bool progressed = false;

	while (connection->owed) {
		enum wire_type type = __builtin_ctz(connection->owed);
		struct operation *packet = packet_take(connection, type);

		if (!packet) {
			connection_stall(connection);
			break;
		}
		connection->owed &= ~(1u << type);
		packet_send(connection->lane, packet,
			    write_message(connection, type, packet->body));
		progressed = true;
	}
	return progressed;
}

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
	       greeting->path < MAX(greeting->header.count, lane->port_count);
}

static void receive_close(struct connection *connection, const struct wire_close *close)
{
	uint8_t flags = close->header.count;
	enum cause cause = flags & CLOSE_ABORTED ? CAUSE_PEER_ABORTED : CAUSE_PEER_CLOSED;

	/* That was a second copy of its HELLO, which failover had sent another way. */
	if ((flags & CLOSE_UNWELCOMED) && connection->is_sender && connection->peer_token)
		return;
	if (!connection->is_sender && (flags & CLOSE_ESTABLISHED))
		connection->is_established = true;
	connection->peer_next_number = MAX(close->next_number, WIRE_FIRST_NUMBER);
	connection->peer_is_quiet = flags & CLOSE_QUIET;
	connection->peer_wants_answer = connection->is_sender && (flags & CLOSE_WANTS_ANSWER);
	connection_note_departure(connection,
				  (struct failure){ .cause = connection->is_established
								     ? cause
								     : CAUSE_PEER_REFUSED });
	/* The provider may still deliver its unfinished sends, from memory that it has given up. */
	if (!connection->lane->writes && !connection->is_sender && connection->is_established &&
	    !connection->peer_is_quiet)
		connection_fail(connection, connection->failure);
	/* A sender with writes under way answers later, when NCCL learns of the failure. */
	if (connection->peer_wants_answer &&
	    connection->sender.finished == connection->sender.started)
		connection_fail(connection, connection->failure);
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
		dial_receive(connection, message, length);
	else
		connection_fail_violation(connection, "a malformed control message");
}

static enum status report_mismatch(const char *peer, const char *difference, const char *fix)
{
	log_warn("%s (process %d) cannot work with %s: %s. Fix: %s.", text_of_host().text,
		 (int)getpid(), peer, difference, fix);
	return STATUS_USAGE;
}

enum status handshake_report_version(const char *peer, unsigned int version)
{
	char difference[64];

	snprintf(difference, sizeof(difference), "weft's wire version is %u here and %u there",
		 WIRE_VERSION, version);
	return report_mismatch(peer, difference, "install the same release on all hosts");
}

/* Whether it does harm depends on what the job goes on to do. Without memory, it goes unnamed. */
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
	connection->lane->difference = peer->difference;
}

static enum status compare_terms(const struct connection *connection,
				 const struct wire_greeting *greeting)
{
	const struct provider *provider = connection->lane->provider;
	const char *peer = connection->peer->name;
	const struct terms *terms = &connection->tenancy->communicator.terms;
	char difference[MAX_DIFFERENCE];

	if (greeting->protocol != provider->protocol) {
		snprintf(difference, sizeof(difference), "the protocol is %s here and %s there",
			 protocol_name(provider->protocol), protocol_name(greeting->protocol));
		return report_mismatch(peer, difference,
				       "give all ranks the same WEFT_PROTOCOL and kind of NIC");
	}
	if (!(greeting->flags & GREETING_FAILOVER) == connection->fails_over)
		return report_mismatch(peer,
				       connection->fails_over ? "failover is on here and off there"
							      : "failover is off here and on there",
				       "give all ranks the same WEFT_FAILOVER");
	if (!terms_differ(terms, &greeting->terms, difference, sizeof(difference)))
		return STATUS_OK;
	if (terms_conflict(terms, &greeting->terms))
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
	bool exact = (greeting->flags | own_flags(connection)) & GREETING_EXACT_SIZES;

	connection->peer_token = greeting->token;
	peer_name(connection->peer, greeting);

	enum status status = compare_terms(connection, greeting);

	if (status)
		return status;

	int error = peer_meet(lane, connection->peer, greeting);

	if (error)
		return handshake_report_address(lane, error);
	connection->max_transfer = MIN(greeting->max_transfer, own_max_transfer(lane));
	/* A NIC refuses an immediate from one that treats them otherwise, as a p5 does a p5en's. */
	connection->bars_immediates =
		(greeting->flags ^ own_flags(connection)) & GREETING_IMMEDIATE_TAKES_RECEIVE;
	/* A tagged message in segments must not be cut short by the provider. */
	connection->uses_adverts = lane->writes || exact || connection->max_transfer <= MAX_MESSAGE;
	return STATUS_OK;
}
