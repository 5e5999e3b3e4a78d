#include "transport/api/room.h"

#include "base/log.h"
#include "transport/conn/request.h"
#include "transport/progress/progress.h"

void requests_make_room(struct connection *connection, uint32_t limit)
{
	struct lane *lane = connection->lane;

	if (connection->requests.open < MAX_REQUESTS_PER_CONNECTION &&
	    !lane->api.has_warned_of_limit) {
		log_warn("the limit of %u open requests on %s is reached, so more must wait until "
			 "some finish. If communicators share this lane, raise WEFT_MAX_LANES.",
			 limit, lane->device->name);
		lane->api.has_warned_of_limit = true;
	}
	lane_poll(lane);
}
