/* Deregistration and completions may come in any order. */
#include <rdma/fi_errno.h>

#include "base/slots.h"
#include "support/messages.h"
#include "support/suite.h"

enum { SIZE = 512 * KIB };
enum event { DEREGISTER_SOURCE, DEREGISTER_SINK, END_SEND, END_RECV, EVENTS };

/* A deregistration waits for a while. Only its CLOSE shows that it has given up. */
static int hold_completions_until_close(struct spy_call call)
{
	if (message_type(call) == CLOSE)
		spy_intercept(NULL);
	return call.kind == CALL_POLL ? -FI_EAGAIN : 0;
}

/* Each digit of `order`, in base EVENTS, is an event. */
static bool has_each_event(int order)
{
	unsigned int seen = 0;

	for (int i = 0; i < EVENTS; i++, order /= EVENTS)
		seen |= 1u << order % EVENTS;
	return seen == (1u << EVENTS) - 1;
}

static void play(int order, bool completions_are_late)
{
	struct channel channel = channel_open(setup_memory(), SIZE);
	struct request recv = channel_recv(&channel, SIZE), send = channel_send(&channel, SIZE);

	request_post(&recv);
	request_post(&send);
	spy_intercept(completions_are_late ? hold_completions_until_close : NULL);
	for (int i = 0; i < EVENTS; i++, order /= EVENTS) {
		enum event event = order % EVENTS;

		if (event == END_SEND || event == END_RECV)
			request_outcome(event == END_SEND ? &send : &recv);
		else
			buffer_deregister(event == DEREGISTER_SINK ? &channel.sink
								   : &channel.source);
		spy_intercept(NULL);
	}
	if (recv.done)
		channel_check(&channel, &recv, SIZE);
	if (send.error || recv.error)
		CHECK_INT(log_take_warnings(""), >, 0);
	buffer_free(&channel.source);
	buffer_free(&channel.sink);
	link_close(&channel.link);
}

static void play_all_orders(void)
{
	for (int order = 0; order < EVENTS * EVENTS * EVENTS * EVENTS; order++)
		if (has_each_event(order))
			play(order, order % EVENTS <= DEREGISTER_SINK && order / EVENTS % 2);
}

TEST_CASE(requests_end_in_every_order_of_deregistration_and_completion, ANYWHERE)
{
	play_all_orders();
}

/* Here the endpoints stay open, so completions do arrive for handles that are gone. */
TEST_CASE(requests_end_in_every_order_on_a_shared_lane, ON_RIG)
{
	setting("WEFT_MAX_LANES", "1");
	play_all_orders();
}

static int slot_of(const struct buffer *buffer)
{
	return (uintptr_t)buffer->mhandle % SLOTS_LIMIT;
}

/* More often than a generation of 16 bits could tell apart. */
TEST_CASE(stale_handle_is_refused_however_often_its_slot_is_reused, ANYWHERE)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	struct buffer stale = channel.source, fresh = channel.source;

	buffer_register(&stale, &channel.link.tx);
	buffer_deregister(&stale);
	for (int i = 0; i < 70000; i++) {
		struct slice slice = buffer_whole(&stale);
		void *request;

		buffer_register(&fresh, &channel.link.tx);
		CHECK_INT(slot_of(&fresh), ==, slot_of(&stale));
		CHECK_INT(net_isend(&stale.end, &slice, &request), ==, RESULT_INVALID_ARGUMENT);
		buffer_deregister(&fresh);
	}
	CHECK_INT(log_take_warnings("has been deregistered"), ==, 1);
	channel_transfer(&channel, KIB);
	channel_close(&channel);
}
