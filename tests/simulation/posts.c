/* What the provider checks, and refuses, when an operation is posted. */
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "simulation/arena.h"
#include "simulation/machine.h"
#include "simulation/objects.h"
#include "support/check.h"

/* More would make weft take a living peer for dead. */
enum { MAX_REFUSALS_IN_A_ROW = 3 };

/* Whose latest post had FI_MORE. */
static const struct mock_endpoint *batching;

void provider_check_doorbells(void)
{
	if (batching)
		FAIL("a write with FI_MORE was left without a doorbell");
}

static struct mock_endpoint *enabled(struct fid_ep *ep)
{
	struct mock_endpoint *endpoint = object_of(ep, FI_CLASS_EP);

	CHECK(endpoint->is_enabled);
	return endpoint;
}

static int whim(struct mock_endpoint *endpoint, enum call call)
{
	bool refuses = endpoint->refusals < MAX_REFUSALS_IN_A_ROW && one_in(weather.refusal_odds);

	endpoint->refusals = refuses ? endpoint->refusals + 1 : 0;
	return refuses ? -FI_EAGAIN : weather.errors[call];
}

static ssize_t post(struct flight flight, fi_addr_t to)
{
	const struct slot *source = arena_slot_at(flight.pieces[flight.kind == FLIGHT_SEND].bytes);
	struct mock_endpoint *endpoint = flight.from;
	/* efa-direct refuses only for want of room, and weft relies on that within a batch. */
	int error = batching ? weather.errors[CALL_SEND] : whim(endpoint, CALL_SEND);

	if (endpoint != batching)
		provider_check_doorbells();
	batching = NULL;
	CHECK(to < endpoint->addresses->count);
	flight.to = endpoint->addresses->endpoints[to];
	flight.length = flight.pieces[0].length + flight.pieces[1].length;
	CHECK(flight.length <=
	      (flight.kind == FLIGHT_SEND ? personality.max_send : personality.max_transfer));
	if (personality.is_direct && endpoint->sends == endpoint->max_sends)
		FAIL("a send queue of %zu entries was overrun", endpoint->max_sends);
	if (error)
		return error;
	if (endpoint->sends == endpoint->max_sends ||
	    weather.jammed_nics >> endpoint->object.nic & 1 ||
	    (!personality.is_efa && !mock_endpoint_find(flight.to)))
		return -FI_EAGAIN;
	mock_context_take(endpoint, flight.context);
	endpoint->sends++;
	if (weather.tap)
		weather.tap(&flight);
	flight.source_opened_at = source ? source->opened_at : 0;
	if (!endpoint->is_dead)
		network_launch(&flight);
	return 0;
}

static ssize_t send_message(struct fid_ep *ep, const struct fi_msg *message, uint64_t flags)
{
	struct flight flight = { .kind = FLIGHT_SEND,
				 .from = enabled(ep),
				 .context = message->context };

	CHECK(message->iov_count >= 1 && message->iov_count <= 2);
	for (size_t i = 0; i < message->iov_count; i++)
		flight.pieces[i] =
			mock_piece(flight.from, message->msg_iov[i].iov_base,
				   message->msg_iov[i].iov_len, message->desc[i], FI_SEND);
	return post(flight, message->addr);
}

static ssize_t send_tagged(struct fid_ep *ep, const void *bytes, size_t length, void *descriptor,
			   fi_addr_t to, uint64_t tag, void *context)
{
	struct flight flight = {
		.kind = FLIGHT_TAGGED, .from = enabled(ep), .context = context, .tag = tag
	};

	CHECK(!personality.is_direct);
	flight.pieces[0] = mock_piece(flight.from, bytes, length, descriptor, FI_SEND);
	return post(flight, to);
}

static ssize_t send_padded(struct fid_ep *ep, const void *bytes, size_t length, void *descriptor,
			   uint64_t padding, fi_addr_t to, uint64_t tag, void *context)
{
	return send_tagged(ep, bytes, length, descriptor, to, tag, context);
}

static ssize_t write_message(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags)
{
	struct flight flight = {
		.kind = FLIGHT_WRITE,
		.from = enabled(ep),
		.context = message->context,
		.address = message->rma_iov->addr,
		.key = message->rma_iov->key,
		.immediate =
			personality.immediate_bytes == 8 ? message->data : (uint32_t)message->data,
		.has_immediate = flags & FI_REMOTE_CQ_DATA,
	};

	CHECK(message->iov_count == 1 && message->rma_iov_count == 1);
	CHECK(message->rma_iov->len == message->msg_iov->iov_len);
	CHECK(!personality.is_tcp || flags & FI_DELIVERY_COMPLETE);
	flight.pieces[0] = mock_piece(flight.from, message->msg_iov->iov_base,
				      message->msg_iov->iov_len, message->desc[0], FI_WRITE);

	ssize_t result = post(flight, message->addr);

	if (!result && flags & FI_MORE)
		batching = flight.from;
	return result;
}

static ssize_t read_remote(struct fid_ep *ep, void *bytes, size_t length, void *descriptor,
			   fi_addr_t from, uint64_t address, uint64_t key, void *context)
{
	struct flight flight = { .kind = FLIGHT_READ,
				 .from = enabled(ep),
				 .context = context,
				 .address = address,
				 .key = key };

	flight.pieces[0] = mock_piece(flight.from, bytes, length, descriptor, FI_READ);
	return post(flight, from);
}

/* Receives are taken in no particular order, so the newest goes first. */
static ssize_t add_receive(struct mock_endpoint *endpoint, struct mock_receive **list,
			   struct mock_receive receive)
{
	int error = whim(endpoint, CALL_RECEIVE);

	if (error)
		return error;
	mock_context_take(endpoint, receive.context);
	receive.next = *list;
	*list = check_alloc(1, sizeof(receive));
	**list = receive;
	endpoint->posted += list == &endpoint->receives;
	return 0;
}

static ssize_t receive_message(struct fid_ep *ep, void *bytes, size_t length, void *descriptor,
			       fi_addr_t from, void *context)
{
	struct mock_endpoint *endpoint = enabled(ep);
	struct piece piece = mock_piece(endpoint, bytes, length, descriptor, FI_RECV);

	if (endpoint->posted == endpoint->max_posted)
		FAIL("a receive queue of %zu entries was overrun", endpoint->max_posted);
	return add_receive(endpoint, &endpoint->receives,
			   (struct mock_receive){ .piece = piece, .context = context });
}

static ssize_t receive_tagged(struct fid_ep *ep, void *bytes, size_t length, void *descriptor,
			      fi_addr_t from, uint64_t tag, uint64_t ignore, void *context)
{
	struct mock_endpoint *endpoint = enabled(ep);
	struct piece piece = mock_piece(endpoint, bytes, length, descriptor, FI_RECV);

	CHECK(!ignore);
	return add_receive(endpoint, &endpoint->tagged_receives,
			   (struct mock_receive){ .piece = piece, .context = context, .tag = tag });
}

void mock_endpoint_set_posts(struct fid_ep *ep)
{
	static struct fi_ops_msg messages = { .size = sizeof(messages),
					      .recv = receive_message,
					      .sendmsg = send_message };
	static struct fi_ops_rma rma = { .size = sizeof(rma),
					 .read = read_remote,
					 .writemsg = write_message };
	static struct fi_ops_tagged tagged = { .size = sizeof(tagged),
					       .recv = receive_tagged,
					       .send = send_tagged,
					       .senddata = send_padded };

	ep->msg = &messages;
	ep->rma = &rma;
	ep->tagged = &tagged;
}
