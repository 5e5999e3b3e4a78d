#include "transport/conn/transfer.h"

#include "transport/lane/refusal.h"

struct failure transfer_failure(const struct operation *operation, struct fabric_error error)
{
	const struct request *request = operation->request;
	const struct rail *rail = operation->route->iface->rail;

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
	route->iface->counts.errors += error != POST_REFUSED;
	route->iface->counts.retries += error == POST_REFUSED;
	if (error != POST_REFUSED)
		request_fail(request, failure);
	return error;
}

void transfer_fail(struct lane *lane, struct operation *operation, struct failure failure)
{
	struct request *request = operation->request;

	request_fail(request, failure);
	transfer_return(lane, operation);
	request_settle(lane, request);
}
