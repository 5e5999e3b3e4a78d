#include "fabric/bound_regions.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

struct binding {
	struct bound_regions *bound_regions;
	struct list link;
	struct fid_mr *region; /* NULL once closed */
};

void bound_regions_open(struct bound_regions *bound_regions, struct fid_ep *endpoint)
{
	*bound_regions =
		(struct bound_regions){ .lock = PTHREAD_MUTEX_INITIALIZER, .endpoint = endpoint };
	list_init(&bound_regions->bindings);
}

static int close_region(struct binding *binding, struct rail *rail)
{
	struct fid_mr *region = binding->region;

	binding->region = NULL;
	list_remove(&binding->link);
	return region ? rail_close_object(rail, &region->fid, "a memory region") : 0;
}

void bound_regions_close(struct bound_regions *bound_regions, struct rail *rail)
{
	if (!bound_regions->endpoint)
		return;
	pthread_mutex_lock(&bound_regions->lock);
	bound_regions->endpoint = NULL;
	list_for_each_safe(node, &bound_regions->bindings)
		close_region(owner_of(node, struct binding, link), rail);
	pthread_mutex_unlock(&bound_regions->lock);
}

static int attach(struct binding *binding, struct registration *registration)
{
	struct bound_regions *bound_regions = binding->bound_regions;
	int error = fi_mr_bind(binding->region, &bound_regions->endpoint->fid, 0);

	if (!error)
		error = fi_mr_enable(binding->region);
	if (error)
		return error;
	/* The key exists only now, and once the lock is gone the region may be too. */
	registration->key = fi_mr_key(binding->region);
	registration->descriptor = fi_mr_desc(binding->region);
	list_append(&bound_regions->bindings, &binding->link);
	return 0;
}

int binding_open(struct registration *registration, struct bound_regions *bound_regions,
		 struct rail *rail)
{
	struct binding *binding = malloc(sizeof(*binding));

	if (!binding) {
		registration_close(registration, rail);
		return -FI_ENOMEM;
	}
	*binding = (struct binding){ .bound_regions = bound_regions, .region = registration->fid };
	list_init(&binding->link);
	registration->fid = NULL;
	pthread_mutex_lock(&bound_regions->lock);

	int error = bound_regions->endpoint ? attach(binding, registration) : 0;

	if (error)
		close_region(binding, rail); /* It may be bound, and so hold the endpoint open. */
	pthread_mutex_unlock(&bound_regions->lock);
	if (error)
		free(binding);
	else
		registration->binding = binding;
	return error;
}

int binding_close(struct binding *binding, struct rail *rail)
{
	pthread_mutex_lock(&binding->bound_regions->lock);

	int error = close_region(binding, rail);

	pthread_mutex_unlock(&binding->bound_regions->lock);
	free(binding);
	return error;
}
