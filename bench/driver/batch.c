#include "batch.h"

void batch_begin(struct player *player, const struct place *place, const struct batch *batch)
{
	struct link *link = &player->link;

	link->send_comm = link->recv_comm = place->comm;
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

static int make_pass(struct flow *flow)
{
	if (flow->link->role == ROLE_CLIENT)
		return flow_post_sends(flow, flow->count) ? -1 : flow_test_send(flow);
	return flow_post_receives(flow) ? -1 : flow_test_receive(flow);
}

/* The first pass that achieves nothing ends the turn. */
static enum turn_result take_turn(void *argument)
{
	struct flow *flow = argument;

	while (!flow_is_done(flow)) {
		uint64_t before = progress_of(flow);

		if (make_pass(flow))
			return TURN_FAILED;
		if (progress_of(flow) == before)
			return TURN_UNFINISHED;
	}
	return TURN_FINISHED;
}

/* A receiver that goes first only posts: nothing can have arrived. */
static enum turn_result take_leading_turn(void *argument)
{
	struct flow *flow = argument;

	if (flow->link->role == ROLE_CLIENT || flow->posted)
		return take_turn(flow);
	return flow_post_receives(flow) ? TURN_FAILED : TURN_UNFINISHED;
}

int batch_finish(struct player *player, enum role first)
{
	enum role own = player->link.role;

	return baton_exchange(player->baton, own, first,
			      own == first ? take_leading_turn : take_turn, &player->flow);
}

int batch_play(struct player *player, const struct place *place, const struct batch *batch)
{
	batch_begin(player, place, batch);
	return batch_finish(player, batch->first);
}
