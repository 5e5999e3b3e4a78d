#include "transport/lane/lane.h"

uint8_t lane_working_rails(const struct lane *lane)
{
	uint8_t rails = 0;

	for (int rail = 0; rail < lane->iface_count; rail++)
		rails |= (uint8_t)(!lane->ifaces[rail].failure.cause << rail);
	return rails;
}

void lane_fail(struct lane *lane, struct failure failure)
{
	if (lane->failure.cause)
		return;
	lane->failure = failure;
	lane->is_draining = true;
	lane->events->lane_failed(lane);
}

enum status lane_report(const struct lane *lane)
{
	failure_log(&lane->failure, "making a connection", "");
	return failure_status(&lane->failure);
}
