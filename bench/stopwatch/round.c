#include "round.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/complain.h"
#include "pace.h"

enum { MOST_BYTES_CHECKED = 4 << 20 };

static int visit_payloads(struct host *host, const struct step *step,
			  int (*visit)(struct buffer *buffer, uint64_t message, uint64_t seed))
{
	const struct plan *plan = host->plan;
	uint64_t all = plan->senders * plan->connections * step->depth;
	uint64_t first_seed = host->rounds * MAX_MESSAGES + host->first_end * step->depth;

	if (all * host->memory.stride > MOST_BYTES_CHECKED)
		return 0;
	for (uint64_t n = 0; n < host->end_count * step->depth; n++) {
		if (visit(&host->memory, n, first_seed + n))
			return -1;
	}
	return 0;
}

static uint64_t buffers_per_request(const struct host *host, const struct step *step)
{
	return host->index == RECEIVER ? step->group : 1;
}

/* A message's tag is its place in its group. */
static int post_next(struct host *host, const struct step *step, struct channel_end *end)
{
	const struct nccl_net_v10 *net = &host->link.plugin.table.v10;
	uint64_t count = buffers_per_request(host, step), first = end->posted * count;
	void *data[MAX_DEPTH] = { 0 }, *mhandles[MAX_DEPTH], *profiles[MAX_DEPTH] = { 0 };
	void **request = &end->requests[end->posted];
	size_t sizes[MAX_DEPTH];
	int tags[MAX_DEPTH] = { 0 };

	for (uint64_t i = 0; i < count; i++) {
		uint64_t message = (end - host->ends) * step->depth + first + i;

		data[i] = buffer_slot(&host->memory, message).data;
		sizes[i] = step->size;
		tags[i] = (int)((first + i) % step->group);
		mhandles[i] = end->mhandle;
	}
	*request = NULL;
	if (host->index == RECEIVER ? net->irecv(end->comm, (int)count, data, sizes, tags, mhandles,
						 profiles, request)
				    : net->isend(end->comm, data[0], step->size, tags[0],
						 end->mhandle, NULL, request))
		return fail("the plugin's %s failed", host->index == RECEIVER ? "irecv" : "isend");
	end->posted += *request != NULL;
	return 0;
}

static int test_oldest(struct host *host, const struct step *step, struct channel_end *end)
{
	int done = 0, sizes[MAX_DEPTH] = { 0 };

	if (plugin_test(&host->link.plugin, end->requests[end->done], &done, sizes))
		return -1;
	for (uint64_t i = 0; done && i < buffers_per_request(host, step); i++) {
		if ((uint64_t)sizes[i] != step->size)
			return fail("the plugin reports %d bytes for a message of %" PRIu64,
				    sizes[i], step->size);
	}
	end->done += done != 0;
	return 0;
}

/* As NCCL's proxy does, it posts until the plugin refuses, and tests only the oldest request. */
static int serve(struct host *host, const struct step *step, struct channel_end *end)
{
	uint64_t requests = step->depth / buffers_per_request(host, step);

	for (uint64_t next = end->posted; next < requests && next == end->posted; next++) {
		if (post_next(host, step, end))
			return -1;
	}
	return end->done < end->posted ? test_oldest(host, step, end) : 0;
}

static int move_messages(struct host *host, const struct step *step, struct result *result)
{
	uint64_t all = host->end_count * step->depth / buffers_per_request(host, step);
	uint64_t done = 0, progress = 0, idle_passes = 0;

	result->first_post_ns = clock_ns();
	for (uint64_t pass = 0; done < all; pass++) {
		uint64_t posted = 0;

		done = 0;
		for (struct channel_end *end = host->ends; end < host->ends + host->end_count;
		     end++) {
			if (serve(host, step, end))
				return -1;
			posted += end->posted;
			done += end->done;
		}
		if (!pass)
			result->taken_at_once = posted;
		idle_passes = posted + done == progress ? idle_passes + 1 : 0;
		progress = posted + done;
		if (idle_passes >= PASSES_BEFORE_NAP)
			pace_nap(result->first_post_ns);
	}
	result->last_completion_ns = clock_ns();
	if (host->index == RECEIVER)
		result->last_arrival_ns = result->last_completion_ns;
	return 0;
}

static int prepare(struct host *host, const struct step *step)
{
	struct buffer *memory = &host->memory;

	alarm(STUCK_SECONDS);
	host->rounds++;
	buffer_divide(memory, step->size);
	memory->slot_count = memory->region.size / memory->stride;
	for (uint64_t i = 0; i < host->end_count; i++)
		host->ends[i].posted = host->ends[i].done = 0;
	return visit_payloads(host, step, host->index == RECEIVER ? buffer_poison : buffer_fill);
}

int round_time(struct host *host, const struct step *step)
{
	struct result result = { .rnr_requests = -host->read_counter(ALL_NICS, "rnr_requests") };

	if (prepare(host, step))
		return -1;
	pace_start(host, step);
	if (move_messages(host, step, &result))
		return -1;
	host_meet(host);
	result.rnr_requests += host->read_counter(ALL_NICS, "rnr_requests");
	host->board->results[host->index] = result;
	host_meet(host);
	return host->index == RECEIVER ? visit_payloads(host, step, buffer_verify) : 0;
}
