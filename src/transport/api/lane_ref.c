#include "transport/api/lane_ref.h"

#include <stdlib.h>

#include "base/log.h"
#include "transport/api/lane_life.h"

static bool is_draining(struct lane *lane)
{
	lane_lock(lane);

	bool result = lane->is_draining;

	lane_unlock(lane);
	return result;
}

/* An abort that is about to close the lane has marked it as draining, under the same lock. */
static bool join(struct lane *lane)
{
	lane_lock(lane);

	bool joined = !lane->is_draining;

	lane->api.sharing.ref_count += joined;
	lane_unlock(lane);
	return joined;
}

/* What decides whether a lane can take another communicator, and how well. */
struct candidate {
	struct lane *lane; /* NULL if there is none */
	bool is_suitable;  /* of the right traffic class, and no abort has left anything in it */
	uint8_t working_rails;
};

static struct candidate inspect(struct lane *lane, enum traffic_class traffic_class)
{
	lane_lock(lane);

	struct candidate candidate = {
		.lane = lane->is_draining ? NULL : lane,
		.is_suitable = lane->api.sharing.traffic_class == traffic_class &&
			       !lane->api.revoke.is_exposed,
		.working_rails = lane_working_rails(lane),
	};

	lane_unlock(lane);
	return candidate;
}

/*
 * The least crowded lane, of the suitable ones if there are any. On tcp lanes are never shared:
 * every abort closes one, and they are not scarce.
 */
static struct candidate find_candidate(struct device *device, enum traffic_class traffic_class)
{
	struct candidate best = { 0 };

	if (device->provider->is_software)
		return best;
	list_for_each(node, &device->lanes) {
		struct candidate next =
			inspect(owner_of(node, struct lane, api.sharing.in_device), traffic_class);

		if (next.lane &&
		    (!best.lane || next.is_suitable > best.is_suitable ||
		     (next.is_suitable == best.is_suitable &&
		      next.lane->api.sharing.ref_count < best.lane->api.sharing.ref_count)))
			best = next;
	}
	return best;
}

/*
 * Only on efa-direct can an abort stop its own transfers, and no others, whatever the peer does.
 * Elsewhere a communicator shares a lane only if it can have none of its own.
 */
static bool has_enough_lanes(const struct device *device)
{
	return device->provider->is_efa_direct && device->lane_count >= device->settings->max_lanes;
}

static enum status open_own(struct device *device, enum traffic_class traffic_class,
			    uint8_t vital_rails, struct lane **lane)
{
	enum status status = lane_open(device, traffic_class, vital_rails, lane);

	if (status || !*lane)
		return status;
	lane_lock(*lane);
	(*lane)->api.sharing.ref_count = 1;
	lane_unlock(*lane);
	list_append(&device->lanes, &(*lane)->api.sharing.in_device);
	device->lane_count++;
	return STATUS_OK;
}

static enum status join_or_open(struct device *device, enum traffic_class traffic_class,
				struct lane **lane)
{
	/* An abort may start to drain a lane between finding and joining it. */
	for (;;) {
		struct candidate candidate = find_candidate(device, traffic_class);

		if (!candidate.lane || !candidate.is_suitable || !has_enough_lanes(device)) {
			enum status status =
				open_own(device, traffic_class, candidate.working_rails, lane);

			if (status || *lane)
				return status;
		}
		*lane = candidate.lane;
		if (*lane && join(*lane))
			return STATUS_OK;
	}
}

static enum status find_or_create(const struct communicator *communicator, struct device *device,
				  struct lane_ref **found)
{
	list_for_each(node, &device->lane_refs) {
		*found = owner_of(node, struct lane_ref, link);
		if ((*found)->communicator.id == communicator->id &&
		    (*found)->communicator.traffic_class == communicator->traffic_class &&
		    (*found)->communicator.exact_sizes == communicator->exact_sizes &&
		    !is_draining((*found)->lane))
			return STATUS_OK;
	}

	struct lane_ref *ref = calloc(1, sizeof(*ref));

	if (!ref) {
		log_warn("cannot start using %s: out of memory.", device->name);
		return STATUS_SYSTEM;
	}

	enum status status = join_or_open(device, communicator->traffic_class, &ref->lane);

	if (status) {
		free(ref);
		return status;
	}
	ref->communicator = *communicator;
	ref->has_ended = communicator->has_ended;
	list_append(&device->lane_refs, &ref->link);
	*found = ref;
	return STATUS_OK;
}

enum status lane_ref_acquire(const struct communicator *communicator, struct device *device,
			     struct lane_ref **ref)
{
	pthread_mutex_lock(&device->lock);

	enum status status = find_or_create(communicator, device, ref);

	if (!status) {
		(*ref)->users++;
		(*ref)->thread = communicator->thread;
	}
	pthread_mutex_unlock(&device->lock);
	return status;
}

void lane_ref_retain(struct lane_ref *ref)
{
	pthread_mutex_lock(&ref->lane->device->lock);
	ref->users++;
	pthread_mutex_unlock(&ref->lane->device->lock);
}

/* Returns whether the lane is now empty. */
static bool leave(struct lane_ref *ref)
{
	struct lane *lane = ref->lane;

	list_remove(&ref->link);
	free(ref);
	lane_lock(lane);

	bool empty = --lane->api.sharing.ref_count == 0;

	lane_unlock(lane);
	if (empty) {
		list_remove(&lane->api.sharing.in_device);
		lane->device->lane_count--;
	}
	return empty;
}

void lane_ref_release(struct lane_ref *ref)
{
	struct lane *lane = ref->lane;
	struct device *device = lane->device;
	bool lane_is_empty = false;

	pthread_mutex_lock(&device->lock);
	if (--ref->users == 0 &&
	    (!ref->communicator.ends_explicitly || ref->has_ended || is_draining(lane)))
		lane_is_empty = leave(ref);
	pthread_mutex_unlock(&device->lock);
	if (lane_is_empty)
		lane_destroy(lane);
}

struct lane_ref *lane_ref_end_next(const struct communicator *communicator, struct device *device,
				   bool *is_unused)
{
	struct lane_ref *found = NULL;

	pthread_mutex_lock(&device->lock);
	list_for_each(node, &device->lane_refs) {
		struct lane_ref *ref = owner_of(node, struct lane_ref, link);

		if (ref->communicator.id == communicator->id && !ref->has_ended) {
			ref->has_ended = true;
			*is_unused = !ref->thread || ref->thread == communicator->thread;
			ref->users++;
			found = ref;
			break;
		}
	}
	pthread_mutex_unlock(&device->lock);
	return found;
}

struct lane_ref *lane_ref_orphan_next(uint64_t thread, struct device *device, bool *has_ended)
{
	struct lane_ref *found = NULL;

	pthread_mutex_lock(&device->lock);
	list_for_each(node, &device->lane_refs) {
		struct lane_ref *ref = owner_of(node, struct lane_ref, link);

		if (ref->thread == thread) {
			ref->thread = 0;
			*has_ended = ref->has_ended;
			ref->users++;
			found = ref;
			break;
		}
	}
	pthread_mutex_unlock(&device->lock);
	return found;
}
