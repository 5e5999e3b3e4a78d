#include "fabric/anchor.h"

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdlib.h>

struct binding {
	struct anchor *anchor;
	struct list link;
	struct fid_mr *region; /* NULL once closed */
};

void anchor_open(struct anchor *anchor, struct fid_ep *endpoint)
{
	*anchor = (struct anchor){ .lock = PTHREAD_MUTEX_INITIALIZER, .endpoint = endpoint };
	list_init(&anchor->bindings);
}

static int close_region(struct binding *binding, struct rail *rail)
{
	struct fid_mr *region = binding->region;

	binding->region = NULL;
	list_remove(&binding->link);
	return region ? rail_close_object(rail, &region->fid, "a memory region") : 0;
}

void anchor_close(struct anchor *anchor, struct rail *rail)
{
	if (!anchor->endpoint)
		return;
	pthread_mutex_lock(&anchor->lock);
	anchor->endpoint = NULL;
	list_for_each_safe(node, &anchor->bindings)
		close_region(owner_of(node, struct binding, link), rail);
	pthread_mutex_unlock(&anchor->lock);
}

static int attach(struct binding *binding, struct registration *registration)
{
	struct anchor *anchor = binding->anchor;
	int error = fi_mr_bind(binding->region, &anchor->endpoint->fid, 0);

	if (!error)
		error = fi_mr_enable(binding->region);
	if (error)
		return error;
	/* The key exists only now, and once the lock is gone the region may be too. */
	registration->key = fi_mr_key(binding->region);
	registration->descriptor = fi_mr_desc(binding->region);
	list_append(&anchor->bindings, &binding->link);
	return 0;
}

int binding_open(struct registration *registration, struct anchor *anchor, struct rail *rail)
{
	struct binding *binding = malloc(sizeof(*binding));

	if (!binding) {
		registration_close(registration, rail);
		return -FI_ENOMEM;
	}
	*binding = (struct binding){ .anchor = anchor, .region = registration->fid };
	list_init(&binding->link);
	registration->fid = NULL;
	pthread_mutex_lock(&anchor->lock);

	int error = anchor->endpoint ? attach(binding, registration) : 0;

	if (error)
		close_region(binding, rail); /* It may be bound, and so hold the endpoint open. */
	pthread_mutex_unlock(&anchor->lock);
	if (error)
		free(binding);
	else
		registration->binding = binding;
	return error;
}

int binding_close(struct binding *binding, struct rail *rail)
{
	pthread_mutex_lock(&binding->anchor->lock);

	int error = close_region(binding, rail);

	pthread_mutex_unlock(&binding->anchor->lock);
	free(binding);
	return error;
}
