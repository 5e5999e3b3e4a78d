#include "cli/perf/proxy.h"

#include <inttypes.h>

#include "base/macros.h"
#include "cli/complain.h"

/* What NCCL takes from one queue in a pass: the default of NCCL_GIN_PROXY_POLL_BATCH. */
enum { POLL_BATCH = 32 };

/* One call to the plugin. */
struct operation {
	uint64_t put; /* its number in the series */
	bool has_data, has_signal;
};

/* NCCL makes two calls of a put with a VA signal. */
static bool signals_apart(const struct series *series)
{
	return series->signal == SIGNAL_VA && series->size;
}

static uint64_t operations_in(const struct series *series, uint64_t puts)
{
	uint64_t signals = series->signals_each ? puts : puts && puts == series->count;

	return puts + (signals_apart(series) ? signals : 0);
}

static struct operation operation_at(const struct series *series, uint64_t index)
{
	bool is_last = index + 1 == operations_in(series, series->count);

	if (!signals_apart(series))
		return (struct operation){ index, series->size, series->signals_each || is_last };
	if (series->signals_each)
		return (struct operation){ index / 2, index % 2 == 0, index % 2 == 1 };
	return (struct operation){ index, !is_last, is_last };
}

/* Indexed signals add 1. VA signals add 1, 2, 3 and so on, since their users' values vary. */
static uint64_t word_after(enum signal_kind kind, uint64_t signals)
{
	return kind == SIGNAL_VA ? signals * (signals + 1) / 2 : signals;
}

static uint64_t offset_of(const struct buffer *buffer, uint64_t slot)
{
	return slot % buffer->slot_count * buffer->stride;
}

static int post(struct group *group, int rank, struct operation operation, uint32_t flags,
		void **request)
{
	const struct nccl_rma_v15 *rma = group->plugin->rma;
	struct partner *partner = &group->partners[rank];
	const struct series *series = &partner->series;
	void *source = NULL, *target = NULL;
	uint64_t from = 0, to = 0, size = 0;

	if (operation.has_data) {
		source = group->outgoing.region.mhandle;
		target = group->incoming.region.mhandle;
		from = offset_of(&group->outgoing, series->first_source + operation.put);
		to = offset_of(&group->incoming, series->first_target + operation.put);
		size = series->size;
	}
	if (!operation.has_signal)
		return plugin_check("iput", rma->iput(group->context, 0, from, source, size, to,
						      target, rank, flags, request));

	bool adds = series->signal == SIGNAL_VA;
	uint64_t number = ++partner->signals_sent[series->signal];

	return plugin_check("iputSignal",
			    rma->iput_signal(group->context, 0, from, source, size, to, target,
					     rank, group->rank * sizeof(uint64_t),
					     group->signals[series->signal].buffer.region.mhandle,
					     adds ? number : 1,
					     adds ? NCCL_SIGNAL_ADD : NCCL_SIGNAL_INC, true, flags,
					     request));
}

void proxy_begin(struct group *group, int rank, const struct series *series)
{
	group->partners[rank].series = *series;
	group->partners[rank].series_posted = 0;
}

int proxy_post(struct group *group, int rank, uint64_t limit)
{
	struct partner *partner = &group->partners[rank];
	const struct series *series = &partner->series;
	uint64_t ready = operations_in(series, MIN(limit, series->count)) - partner->series_posted;
	uint64_t room = group->depth - (partner->posted - partner->done);

	for (uint64_t left = MIN(MIN(ready, room), POLL_BATCH); left--;) {
		void **request = &partner->requests[partner->posted++ % MAX_QUEUE_DEPTH];

		if (post(group, rank, operation_at(series, partner->series_posted++),
			 left ? NCCL_RMA_AGGREGATE : 0, request))
			return -1;
		if (!*request)
			return fail("the plugin refused an operation, which NCCL does not allow");
	}
	return 0;
}

/* Requests finish in any order. One that has finished leaves NULL in its place. */
static int test_all(const struct group *group, struct partner *partner)
{
	for (uint64_t i = partner->done; i < partner->posted; i++) {
		void **request = &partner->requests[i % MAX_QUEUE_DEPTH];
		int done = !*request;

		if (!done &&
		    plugin_check("test", group->plugin->rma->test(group->comm, *request, &done)))
			return -1;
		if (done) {
			*request = NULL;
			partner->done += i == partner->done;
		}
	}
	return 0;
}

int proxy_poll(struct group *group)
{
	const struct nccl_rma_v15 *rma = group->plugin->rma;

	if (rma->progress && plugin_check("progress", rma->progress(group->context)))
		return -1;
	for (int rank = 0; rank < group->ranks; rank++) {
		if (test_all(group, &group->partners[rank]))
			return -1;
	}
	return 0;
}

bool proxy_has_posted_all(const struct group *group, int rank)
{
	const struct partner *partner = &group->partners[rank];

	return partner->series_posted == operations_in(&partner->series, partner->series.count);
}

bool proxy_is_done(const struct group *group, int rank)
{
	const struct partner *partner = &group->partners[rank];

	return proxy_has_posted_all(group, rank) && partner->done == partner->posted;
}

int proxy_read_signals(struct group *group, int rank, enum signal_kind kind)
{
	uint64_t *seen = &group->partners[rank].signals_seen[kind], word;

	if (words_read(&group->signals[kind], rank, &word))
		return -1;
	if (word < word_after(kind, *seen))
		return fail("wrong signal: its word fell from %" PRIu64 " to %" PRIu64,
			    word_after(kind, *seen), word);
	if (kind == SIGNAL_INDEXED)
		*seen = word;
	while (kind == SIGNAL_VA && word >= word_after(kind, *seen + 1))
		++*seen;
	return 0;
}
