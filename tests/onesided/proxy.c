#include "onesided/proxy.h"

#include <stdlib.h>
#include <string.h>

struct rma_group meeting_open(struct meeting *meeting, struct rma rma)
{
	char handle[HANDLE_BYTES];

	CHECK_OK(rma_listen(&rma, 0, handle, &meeting->listener));
	team_gather(handle, sizeof(handle), meeting->bytes);
	for (int rank = 0; rank < MAX_RANKS; rank++)
		meeting->handles[rank] = meeting->bytes[rank];
	return (struct rma_group){ .rma = rma, .rank = team_rank(), .ranks = team_size() };
}

struct proxy *proxy_adopt(struct rma_group group)
{
	struct proxy *proxy = check_alloc(1, sizeof(*proxy));

	proxy->group = group;
	CHECK_OK(rma_create_context(&proxy->group, QUEUES));
	return proxy;
}

struct proxy *proxy_open_in(int version, uint64_t communicator)
{
	struct meeting meeting;
	struct rma_group group = meeting_open(&meeting, rma_open(version, communicator));

	CHECK_OK(rma_connect(&group, meeting.handles, meeting.listener, NULL));
	memset(meeting.bytes, JUNK, sizeof(meeting.bytes));
	CHECK_OK(rma_close_listen(&group.rma, meeting.listener));
	return proxy_adopt(group);
}

struct proxy *proxy_open(int version)
{
	return proxy_open_in(version, COMMUNICATOR);
}

void proxy_close(struct proxy *proxy)
{
	CHECK_OK(rma_destroy_context(&proxy->group));
	CHECK_OK(rma_close(&proxy->group));
	CHECK_OK(rma_finalize(&proxy->group.rma));
	free(proxy->requests);
	free(proxy);
}

static int note(struct proxy *proxy, int result)
{
	if (result && !proxy->may_fail)
		FAIL("rank %d got error %d", team_rank(), result);
	proxy->error = proxy->error ?: result;
	return result;
}

int proxy_post(struct proxy *proxy, struct rma_call call)
{
	if (proxy->open == proxy->room) {
		proxy->room = 2 * proxy->room + QUEUE_DEPTH;
		proxy->requests = reallocarray(proxy->requests, proxy->room, sizeof(void *));
		CHECK(proxy->requests);
	}

	team_note_news();

	int result = rma_post(&proxy->group, &call, &proxy->requests[proxy->open]);
	proxy->open += proxy->requests[proxy->open] != NULL;
	return note(proxy, result);
}

void proxy_step(struct proxy *proxy)
{
	int kept = 0;

	for (int i = 0; i < proxy->open; i++) {
		bool done;

		note(proxy, rma_test(&proxy->group, proxy->requests[i], &done));
		if (!done)
			proxy->requests[kept++] = proxy->requests[i];
	}
	if (kept != proxy->open)
		team_note_news();
	proxy->open = kept;
	note(proxy, rma_progress(&proxy->group));
}

void proxy_drain(struct proxy *proxy)
{
	PROXY_AWAIT(proxy, !proxy->open || proxy->error);
}

static struct proxy *meeting_proxy;

static void step_in_meeting(void)
{
	proxy_step(meeting_proxy);
}

void proxy_meet(struct proxy *proxy)
{
	proxy_drain(proxy);
	meeting_proxy = proxy;
	team_meet_while(step_in_meeting);
}

void proxy_linger(struct proxy *proxy)
{
	struct period period = moment();

	PROXY_AWAIT(proxy, !period_lasts(period));
}

int proxy_await_error(struct proxy *proxy)
{
	proxy->may_fail = true;
	PROXY_AWAIT(proxy, rma_progress(&proxy->group));
	CHECK(rma_has_error(&proxy->group.rma, proxy->group.context));
	return proxy->error ?: rma_progress(&proxy->group);
}

void check_named(int rank)
{
	char pattern[64];

	snprintf(pattern, sizeof(pattern), "*(process %d), rank %d*", (int)team_pid(rank), rank);
	CHECK_INT(log_take_warnings_like(pattern), ==, 1);
}

void proxy_await_loss(struct proxy *proxy, int rank)
{
	CHECK_INT(proxy_await_error(proxy), ==, RESULT_REMOTE);
	check_named(rank);
}

struct window window_open(struct proxy *proxy, int memory, size_t size, int flags)
{
	struct window window = { .buffer = buffer_alloc(memory, size) };

	if (memory == MEMORY_GPU)
		gpu_zero(window.buffer.data, size);
	CHECK_OK(rma_register(&proxy->group, &window.buffer, flags, &window.handle));
	return window;
}

void window_close(struct proxy *proxy, const struct window *window)
{
	CHECK_OK(rma_deregister(&proxy->group, window->handle));
	buffer_free(&window->buffer);
}

struct rma_address window_at(const struct window *window, size_t offset)
{
	return (struct rma_address){ window->handle, offset };
}

struct slice window_slice(const struct window *window, size_t offset, size_t size)
{
	return buffer_slice(&window->buffer, offset, size);
}

uint64_t word_load(const struct window *window, size_t word)
{
	uint64_t *address = (uint64_t *)window->buffer.data + word, value;

	if (window->buffer.memory == MEMORY_HOST)
		return __atomic_load_n(address, __ATOMIC_ACQUIRE);
	gpu_memcpy(&value, address, sizeof(value));
	return value;
}

void word_store(const struct window *window, size_t word, uint64_t value)
{
	uint64_t *address = (uint64_t *)window->buffer.data + word;

	if (window->buffer.memory == MEMORY_HOST)
		__atomic_store_n(address, value, __ATOMIC_RELEASE);
	else
		gpu_memcpy(address, &value, sizeof(value));
}

struct rma_call put_of(int rank, const struct window *from, const struct window *to, size_t offset,
		       size_t size)
{
	return (struct rma_call){ .rank = rank,
				  .local = window_at(from, offset),
				  .remote = window_at(to, offset),
				  .size = size };
}

struct rma_call get_of(int rank, const struct window *from, const struct window *to, size_t offset,
		       size_t size)
{
	struct rma_call get = put_of(rank, to, from, offset, size);

	get.kind = RMA_CALL_GET;
	return get;
}

struct rma_call with_signal(struct rma_call put, const struct window *words, size_t word,
			    uint64_t value)
{
	put.signal = window_at(words, word * sizeof(uint64_t));
	put.value = value;
	return put;
}

struct rma_call signal_of(int rank, const struct window *words, size_t word, uint64_t value)
{
	return with_signal((struct rma_call){ .rank = rank }, words, word, value);
}
