#include "batch.h"

void batch_begin(struct player *player, const struct place *place, const struct batch *batch)
{
	struct link *link = &player->link;

	link->send_comm = link->recv_comm = place->comm;
	for (int i = 0; i < MAX_DEPTH; i++)
		player->regions[i] = place->region;
	player->buffer.region = place->region;
	player->buffer.slot_count = MAX_DEPTH;
	buffer_divide(&player->buffer, batch->size);
	player->flow = (struct flow){
		.link = link,
		.buffer = &player->buffer,
		.flush = link->nccl_would_flush,
		.count = batch->depth,
	};
}

static uint64_t progress_of(const struct flow *flow)
{
	return flow->posted + flow->arrived + flow->done;
}

/* A flow knows only one region, so it is shown one message at a time, until one is refused. */
static int post_all(struct player *player)
{
	struct flow *flow = &player->flow;
	uint64_t depth = flow->count;
	int error = 0;

	for (uint64_t next = flow->posted; next < depth && next == flow->posted && !error; next++) {
		player->buffer.region = player->regions[next];
		flow->count = next + 1;
		error = flow->link->role == ROLE_CLIENT ? flow_post_sends(flow, flow->count)
							: flow_post_receives(flow);
	}
	flow->count = depth;
	return error;
}

static int make_pass(struct player *player)
{
	struct flow *flow = &player->flow;

	if (post_all(player))
		return -1;
	if (flow->link->role == ROLE_CLIENT)
		return flow_test_send(flow);
	player->buffer.region = player->regions[flow->arrived % MAX_DEPTH]; /* for its flush */
	return flow_test_receive(flow);
}

/* The first pass that achieves nothing ends the turn. */
static enum turn_result take_turn(void *argument)
{
	struct player *player = argument;
	const struct flow *flow = &player->flow;

	while (!flow_is_done(flow)) {
		uint64_t before = progress_of(flow);

		if (make_pass(player))
			return TURN_FAILED;
		if (progress_of(flow) == before)
			return TURN_UNFINISHED;
	}
	return TURN_FINISHED;
}

/* A receiver that goes first only posts: nothing can have arrived. */
static enum turn_result take_leading_turn(void *argument)
{
	struct player *player = argument;

	if (player->link.role == ROLE_CLIENT || player->flow.posted)
		return take_turn(player);
	return post_all(player) ? TURN_FAILED : TURN_UNFINISHED;
}

int batch_finish(struct player *player, enum role first)
{
	enum role own = player->link.role;

	return baton_exchange(player->baton, own, first,
			      own == first ? take_leading_turn : take_turn, player);
}

int batch_play(struct player *player, const struct place *place, const struct batch *batch)
{
	batch_begin(player, place, batch);
	return batch_finish(player, batch->first);
}
