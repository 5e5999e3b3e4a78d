#include "transport/transfer.h"

const char *transfer_name(const struct operation *operation)
{
	const struct request *request = operation->request;

	if (operation->kind == OPERATION_TAGGED_RECEIVE)
		return "a receive";
	if (request->kind == REQUEST_SEND)
		return operation->route->port->rail->provider->protocol == PROTOCOL_WRITE
			       ? "a write"
			       : "a send";
	return request->kind == REQUEST_FLUSH ? "a flush" : "a copy into GPU memory";
}

int transfer_not_posted(struct operation *operation, int error)
{
	struct request *request = operation->request;
	struct route *route = operation->route;
	const char *name = transfer_name(operation);
	bool needs_peer = operation->kind == OPERATION_TRANSFER;

	transfer_return(request->connection->lane, operation); /* No completion will come. */
	if (error == POST_REFUSED && needs_peer)
		error = route_note_refusal(route, ROUTE_PATIENCE);
	route->port->counts.errors += error != POST_REFUSED;
	route->port->counts.retries += error == POST_REFUSED;
	if (error != POST_REFUSED)
		request_fail(request, failure_of_fabric(name, route->port->rail,
							(struct fabric_error){ .code = error }));
	return error;
}

void transfer_fail(struct lane *lane, struct operation *operation, struct failure failure)
{
	request_fail(operation->request, failure);
	transfer_complete(lane, operation);
}
