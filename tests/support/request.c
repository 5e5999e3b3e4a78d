#include "support/request.h"

#include <sched.h>
#include <string.h>

#include "support/check.h"
#include "support/wait.h"

static const char *const kind_names[] = { "send", "receive", "flush" };

struct request request_send(const struct end *end, struct slice slice)
{
	return (struct request){
		.kind = REQUEST_SEND, .end = *end, .count = 1, .slices = { slice }
	};
}

struct request request_recv(const struct end *end, struct slice slice)
{
	return request_recv_group(end, 1, &slice);
}

struct request request_recv_group(const struct end *end, int count, const struct slice *slices)
{
	struct request request = { .kind = REQUEST_RECV, .end = *end, .count = count };

	memcpy(request.slices, slices, count * sizeof(*slices));
	return request;
}

struct request request_flush(const struct request *received)
{
	struct request flush =
		request_recv_group(&received->end, received->count, received->slices);

	flush.kind = REQUEST_FLUSH;
	for (int i = 0; i < flush.count; i++)
		flush.slices[i].size = received->sizes[i];
	return flush;
}

static int post(struct request *request)
{
	if (request->kind == REQUEST_SEND)
		return net_isend(&request->end, request->slices, &request->handle);
	if (request->kind == REQUEST_RECV)
		return net_irecv(&request->end, request->count, request->slices, &request->handle);

	int result = net_iflush(&request->end, request->count, request->slices, &request->handle);
	request->done = !result && !request->handle; /* Here NULL does not mean "try again". */
	return result;
}

static int test(struct request *request)
{
	bool wants_sizes = request->kind != REQUEST_FLUSH && !request->end.net.bare;

	return net_test(&request->end.net, request->handle, &request->done,
			wants_sizes ? request->count : 0, request->sizes);
}

bool request_step(struct request *request)
{
	if (!request->done && !request->error)
		request->error = request->handle ? test(request) : post(request);
	return request->done || request->error;
}

int request_outcome(struct request *request)
{
	while (!request_step(request))
		sched_yield();
	return request->error;
}

bool request_poll(struct request *request)
{
	request_step(request);
	if (request->error)
		FAIL("a %s of %zu bytes failed with %d", kind_names[request->kind],
		     request->slices[0].size, request->error);
	return request->done;
}

void request_post(struct request *request)
{
	while (!request->handle && !request_poll(request))
		sched_yield();
}

void request_wait(struct request *request)
{
	while (!request_poll(request))
		sched_yield();
}

void request_wait_both(struct request *one, struct request *other)
{
	while (!one->done || !other->done) {
		request_poll(one);
		request_poll(other);
		sched_yield();
	}
}

bool request_finishes_soon(struct request *request)
{
	for (struct period period = moment(); !request_poll(request) && period_lasts(period);)
		;
	return request->done;
}
