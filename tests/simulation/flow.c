/* A flow's script, and the life of its two sides. */
#include "simulation/flow.h"

#include <stdio.h>

#include "simulation/audit.h"
#include "simulation/machine.h"
#include "support/check.h"

extern const struct abi_table ncclNetPlugin_v6, ncclNetPlugin_v7, ncclNetPlugin_v8,
	ncclNetPlugin_v9, ncclNetPlugin_v10, ncclNetPlugin_v11, ncclNetPlugin_v12;

struct traffic traffic;
struct tally tally;

void rank_open(struct rank *rank, int version)
{
	static const struct abi_table *const tables[] = {
		&ncclNetPlugin_v6,  &ncclNetPlugin_v7,  &ncclNetPlugin_v8,  &ncclNetPlugin_v9,
		&ncclNetPlugin_v10, &ncclNetPlugin_v11, &ncclNetPlugin_v12,
	};

	rank->net = (struct net){ .table = tables[version - OLDEST_VERSION],
				  .version = version,
				  .traffic_class = NO_TRAFFIC_CLASS };
	rank->is_open = !net_init(&rank->net);
}

void rank_close(struct rank *rank)
{
	if (rank->is_open)
		net_close(&rank->net);
	rank->is_open = false;
}

static uint16_t draw_size(void)
{
	unsigned int largest = (unsigned int)traffic.largest;

	switch (roll(8)) {
	case 0:
		return 0;
	case 1:
		return roll(largest / 128 + 1) * 128;
	case 2:
		return roll(largest / 1024 + 1) * 1024;
	case 3:
	case 4:
		return roll(128);
	default:
		return roll(largest + 1);
	}
}

static struct message draw_message(unsigned int tags)
{
	struct message message = { .size = draw_size(), .tag = (int)roll(tags) - 1 };
	uint16_t other = draw_size();

	message.capacity = other > message.size || one_in(32) ? other : message.size;
	return message;
}

static void write_script(struct flow *flow)
{
	bool has_groups = audit_protocol_is_write() && flow->receiver.rank->net.version >= 9;
	unsigned int longest = has_groups && one_in(2) ? MAX_GROUP : 1, tags = 1 + roll(MAX_GROUP);

	for (int i = 0; i < flow->message_count; i++)
		flow->messages[i] = draw_message(tags);
	for (int i = 0; i < flow->message_count; i += flow->messages[i].group) {
		int group = 1 + (int)roll(longest), left = flow->message_count - i;

		flow->messages[i].group = group < left ? group : left;
	}
}

static void init_side(struct side *side, struct flow *flow, bool sends)
{
	side->flow = flow;
	side->end = (struct end){ .net = side->rank->net, .sends = sends };
	side->depth = 1 + (int)roll(one_in(4) ? MAX_DEPTH : 8);
	side->always_flushes = one_in(8);
	side->memory = audit_gpu_is_offered() && one_in(3) ? MEMORY_GPU : MEMORY_HOST;
}

void flow_open(struct flow *flow, int message_count)
{
	CHECK_INT(message_count, <=, MAX_MESSAGES);
	flow->message_count = message_count;
	flow->seed = (uint64_t)roll(UINT32_MAX) << 16;
	flow->older = traffic.newest;
	traffic.newest = flow;
	write_script(flow);
	init_side(&flow->sender, flow, true);
	init_side(&flow->receiver, flow, false);
	CHECK_OK(net_listen(&flow->receiver.end.net, flow->receiver.device, flow->handle,
			    &flow->listener));
}

static void print_side(const struct side *side)
{
	static const char *const states[] = { "connecting", "open", "failed", "closed" };

	fprintf(stderr, "  %s, v%d: %s, %d of %d messages finished, %d requests\n",
		side->end.sends ? "sender" : "receiver", side->end.net.version, states[side->state],
		side->finished, side->flow->message_count, side->job_count);
}

void flows_print(void)
{
	for (const struct flow *flow = traffic.newest; flow; flow = flow->older) {
		if (flow->sender.state == SIDE_CLOSED && flow->receiver.state == SIDE_CLOSED)
			continue;
		fprintf(stderr, "%s flow:\n", flow->may_fail ? "A disturbed" : "An undisturbed");
		print_side(&flow->sender);
		print_side(&flow->receiver);
	}
}

bool side_accepts(struct side *side, int result)
{
	if (!result)
		return true;
	if (!side->flow->may_fail)
		FAIL("a %s that nothing had disturbed failed with %d",
		     side->end.sends ? "sender" : "receiver", result);
	side->state = SIDE_FAILED;
	side->error = result;
	tally.failures++;
	traffic.events++;
	return false;
}

static void close_listener(struct flow *flow)
{
	CHECK_OK(net_close_listen(&flow->receiver.end.net, flow->listener));
	flow->listener = NULL;
}

static void shake_hands(struct side *side)
{
	struct flow *flow = side->flow;
	struct end *end = &side->end;
	const struct side *other = end->sends ? &flow->receiver : &flow->sender;

	if (!side_accepts(side, end->sends ? net_connect(&end->net, side->device, flow->handle,
							 &end->comm)
					   : net_accept(&end->net, flow->listener, &end->comm)))
		return;
	if (end->comm) {
		side->state = SIDE_OPEN;
		traffic.events++;
		if (!end->sends && one_in(2))
			close_listener(flow);
	} else if (flow->may_fail && other->state == SIDE_CLOSED && one_in(32)) {
		side_close(side, true); /* A peer that left in mid-handshake may never say so. */
	}
}

void side_forget(struct side *side)
{
	for (int i = 0; i < MAX_HOLDINGS; i++)
		if (side->holdings[i].area)
			holding_forget(side, &side->holdings[i]);
	side->state = SIDE_CLOSED;
	traffic.events++;
}

void side_close(struct side *side, bool tidily)
{
	bool deregisters = !one_in(4);

	tally.cut_off += side->job_count;
	for (int i = 0; i < MAX_HOLDINGS && deregisters; i++)
		if (side->holdings[i].area)
			holding_deregister(side, &side->holdings[i]);
	if (!tidily)
		return;
	CHECK_OK(net_close_comm(&side->end));
	if (!side->end.sends)
		close_listener(side->flow);
	side_forget(side);
}

/* Once a connection has reported an error, none of its requests may be left pending. */
static void check_requests_end(struct side *side)
{
	for (int i = 0; i < side->job_count; i++) {
		bool done;

		if (side->jobs[i].request)
			CHECK(net_test(&side->end.net, side->jobs[i].request, &done, 0, NULL) ||
			      done);
	}
}

static void move_messages(struct side *side)
{
	struct holding *holding = &side->holdings[roll(MAX_HOLDINGS)];

	if (holding->area && !holding->buffers && one_in(2))
		holding_deregister(side, holding);
	for (unsigned int posts = roll(one_in(4) ? 32 : 4); posts && side->state == SIDE_OPEN;
	     posts--)
		job_post(side);
	if (one_in(traffic.pause_odds))
		side->pause = roll(64);
	for (int tests = 2; tests && side->job_count && side->state == SIDE_OPEN; tests--)
		job_test(side, &side->jobs[one_in(2) ? 0 : roll(side->job_count)]);
}

void side_step(struct side *side)
{
	if (side->pause) {
		side->pause--;
	} else if (side->state == SIDE_CONNECTING) {
		shake_hands(side);
	} else if (side->state == SIDE_OPEN && side->finished < side->flow->message_count) {
		move_messages(side);
	} else if (side->state != SIDE_CLOSED && one_in(4)) {
		check_requests_end(side);
		side_close(side, true);
	}
}
