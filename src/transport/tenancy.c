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

/* The least crowded lane, once the device has all that it may have. */
static struct lane *lane_to_share(struct device *device, enum traffic_class traffic_class)
{
	struct lane *best = NULL;
	uint64_t lanes = 0;

	/* On tcp every abort closes the lane, and endpoints are not scarce. */
	if (device->provider->is_software)
		return NULL;
	list_for_each(node, &device->lanes) {
		struct lane *lane = owner_of(node, struct lane, in_device);

		lanes++;
		if (lane->traffic_class == traffic_class && !is_retired(lane) &&
		    (!best || lane->tenants < best->tenants))
			best = lane;
	}
	return lanes >= device->settings->max_lanes ? best : NULL;
}

static enum status join_or_open(struct device *device, enum traffic_class traffic_class,
				struct lane **lane)
{
	*lane = lane_to_share(device, traffic_class);
	if (*lane && join(*lane))
		return STATUS_OK;

	enum status status = lane_open(device, traffic_class, lane);

	if (status)
		return status;
	lane_lock(*lane);
	(*lane)->tenants = 1;
	lane_unlock(*lane);
	list_append(&device->lanes, &(*lane)->in_device);
	return STATUS_OK;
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
	list_append(&device->tenancies, &tenancy->link);
	*found = tenancy;
	return STATUS_OK;
}

enum status tenancy_acquire(const struct communicator *communicator, struct device *device,
			    struct tenancy **tenancy)
{
	pthread_mutex_lock(&device->lock);

	enum status status = find_or_create(communicator, device, tenancy);

	if (!status)
		(*tenancy)->users++;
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
	if (empty)
		list_remove(&lane->in_device);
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

struct tenancy *tenancy_end_next(const struct communicator *communicator, struct device *device)
{
	struct tenancy *found = NULL;

	pthread_mutex_lock(&device->lock);
	list_for_each(node, &device->tenancies) {
		struct tenancy *tenancy = owner_of(node, struct tenancy, link);

		if (tenancy->communicator.id == communicator->id && !tenancy->has_ended) {
			tenancy->has_ended = true;
			tenancy->users++;
			found = tenancy;
			break;
		}
	}
	pthread_mutex_unlock(&device->lock);
	return found;
}
