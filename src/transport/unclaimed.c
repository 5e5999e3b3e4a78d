#include "transport/unclaimed.h"

#include "transport/request.h"

#define SUSPECT_PATIENCE (3 * SECOND)

void unclaimed_note(struct lane *lane, const struct port *port, struct fabric_error error)
{
	if (!port->queue.events || !lane->writes)
		return;
	for (uint32_t i = 0; i < lane->operations.touched; i++) {
		struct operation *operation = pool_entry(&lane->operations, i);

		if (operation->kind == OPERATION_TRANSFER && operation->route->port == port)
			operation->suspect = true;
	}
	lane->suspicion = failure_of_fabric("a first write", port->rail, error);
	lane->suspects_deadline = clock_ns() + SUSPECT_PATIENCE;
}

void unclaimed_check(struct lane *lane)
{
	struct fabric_error error;

	for (int i = 0; i < lane->port_count; i++)
		if (queue_read_event(&lane->ports[i].queue, &error))
			unclaimed_note(lane, &lane->ports[i], error);
	if (!lane->suspects_deadline || clock_ns() < lane->suspects_deadline)
		return;
	lane->suspects_deadline = 0;
	for (uint32_t i = 0; i < lane->operations.touched; i++) {
		struct operation *operation = pool_entry(&lane->operations, i);

		if (operation->kind == OPERATION_TRANSFER && operation->suspect)
			request_fail(operation->request, lane->suspicion);
	}
}
