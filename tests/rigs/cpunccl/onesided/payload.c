/*
 * The data. Every source is a piece of one random text, which starts elsewhere for each rank,
 * window and round. The text has no zero, and targets start empty, so each missing or stray byte
 * shows.
 */
#include "onesided.h"

#include <stdlib.h>
#include <string.h>

enum { STARTS = 65536 };

static char *text;

void payload_setup(const struct job *job)
{
	size_t words = (job->windows[OUTBOX].bytes + STARTS) / sizeof(uint64_t) + 1;
	uint64_t *random = allocate(job->rank, words, sizeof(uint64_t));

	for (size_t i = 0; i < words; i++)
		random[i] = scramble(i) | 0x0101010101010101;
	text = (char *)random;
}

void payload_teardown(void)
{
	free(text);
	text = NULL;
}

const char *payload_of(const struct job *job, int owner, enum window_name source)
{
	return text + ((job->round * job->rank->count + owner) * WINDOWS + source) % STARTS;
}

void payload_refill(struct job *job)
{
	const struct window *windows = job->windows;
	size_t bytes = windows[OUTBOX].bytes;

	job->round++;
	memcpy(windows[OUTBOX].view, payload_of(job, job->rank->index, OUTBOX), bytes);
	memcpy(windows[LIBRARY].view, payload_of(job, job->rank->index, LIBRARY), bytes);
	memset(windows[INBOX].view, 0, bytes);
	memset(windows[LANDING].view, 0, bytes);
}

static enum window_name target_of(const struct transfer *transfer)
{
	return transfer->kind == GIN_GET ? LANDING : INBOX;
}

void payload_verify(const struct job *job, const struct flow *flow, int position, const char *when)
{
	const struct transfer *transfer = &flow->transfers[position];
	bool is_get = transfer->kind == GIN_GET;
	const char *found = job->windows[target_of(transfer)].view + transfer->to;
	const char *wanted = is_get ? payload_of(job, flow->target, LIBRARY)
				    : payload_of(job, flow->sender, OUTBOX);

	if (memcmp(found, wanted + transfer->from, transfer->bytes) != 0)
		fail(job->rank,
		     "wrong bytes %s: round %u, context %d, operation %d of rank %d, a %s of %zu "
		     "bytes",
		     when, job->round, flow->context, position, flow->sender,
		     is_get ? "get" : "put", transfer->bytes);
}

void payload_verify_rest(const struct job *job, enum window_name target, const struct flow *flows,
			 int count)
{
	const struct window *window = &job->windows[target];

	for (const struct flow *flow = flows; flow < flows + count; flow++) {
		for (int i = 0; i < flow->length; i++) {
			if (target_of(&flow->transfers[i]) != target)
				continue;
			payload_verify(job, flow, i, "at the end of the round");
			memset(window->view + flow->transfers[i].to, 0, flow->transfers[i].bytes);
		}
	}
	if (window->view[0] || memcmp(window->view, window->view + 1, window->bytes - 1) != 0)
		fail(job->rank, "stray bytes in round %u, where nothing was to be written",
		     job->round);
}
