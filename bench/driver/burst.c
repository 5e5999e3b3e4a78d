#include "burst.h"

#include <unistd.h>

#include "cli/perf/proxy.h"

/* A plugin may publish signals on a thread of its own. It gets this long after each pass. */
enum { PUBLISHER_NAP_US = 200, PUBLISHER_NAPS = 10 };

struct target {
	struct group *group;
	enum signal_kind kind;
	uint64_t awaited;
};

/* A turn is one of NCCL's passes, so that no end pays for waiting. */
static enum turn_result send_pass(void *argument)
{
	struct group *group = argument;

	if (proxy_post(group, ROLE_SERVER, UINT64_MAX) || proxy_poll(group))
		return TURN_FAILED;
	return proxy_is_done(group, ROLE_SERVER) ? TURN_FINISHED : TURN_UNFINISHED;
}

static enum turn_result receive_pass(void *argument)
{
	const struct target *target = argument;
	struct group *group = target->group;

	if (proxy_poll(group))
		return TURN_FAILED;
	for (int i = 0; i < PUBLISHER_NAPS; i++, usleep(PUBLISHER_NAP_US)) {
		if (proxy_read_signals(group, ROLE_CLIENT, target->kind))
			return TURN_FAILED;
		if (group->partners[ROLE_CLIENT].signals_seen[target->kind] == target->awaited)
			return TURN_FINISHED;
	}
	return TURN_UNFINISHED;
}

int burst_play(struct group *group, struct baton *baton, const struct series *series)
{
	struct target target = { group, series->signal, series->signals_each ? series->count : 1 };

	if (group->rank == ROLE_SERVER) {
		target.awaited += group->partners[ROLE_CLIENT].signals_seen[series->signal];
		return baton_exchange(baton, ROLE_SERVER, ROLE_CLIENT, receive_pass, &target);
	}
	buffer_divide(&group->outgoing, series->size);
	buffer_divide(&group->incoming, series->size);
	proxy_begin(group, ROLE_SERVER, series);
	return baton_exchange(baton, ROLE_CLIENT, ROLE_CLIENT, send_pass, group);
}
