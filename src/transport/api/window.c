#include "transport/api/window.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "transport/api/collective.h"
#include "transport/api/one_sided.h"
#include "transport/api/revoke.h"
#include "transport/api/wait.h"
#include "transport/conn/handshake_tx.h"
#include "transport/rma/publish.h"
#include "transport/rma/request.h"
#include "transport/rma/totals.h"

/* An endpoint that could not be closed may still use the region, so it is never closed either. */
bool group_release_region(struct group *group, struct region *region)
{
	if (group->lane->is_abandoned) {
		region_abandon(region);
		return false;
	}
	if (!region_release(region))
		revoke_lane(group->lane);
	return true;
}

void window_free(struct group *group, struct window *window)
{
	cpu_view_close(&window->view);
	totals_release(window->totals);
	if (window->region)
		group_release_region(group, window->region);
	free(window);
}

static enum status open_memory(struct group *group, const struct region_request *request,
			       bool is_never_reset, struct window *window)
{
	struct device *device = group->lane->device;
	struct window_part *own = &window->parts[group->loopback->rank];
	enum status status = region_acquire(&device->regions, request,
					    owner_of_group(group)->region_owner, &window->region);

	if (status)
		return status;
	window->size = own->size = request->length;
	own->address = (uintptr_t)request->start + window->region->remote_bias;
	for (int rail = 0; rail < device->rail_count; rail++)
		own->keys[rail] = window->region->on_rail[rail].key;
	cpu_view_open(&window->view, &device->regions, device->settings, request);
	/* Without totals each word is read first, which is slower but as right. */
	if (is_never_reset && request->on_gpu)
		window->totals = totals_acquire(request->start, request->length);
	return STATUS_OK;
}

enum status window_open(struct group *group, const struct region_request *request,
			bool is_never_reset, struct window **opened)
{
	*opened = NULL;
	if (request->length && (!request->start || request->length > -(uintptr_t)request->start)) {
		log_warn("cannot register %zu bytes at %p, which is no range of memory.",
			 request->length, request->start);
		return STATUS_ARGUMENT;
	}

	struct window *window =
		calloc(1, sizeof(*window) + (group->ranks + 1) * sizeof(window->parts[0]));

	if (!window) {
		log_warn("cannot register a window: out of memory.");
		return STATUS_SYSTEM;
	}

	enum status status =
		request->length ? open_memory(group, request, is_never_reset, window) : STATUS_OK;

	if (status)
		free(window);
	else
		*opened = window;
	return status;
}

/* Called with the lock, and returns without it. */
static void remove_and_unlock(struct group *group, struct window *window)
{
	bool has_failed = group->failure.cause;

	group_remove_window(group, window);
	lane_unlock(group->lane);
	/* Its operations were left unfinished, and peers may not have heard yet. */
	if (has_failed)
		revoke_lane(group->lane);
	window_free(group, window);
}

enum status window_register(struct group *group, enum status status, struct region_request *request,
			    bool is_never_reset, uint64_t *id)
{
	struct window *window = NULL;

	*id = 0;
	request->access = ACCESS_WINDOW;
	pthread_mutex_lock(&owner_of_group(group)->collective);
	if (!status)
		status = window_open(group, request, is_never_reset, &window);
	lane_lock(group->lane);
	status = collective_exchange(group, status, window);
	assert(status || window); /* The exchange fails if any rank has. */
	if (!status)
		*id = group->salt + window->number;
	if (status && window)
		remove_and_unlock(group, window);
	else
		lane_unlock(group->lane);
	pthread_mutex_unlock(&owner_of_group(group)->collective);
	return status;
}

static bool is_in_use(struct group *group, const struct window *window)
{
	for (uint32_t rank = 0; rank <= group->ranks; rank++)
		if (link_uses_window(group->links[rank], window))
			return true;
	return publish_is_pending(group, window);
}

/* Whether all that the rank ever sends to the window has arrived, and has been acted on. */
static bool has_let_go(const struct link *link)
{
	return link_has_left(link) || (link->answered.turn == link->group->withdrawal.turn &&
				       link->target.retired >= link->answered.sent);
}

/* Asks every rank to stop using this rank's part, and returns whether all have. */
static bool withdraw(struct group *group, struct window *window)
{
	struct group_owner *owner = owner_of_group(group);
	uint64_t deadline = group_deadline(group);
	uint32_t rank = 0;

	group->withdrawal.turn++;
	group->withdrawal.window = window->number;
	for (uint32_t i = 0; i < group->ranks; i++)
		if (!group->links[i]->connection.is_ending)
			handshake_send(&group->links[i]->connection, WIRE_WITHDRAW);
	do {
		while (rank < group->ranks && has_let_go(group->links[rank]))
			rank++;
	} while (!group->failure.cause && (rank < group->ranks || is_in_use(group, window)) &&
		 !group_is_aborted(group) && wait_a_little(group->lane, deadline));
	owner->is_impatient = rank < group->ranks;
	return rank == group->ranks;
}

/* Earlier gets into other windows may still need a flush, and any GPU window will do for it. */
static void offer_for_flushes(struct hash_node *node, void *argument)
{
	struct group *group = argument;
	struct window *window = owner_of(node, struct window, node);

	if (!window->is_closing && window->region && window->region->on_gpu)
		group->flush_window = window;
}

enum status window_deregister(struct group *group, uint64_t id)
{
	struct lane *lane = group->lane;

	pthread_mutex_lock(&owner_of_group(group)->collective);
	lane_lock(lane);

	struct window *window = group_find_window(group, id - group->salt);

	if (!window || window == group->mailbox) {
		lane_unlock(lane);
		pthread_mutex_unlock(&owner_of_group(group)->collective);
		log_warn("cannot deregister window %#" PRIx64
			 ": it is already deregistered, or belongs to another group.",
			 id);
		return STATUS_ARGUMENT;
	}
	window->is_closing = true;
	if (group->flush_window == window) {
		group->flush_window = NULL;
		hash_visit(&group->windows, offer_for_flushes, group);
	}

	bool is_unreachable = withdraw(group, window) || !window->region;

	if (group->failure.cause || is_in_use(group, window) ||
	    (!is_unreachable && !lane->provider->is_efa_direct))
		group_fail(group, NULL, (struct failure){ .cause = CAUSE_DEREGISTERED });
	else if (!is_unreachable)
		revoke_keys(lane, window->region);
	remove_and_unlock(group, window);
	pthread_mutex_unlock(&owner_of_group(group)->collective);
	return STATUS_OK;
}
