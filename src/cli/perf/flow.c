#include "cli/perf/flow.h"

#include <inttypes.h>

#include "base/macros.h"
#include "cli/complain.h"

static void begin(struct flow *flow, struct link *link, const struct round *round,
		  struct buffer *buffer, bool from_client)
{
	*flow = (struct flow){
		.link = link,
		.buffer = buffer,
		/* No two rounds or directions share a seed. */
		.first_seed = (2 * link->rounds + from_client) * MAX_MESSAGES,
		.check_each = round->check_each,
		.count = round->count,
	};
	buffer_divide(buffer, round->size);
}

/* A timed round writes each of the sender's slots once, so its payloads recur. */
static uint64_t seed_of(const struct flow *flow, uint64_t message)
{
	unsigned period = flow->link->outgoing.slot_count;

	return flow->first_seed + (flow->check_each ? message : message % period);
}

/* Visits the last message to use each slot, unless every message is checked as it passes. */
static int visit_last_messages(struct flow *flow,
			       int (*visit)(struct buffer *buffer, uint64_t message, uint64_t seed))
{
	unsigned slots = flow->buffer->slot_count;

	if (flow->check_each)
		return 0;
	for (uint64_t n = flow->count > slots ? flow->count - slots : 0; n < flow->count; n++) {
		if (visit(flow->buffer, n, seed_of(flow, n)))
			return -1;
		pulse_beat(flow->link->pulse);
	}
	return 0;
}

int flow_begin_sending(struct flow *flow, struct link *link, const struct round *round)
{
	begin(flow, link, round, &link->outgoing, link->role == ROLE_CLIENT);
	return visit_last_messages(flow, buffer_fill);
}

int flow_begin_receiving(struct flow *flow, struct link *link, const struct round *round)
{
	bool on_gpu = link->incoming.registration != REGISTRATION_HOST;

	begin(flow, link, round, &link->incoming, link->role == ROLE_SERVER);
	flow->flush = on_gpu && round->size && (link->nccl_would_flush || round->check_each);
	return visit_last_messages(flow, buffer_poison);
}

int flow_end_receiving(struct flow *flow)
{
	return visit_last_messages(flow, buffer_verify);
}

static void **request_of(struct flow *flow, uint64_t message)
{
	return &flow->requests[message % MAX_IN_FLIGHT];
}

static int post(struct flow *flow, uint64_t limit, void *comm,
		int (*prepare)(struct buffer *buffer, uint64_t message, uint64_t seed),
		int (*start)(struct plugin *plugin, void *comm, struct span span, void **request))
{
	struct link *link = flow->link;

	for (; flow->posted < limit && flow->posted - flow->done < link->in_flight;
	     flow->posted++) {
		uint64_t message = flow->posted;

		if (flow->check_each && flow->prepared == message &&
		    prepare(flow->buffer, message, seed_of(flow, flow->prepared++)))
			return -1;
		if (start(&link->plugin, comm, buffer_slot(flow->buffer, message),
			  request_of(flow, message)))
			return -1;
		if (!*request_of(flow, message))
			break;
	}
	return 0;
}

int flow_post_sends(struct flow *flow, uint64_t limit)
{
	return post(flow, MIN(limit, flow->count), flow->link->send_comm, buffer_fill, plugin_send);
}

int flow_post_receives(struct flow *flow)
{
	return post(flow, flow->count, flow->link->recv_comm, buffer_poison, plugin_receive);
}

/* Returns 1 if the oldest transfer has just finished. */
static int test_transfer(struct flow *flow)
{
	int done = 0, size = -1;

	if (flow->arrived == flow->posted)
		return 0;
	if (plugin_test(&flow->link->plugin, *request_of(flow, flow->arrived), &done, &size))
		return -1;
	if (!done)
		return 0;
	if ((size_t)size != flow->buffer->message_size)
		return fail("wrong size: the plugin reports %d bytes for message %" PRIu64
			    ", which has %zu",
			    size, flow->arrived, flow->buffer->message_size);
	flow->arrived++;
	pulse_beat(flow->link->pulse);
	return 1;
}

int flow_test_send(struct flow *flow)
{
	if (test_transfer(flow) < 0)
		return -1;
	flow->done = flow->arrived;
	return 0;
}

/* A flush takes the place of its receive. Without one, the place is NULL. */
static int start_flush(struct flow *flow, uint64_t message)
{
	*request_of(flow, message) = NULL;
	if (!flow->flush)
		return 0;
	return plugin_flush(&flow->link->plugin, flow->link->recv_comm,
			    buffer_slot(flow->buffer, message), request_of(flow, message));
}

static int finish_receive(struct flow *flow)
{
	uint64_t message = flow->done;
	void *flush = *request_of(flow, message);
	int done = !flush;

	if (flush && plugin_test(&flow->link->plugin, flush, &done, NULL))
		return -1;
	if (!done)
		return 0;
	flow->done++;
	return flow->check_each ? buffer_verify(flow->buffer, message, seed_of(flow, message)) : 0;
}

int flow_test_receive(struct flow *flow)
{
	int arrived = test_transfer(flow);

	if (arrived < 0 || (arrived && start_flush(flow, flow->arrived - 1)))
		return -1;
	return flow->done < flow->arrived ? finish_receive(flow) : 0;
}
