/* A window's share of this rank's memory. Called without the lane's lock. */
#ifndef WEFT_TRANSPORT_API_WINDOW_H
#define WEFT_TRANSPORT_API_WINDOW_H

#include "transport/rma/group.h"

/* Registers this rank's part. It is not yet in the group's table. */
enum status window_open(struct group *group, const struct region_request *request,
			bool is_never_reset, struct window **window);

/* For one that no peer and no operation can reach any more. */
void window_free(struct group *group, struct window *window);

/* Closes a region of the group's, on the same terms. Returns false if the provider keeps it. */
bool group_release_region(struct group *group, struct region *region);

#endif
