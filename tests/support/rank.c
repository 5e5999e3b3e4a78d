#include "support/rank.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/messages.h"
#include "support/suite.h"

/* Not poison: a late write would carry that, as a finished send's source is poisoned. */
enum { SEAL_SEED = 0x5ea1 };

/* The part of an end that only its own process needs. */
struct driver {
	struct flow *flow; /* NULL while there is no such end */
	struct flow_end *shared;
	struct end end;
	struct stream stream;
	void *listener;
	char handle[HANDLE_BYTES];
	int limit;
	bool frozen;
};

static int own_index;
static struct net net;
static struct driver drivers[JOB_FLOWS * SIDES];

static void record_line(bool is_warning, const char *text)
{
	struct rank *rank = &job->ranks[own_index];
	int index = rank->line_count++;

	fprintf(stderr, "%lld rank %d %s %s\n", (long long)now_ms() % 100000, own_index,
		is_warning ? "WARN" : "INFO", text);
	CHECK_INT(index, <, RANK_LINES);

	struct line *line = &rank->lines[index];
	line->is_warning = is_warning;
	line->at_ms = now_ms();
	snprintf(line->text, sizeof(line->text), "%s", text);
	line->written = true;
}

static int count_message(struct spy_call call)
{
	if (call.kind == CALL_SEND)
		job->ranks[own_index].sent[message_type(call) % MESSAGE_TYPES]++;
	else if (call.kind == CALL_WRITE &&
		 setup_has(IN_TAGGED)) /* There nothing else is written. */
		job->ranks[own_index].sent[KEEPALIVE]++;
	return 0;
}

static int requests_per_receive(const struct driver *driver)
{
	return driver->end.sends ? driver->stream.traffic.group : 1;
}

/* A receive that was begun is never taken back. */
static int set_limit(struct driver *driver, int limit)
{
	driver->limit = limit;
	if (!driver->end.comm)
		return 0;

	int each = requests_per_receive(driver);
	int begun = (driver->stream.prepared + each - 1) / each;
	driver->stream.total = (limit > begun ? limit : begun) * each;
	return begun;
}

static int shake_hands(struct driver *driver)
{
	struct end *end = &driver->end;
	int error = end->sends ? net_connect(&net, 0, driver->handle, &end->comm)
			       : net_accept(&net, driver->listener, &end->comm);

	if (end->comm) {
		driver->stream = stream_open(end, driver->flow->traffic);
		set_limit(driver, driver->limit);
		driver->shared->connected = true;
	}
	return error;
}

static int move_messages(struct driver *driver)
{
	struct flow_end *shared = driver->shared;

	stream_step(&driver->stream);

	int finished = driver->stream.finished / requests_per_receive(driver);
	if (finished > shared->finished) {
		int64_t now = now_ms();

		if (shared->finished && now - shared->finished_at_ms > shared->longest_gap_ms)
			shared->longest_gap_ms = now - shared->finished_at_ms;
		shared->finished_at_ms = now;
		shared->finished = finished;
	}
	return driver->stream.error;
}

static void drive(struct driver *driver)
{
	if (!driver->flow || driver->frozen || driver->shared->error)
		return;

	int error = driver->end.comm ? move_messages(driver) : shake_hands(driver);
	if (error) {
		driver->shared->failed_at_ms = now_ms();
		driver->shared->error = error;
	}
}

static void begin(struct driver *driver, struct flow *flow, enum side side)
{
	*driver = (struct driver){ .flow = flow,
				   .shared = &flow->ends[side],
				   .end = { .net = net, .sends = side == SENDER } };
	if (side == SENDER) {
		memcpy(driver->handle, flow->handle, HANDLE_BYTES);
		drive(driver);
	} else {
		CHECK_OK(net_listen(&net, 0, flow->handle, &driver->listener));
	}
	driver->frozen = true;
}

static void close_end(struct driver *driver)
{
	if (driver->end.comm) {
		stream_close(&driver->stream);
		CHECK_OK(net_close_comm(&driver->end));
	}
	if (driver->listener)
		CHECK_OK(net_close_listen(&net, driver->listener));
	*driver = (struct driver){ 0 };
}

static _Noreturn void leave(bool with_leftovers)
{
	for (int i = 0; i < LENGTH(drivers); i++)
		close_end(&drivers[i]);
	net_close(&net);
	if (with_leftovers)
		case_end_with_leftovers();
	case_end();
}

static int64_t obey(const struct order *order)
{
	struct driver *driver = &drivers[order->flow * SIDES + order->side];
	const struct buffer *buffer = &driver->stream.buffer;

	switch (order->verb) {
	case ORDER_BEGIN:
		begin(driver, &job->flows[order->flow], order->side);
		break;
	case ORDER_FREEZE:
	case ORDER_THAW:
		driver->frozen = order->verb == ORDER_FREEZE;
		break;
	case ORDER_LIMIT:
		return set_limit(driver, order->number);
	case ORDER_SEAL:
		payload_write(buffer_whole(buffer), SEAL_SEED);
		break;
	case ORDER_INSPECT:
		payload_check(buffer_whole(buffer), buffer->size, SEAL_SEED);
		break;
	case ORDER_CLOSE:
		close_end(driver);
		break;
	case ORDER_COUNT:
		return rig_nic_count(order->number, order->name);
	case ORDER_EXIT:
		exit(0);
	case ORDER_LEAVE:
		leave(order->number);
	}
	return 0;
}

void rank_run(int index, const struct peer *director)
{
	struct pollfd orders = { .fd = director->socket, .events = POLLIN };

	own_index = index;
	log_divert(record_line);
	spy_intercept(count_message);
	net = net_open(job->version);
	for (;;) {
		if (poll(&orders, 1, job->pause_ms) > 0) {
			struct order order;

			peer_read(director, &order, sizeof(order));

			int64_t answer = obey(&order);
			peer_write(director, &answer, sizeof(answer));
		}
		for (int i = 0; i < LENGTH(drivers); i++)
			drive(&drivers[i]);
	}
}
