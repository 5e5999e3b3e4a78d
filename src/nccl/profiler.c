#include "nccl/profiler.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "nccl/plugin.h"
#include "transport/conn/connection.h"

/* Set in the address of a record, which tells it from a request. Flushes have no record. */
enum { IS_FOLLOWED = 1 };

struct followed {
	struct list in_all;
	struct request *request;
	const struct connection *connection;
	enum weft_profiler_type type;
	int count;
	struct {
		void *event; /* NULL if the profiler wants none, and once it has stopped */
		int tag;
	} buffers[];
};

static nccl_profiler report;
static struct lock lock; /* of the list */
static struct list all_followed = { &all_followed, &all_followed };

/*
 * NCCL passes its callback in any case, copies the table straight after init, and loads the
 * profiler only later. So this looks where NCCL will. The library stays open, or its constructors
 * would run twice.
 */
static bool nccl_will_find_profiler(void)
{
	const char *name = getenv("NCCL_PROFILER_PLUGIN");

	if (name && name[0])
		return strcasecmp(name, "none") != 0;
	if (dlopen("libnccl-profiler.so", RTLD_NOW | RTLD_LOCAL))
		return true;
	dlerror();
	return false;
}

bool profiler_attach(nccl_profiler callback)
{
	if (!callback || !nccl_will_find_profiler())
		return false;
	report = callback;
	log_note("transfers are reported to NCCL's profiler, with plugin id %#x.",
		 WEFT_PROFILER_ID);
	return true;
}

static struct weft_profiler_event describe(const struct followed *followed, int index, size_t size)
{
	return (struct weft_profiler_event){
		.type = (uint8_t)followed->type,
		.tag = followed->buffers[index].tag,
		.size = size,
		.device = followed->connection->lane->device->name,
		.peer = followed->connection->peer->name,
	};
}

/* A profiler's own errors are no reason to fail a transfer. */
static bool start_events(struct followed *followed, const struct profiled_post *post)
{
	bool has_event = false;

	for (int i = 0; i < post->count; i++) {
		followed->buffers[i].event = NULL;
		followed->buffers[i].tag = post->tags[i];
		if (!post->parents[i]) /* NCCL would dereference it. */
			continue;

		struct weft_profiler_event data = describe(followed, i, post->sizes[i]);

		report(&followed->buffers[i].event, NCCL_PROFILER_START, post->parents[i],
		       WEFT_PROFILER_ID, &data);
		has_event |= followed->buffers[i].event != NULL;
	}
	return has_event;
}

/* Without sizes, the request has failed. */
static void stop_events(struct followed *followed, const int *sizes)
{
	for (int i = 0; i < followed->count; i++) {
		if (!followed->buffers[i].event)
			continue;

		struct weft_profiler_event data =
			describe(followed, i, sizes ? (size_t)sizes[i] : 0);

		data.has_failed = !sizes;
		report(&followed->buffers[i].event, NCCL_PROFILER_UPDATE_AND_STOP, NULL,
		       WEFT_PROFILER_ID, &data);
		followed->buffers[i].event = NULL;
	}
}

void *profiler_follow(void *request, const struct profiled_post *post)
{
	if (!request || !post->parents)
		return request;

	struct followed *followed =
		malloc(sizeof(*followed) + (size_t)post->count * sizeof(followed->buffers[0]));

	if (!followed)
		return request;
	*followed = (struct followed){ .request = request,
				       .connection = post->comm,
				       .type = post->type,
				       .count = post->count };
	if (!start_events(followed, post)) {
		free(followed);
		return request;
	}
	lock_acquire(&lock);
	list_append(&all_followed, &followed->in_all);
	lock_release(&lock);
	return (char *)followed + IS_FOLLOWED;
}

enum nccl_result profiler_test(void *request, int *done, int *sizes)
{
	if (!((uintptr_t)request & IS_FOLLOWED))
		return result_of(transport_test(request, done, sizes));

	struct followed *followed = (struct followed *)((char *)request - IS_FOLLOWED);
	int moved[MAX_GROUP];
	enum status status = transport_test(followed->request, done, moved);

	if (status || *done)
		stop_events(followed, status ? NULL : moved);
	if (!*done) /* One that has failed may be tested again. */
		return result_of(status);
	if (sizes)
		memcpy(sizes, moved, (size_t)followed->count * sizeof(*sizes));
	lock_acquire(&lock);
	list_remove(&followed->in_all);
	lock_release(&lock);
	free(followed);
	return NCCL_SUCCESS;
}

/* Their events are not stopped: a shared connection may outlast the profiler's context. */
void profiler_forget(const void *comm)
{
	lock_acquire(&lock);
	list_for_each_safe(node, &all_followed) {
		struct followed *followed = owner_of(node, struct followed, in_all);

		if (followed->connection == comm) {
			list_remove(node);
			free(followed);
		}
	}
	lock_release(&lock);
}
