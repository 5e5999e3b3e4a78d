#include "transport/tenancy.h"

#include <stdlib.h>

#include "base/log.h"

static bool is_retired(struct lane *lane)
{
	lane_lock(lane);

	bool retired = lane->retired;

	lane_unlock(lane);
	return retired;
}

/* A fence that has seen one tenant has retired the lane, under the same lock. */
static bool join(struct lane *lane)
{
	lane_lock(lane);

	bool joined = !lane->retired;

	lane->tenants += joined;
	lane_unlock(lane);
	return joined;
}

/* What decides whether a lane can take another communicator, and how well. */
struct vacancy {
	struct lane *lane; /* NULL if there is none */
	bool is_suitable;  /* of the right traffic class, and no abort has left anything in it */
	uint8_t working_rails;
};

static struct vacancy inspect(struct lane *lane, enum traffic_class traffic_class)
{
	lane_lock(lane);

	struct vacancy vacancy = {
		.lane = lane->retired ? NULL : lane,
		.is_suitable = lane->traffic_class == traffic_class && !lane->is_exposed,
		.working_rails = lane_working_rails(lane),
	};

	lane_unlock(lane);
	return vacancy;
}

/* The least crowded of the best kind. On tcp every abort closes the lane, and none is scarce. */
static struct vacancy find_vacancy(struct device *device, enum traffic_class traffic_class)
{
	struct vacancy best = { 0 };

	if (device->provider->is_software)
		return best;
	list_for_each(node, &device->lanes) {
		struct vacancy next =
			inspect(owner_of(node, struct lane, in_device), traffic_class);

		if (next.lane && (!best.lane || next.is_suitable > best.is_suitable ||
				  (next.is_suitable == best.is_suitable &&
				   next.lane->tenants < best.lane->tenants)))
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
	return device->provider->is_bare && device->lane_count >= device->settings->max_lanes;
}

static enum status open_own(struct device *device, enum traffic_class traffic_class,
			    uint8_t vital_rails, struct lane **lane)
{
	enum status status = lane_open(device, traffic_class, vital_rails, lane);

	if (status || !*lane)
		return status;
	lane_lock(*lane);
	(*lane)->tenants = 1;
	lane_unlock(*lane);
	list_append(&device->lanes, &(*lane)->in_device);
	device->lane_count++;
	return STATUS_OK;
}

static enum status join_or_open(struct device *device, enum traffic_class traffic_class,
				struct lane **lane)
{
	/* An abort may retire a lane between finding and joining it. */
	for (;;) {
		struct vacancy vacancy = find_vacancy(device, traffic_class);

		if (!vacancy.lane || !vacancy.is_suitable || !has_enough_lanes(device)) {
			enum status status =
				open_own(device, traffic_class, vacancy.working_rails, lane);

			if (status || *lane)
				return status;
		}
		*lane = vacancy.lane;
		if (*lane && join(*lane))
			return STATUS_OK;
	}
}

static enum status find_or_create(const struct communicator *communicator, struct device *device,
				  struct tenancy **found)
{
	list_for_each(node, &device->tenancies) {
		*found = owner_of(node, struct tenancy, link);
		if ((*found)->communicator.id == communicator->id &&
		    (*found)->communicator.traffic_class == communicator->traffic_class &&
		    (*found)->communicator.exact_sizes == communicator->exact_sizes &&
		    !is_retired((*found)->lane))
			return STATUS_OK;
	}

	struct tenancy *tenancy = calloc(1, sizeof(*tenancy));

	if (!tenancy) {
		log_warn("cannot start using %s: out of memory.", device->name);
		return STATUS_SYSTEM;
	}

	enum status status = join_or_open(device, communicator->traffic_class, &tenancy->lane);

	if (status) {
		free(tenancy);
		return status;
	}
	tenancy->communicator = *communicator;
	tenancy->has_ended = communicator->has_ended;
	list_append(&device->tenancies, &tenancy->link);
	*found = tenancy;
	return STATUS_OK;
}

enum status tenancy_acquire(const struct communicator *communicator, struct device *device,
			    struct tenancy **tenancy)
{
	pthread_mutex_lock(&device->lock);

	enum status status = find_or_create(communicator, device, tenancy);

	if (!status) {
		(*tenancy)->users++;
		(*tenancy)->thread = communicator->thread;
	}
	pthread_mutex_unlock(&device->lock);
	return status;
}

void tenancy_retain(struct tenancy *tenancy)
{
	pthread_mutex_lock(&tenancy->lane->device->lock);
	tenancy->users++;
	pthread_mutex_unlock(&tenancy->lane->device->lock);
}

/* Returns whether the lane is now empty. */
static bool leave(struct tenancy *tenancy)
{
	struct lane *lane = tenancy->lane;

	list_remove(&tenancy->link);
	free(tenancy);
	lane_lock(lane);

	bool empty = --lane->tenants == 0;

	lane_unlock(lane);
	if (empty) {
		list_remove(&lane->in_device);
		lane->device->lane_count--;
	}
	return empty;
}

void tenancy_release(struct tenancy *tenancy)
{
	struct lane *lane = tenancy->lane;
	struct device *device = lane->device;
	bool lane_is_empty = false;

	pthread_mutex_lock(&device->lock);
	if (--tenancy->users == 0 &&
	    (!tenancy->communicator.ends_explicitly || tenancy->has_ended || is_retired(lane)))
		lane_is_empty = leave(tenancy);
	pthread_mutex_unlock(&device->lock);
	if (lane_is_empty)
		lane_destroy(lane);
}

struct tenancy *tenancy_end_next(const struct communicator *communicator, struct device *device,
				 bool *is_deserted)
{
	struct tenancy *found = NULL;

	pthread_mutex_lock(&device->lock);
	list_for_each(node, &device->tenancies) {
		struct tenancy *tenancy = owner_of(node, struct tenancy, link);

		if (tenancy->communicator.id == communicator->id && !tenancy->has_ended) {
			tenancy->has_ended = true;
			*is_deserted = !tenancy->thread || tenancy->thread == communicator->thread;
			tenancy->users++;
			found = tenancy;
			break;
		}
	}
	pthread_mutex_unlock(&device->lock);
	return found;
}

struct tenancy *tenancy_orphan_next(uint64_t thread, struct device *device, bool *has_ended)
{
	struct tenancy *found = NULL;

	pthread_mutex_lock(&device->lock);
	list_for_each(node, &device->tenancies) {
		struct tenancy *tenancy = owner_of(node, struct tenancy, link);

		if (tenancy->thread == thread) {
			tenancy->thread = 0;
			*has_ended = tenancy->has_ended;
			tenancy->users++;
			found = tenancy;
			break;
		}
	}
	pthread_mutex_unlock(&device->lock);
	return found;
}
