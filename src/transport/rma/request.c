#include "transport/rma/request.h"

#include <stdlib.h>

enum { REQUESTS_PER_BLOCK = 512 };

struct block {
	struct list in_group;
	struct rma_request requests[REQUESTS_PER_BLOCK];
};

bool rma_requests_grow(struct group *group)
{
	struct block *block = malloc(sizeof(*block));

	if (!block) {
		group_fail(group, NULL, (struct failure){ .cause = CAUSE_NO_MEMORY });
		return false;
	}
	list_append(&group->request_blocks, &block->in_group);
	for (size_t i = 0; i < LENGTH(block->requests); i++)
		list_append(&group->free_requests, &block->requests[i].in_link);
	return true;
}

void rma_requests_destroy(struct group *group)
{
	list_for_each_safe(node, &group->request_blocks)
		free(owner_of(node, struct block, in_group));
}

bool link_uses_window(const struct link *link, const struct window *window)
{
	list_for_each(node, &link->origin.requests) {
		const struct rma_request *request = owner_of(node, struct rma_request, in_link);

		if (request->local.window == window || request->remote.window == window ||
		    request->signal.window == window)
			return true;
	}
	return false;
}
