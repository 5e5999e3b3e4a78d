#include "transport/transfer.h"

struct failure transfer_failure(const struct operation *operation, struct fabric_error error)
{
	const struct request *request = operation->request;
	const struct rail *rail = operation->route->port->rail;

	if (operation->kind == OPERATION_TAGGED_RECEIVE)
		return failure_of_fabric("a receive", rail, error);
	if (request->kind == REQUEST_SEND)
		return failure_of_fabric(rail->provider->protocol == PROTOCOL_WRITE ? "a write"
										    : "a send",
					 rail, error);
	return (struct failure){
		.cause = CAUSE_OWN_NIC,
		.what = request->kind == REQUEST_FLUSH ? "a flush" : "a copy into GPU memory",
		.rail = rail,
		.error = error,
	};
}

int transfer_not_posted(struct operation *operation, int error)
{
	struct request *request = operation->request;
	struct route *route = operation->route;
	struct lane *lane = request->connection->lane;

	if (error == POST_REFUSED && operation->kind == OPERATION_TRANSFER)
		error = route_note_refusal(route, lane->device->settings->peer_timeout * SECOND);

	struct failure failure =
		transfer_failure(operation, (struct fabric_error){ .code = error });

	transfer_return(lane, operation); /* No completion will come. */
	route->port->counts.errors += error != POST_REFUSED;
	route->port->counts.retries += error == POST_REFUSED;
	if (error != POST_REFUSED)
		request_fail(request, failure);
	return error;
}

void transfer_fail(struct lane *lane, struct operation *operation, struct failure failure)
{
	request_fail(operation->request, failure);
	transfer_complete(lane, operation);
}
