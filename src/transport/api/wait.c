#include "transport/api/wait.h"

#include "transport/progress/progress.h"

bool wait_a_little(struct lane *lane, uint64_t deadline)
{
	const struct timespec pause = { .tv_nsec = 20000 };
	bool progressed = lane_poll(lane);

	lane_unlock(lane);
	if (!progressed)
		nanosleep(&pause, NULL);
	lane_lock(lane);
	return !lane->closed && clock_ns() < deadline;
}
