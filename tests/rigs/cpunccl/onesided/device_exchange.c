/*
 * One round of the device API. A thread plays the kernel: it sends a flow to every rank, itself
 * included, in every context. The moment that a signal shows, it checks all that the signal covers,
 * and the moment that a word has had its last signal, it resets the word.
 */
#include "onesided.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { POLL_INTERVAL_US = 50, EARLY_BY_US = 2000000 };

struct outgoing {
	int posted, done;
};

/* A word that this rank's peers add to. Its values count from what it was last reset to. */
struct watch {
	enum word word;
	int context, sender;
	uint64_t start, seen, total;
	int position; /* in an own word's flow: the first operation that `seen` does not cover */
	bool is_reset;
};

struct exchange {
	struct job *job;
	int ranks, contexts,
		flows; /* flows go each way, and are numbered by context and then peer */
	struct flow *sent, *received;
	struct outgoing *outgoing;
	struct watch *watches;
	int watch_count;
};

static bool is_va(enum word word)
{
	return word == OWN_VA || word == SHARED_VA;
}

static bool is_own(enum word word)
{
	return word == OWN_INDEXED || word == OWN_VA;
}

/* Among the context's indexed signals, or the words of the window WORDS. */
static int index_of(const struct exchange *exchange, enum word word, int context, int sender)
{
	if (is_va(word))
		return word == OWN_VA ? context * exchange->ranks + sender : exchange->flows;
	return word == OWN_INDEXED ? sender : exchange->ranks;
}

static struct gin_operation operation_of(const struct exchange *exchange, const struct flow *flow,
					 const struct transfer *transfer)
{
	const struct window *windows = exchange->job->windows;
	bool is_get = transfer->kind == GIN_GET;
	int index = index_of(exchange, transfer->word, flow->context, flow->sender);
	struct gin_operation operation = {
		.kind = transfer->kind,
		.bytes = transfer->bytes,
		.counts = transfer->counts,
		.signal = { .amount = transfer->amount, .is_weak = !is_own(transfer->word) },
	};

	if (transfer->bytes) {
		operation.from =
			(struct place){ &windows[is_get ? LIBRARY : OUTBOX], transfer->from };
		operation.to = (struct place){ &windows[is_get ? LANDING : INBOX], transfer->to };
	}
	if (transfer->kind == GIN_PUT_VALUE)
		memcpy(&operation.value, windows[OUTBOX].view + transfer->from, transfer->bytes);
	if (is_va(transfer->word))
		operation.signal.word = (struct place){ &windows[WORDS], index * sizeof(uint64_t) };
	else
		operation.signal.index = index;
	return operation;
}

/* A source that may be reused is overwritten at once, so that a late read of it shows. */
static void complete(const struct job *job, const struct flow *flow, int position)
{
	const struct transfer *transfer = &flow->transfers[position];

	if (transfer->kind == GIN_GET)
		payload_verify(job, flow, position, "when the get was done");
	else
		memset(job->windows[OUTBOX].view + transfer->from, 0, transfer->bytes);
}

/* Returns whether the whole flow is done. */
static bool advance(const struct exchange *exchange, const struct flow *flow,
		    struct outgoing *state)
{
	const struct job *job = exchange->job;

	for (; state->posted < flow->length; state->posted++) {
		const struct transfer *transfer = &flow->transfers[state->posted];
		struct gin_operation operation = operation_of(exchange, flow, transfer);

		if (state->posted == flow->length - 1 && transfer->kind != GIN_SIGNAL)
			usleep(EARLY_BY_US); /* Only FLAW_EARLY ends a flow with its put. */
		if (!gin_post(job->gin, flow->context, flow->target, &operation))
			break;
	}

	int done = state->posted - (int)gin_pending(job->gin, flow->context, flow->target);

	for (; state->done < done; state->done++)
		complete(job, flow, state->done);
	return done == flow->length;
}

static uint64_t *va_word(const struct exchange *exchange, const struct watch *watch)
{
	return (uint64_t *)exchange->job->windows[WORDS].view +
	       index_of(exchange, watch->word, watch->context, watch->sender);
}

static uint64_t read_word(const struct exchange *exchange, const struct watch *watch)
{
	if (is_va(watch->word))
		return __atomic_load_n(va_word(exchange, watch), __ATOMIC_ACQUIRE) - watch->start;
	return gin_signal(exchange->job->gin, watch->context,
			  index_of(exchange, watch->word, watch->context, watch->sender));
}

/* A VA signal is user memory: it gets 0, a value about to carry into bit 32, or any value. */
static void reset(const struct exchange *exchange, struct watch *watch)
{
	int index = index_of(exchange, watch->word, watch->context, watch->sender);
	uint64_t random = scramble((uint64_t)exchange->job->round << 32 | index);
	const uint64_t starts[] = { 0, UINT32_MAX, random };

	watch->seen = watch->total = 0;
	watch->is_reset = true;
	if (is_va(watch->word)) {
		watch->start = starts[random % 3];
		__atomic_store_n(va_word(exchange, watch), watch->start, __ATOMIC_RELEASE);
	} else {
		gin_reset_signal(exchange->job->gin, watch->context, index);
	}
}

static _Noreturn void fail_on_value(const struct exchange *exchange, const struct watch *watch,
				    uint64_t value)
{
	fail(exchange->job->rank,
	     "wrong signal%s: round %u, context %d, %s signal %d shows %" PRIu64 " after %" PRIu64
	     ", on its way to %" PRIu64,
	     watch->is_reset ? " after a reset" : "", exchange->job->round, watch->context,
	     is_va(watch->word) ? "VA" : "indexed",
	     index_of(exchange, watch->word, watch->context, watch->sender), value, watch->seen,
	     watch->total);
}

/* The value must be a sum of the flow's first signals, and all puts up to there must have landed.
 */
static void verify_covered(const struct exchange *exchange, struct watch *watch, uint64_t value)
{
	const struct flow *flow =
		&exchange->received[watch->context * exchange->ranks + watch->sender];
	int first = watch->position;

	for (uint64_t sum = watch->seen; sum != value; watch->position++) {
		const struct transfer *transfer = &flow->transfers[watch->position];

		sum += transfer->word == watch->word ? transfer->amount : 0;
		if (sum > value)
			fail_on_value(exchange, watch, value);
	}
	/* The newest is the likeliest to be missing, and it could land while others are read. */
	for (int i = watch->position - 1; i >= first; i--)
		if (flow->transfers[i].kind != GIN_GET)
			payload_verify(exchange->job, flow, i, "when a signal showed");
}

/* Returns whether the word has had all of its signals. */
static bool look_at(const struct exchange *exchange, struct watch *watch)
{
	uint64_t value = read_word(exchange, watch);

	if (value < watch->seen || value > watch->total)
		fail_on_value(exchange, watch, value);
	if (is_own(watch->word))
		verify_covered(exchange, watch, value);
	watch->seen = value;
	if (value == watch->total && !watch->is_reset)
		reset(exchange, watch);
	return watch->is_reset;
}

static bool look_at_all(const struct exchange *exchange)
{
	bool is_over = true;

	for (int i = 0; i < exchange->watch_count; i++)
		is_over &= look_at(exchange, &exchange->watches[i]);
	return is_over;
}

static void flush_gets(const struct exchange *exchange)
{
	const struct job *job = exchange->job;
	const struct gin_operation flush = { .kind = GIN_FLUSH };

	for (int context = 0; context < exchange->contexts; context++)
		gin_post(job->gin, context, job->rank->index, &flush);
	for (int context = 0; context < exchange->contexts; context++)
		while (gin_pending(job->gin, context, job->rank->index))
			usleep(POLL_INTERVAL_US);
}

static void play_kernel(void *argument)
{
	const struct exchange *exchange = argument;

	for (bool is_over = false; !is_over; usleep(POLL_INTERVAL_US)) {
		is_over = look_at_all(exchange);
		for (int i = 0; i < exchange->flows; i++)
			is_over &= advance(exchange, &exchange->sent[i], &exchange->outgoing[i]);
	}
	if (release.has_gets)
		flush_gets(exchange);
}

static bool adds_to(const struct flow *flow, const struct watch *watch)
{
	return (watch->word == SHARED_VA || flow->context == watch->context) &&
	       (!is_own(watch->word) || flow->sender == watch->sender);
}

static void add_watch(struct exchange *exchange, enum word word, int context, int sender)
{
	struct watch watch = { .word = word, .context = context, .sender = sender };

	if (is_va(word))
		watch.start = *va_word(exchange, &watch);
	for (int i = 0; i < exchange->flows; i++) {
		const struct flow *flow = &exchange->received[i];

		for (int j = 0; adds_to(flow, &watch) && j < flow->length; j++)
			if (flow->transfers[j].word == word)
				watch.total += flow->transfers[j].amount;
	}
	exchange->watches[exchange->watch_count++] = watch;
}

static void plan(struct exchange *exchange, int length)
{
	const struct job *job = exchange->job;
	int self = job->rank->index, ranks = exchange->ranks, contexts = exchange->contexts;

	if ((exchange->flows + 1) * sizeof(uint64_t) > job->windows[WORDS].bytes)
		fail(job->rank, "there are too many contexts");
	exchange->sent = allocate(job->rank, exchange->flows, sizeof(struct flow));
	exchange->received = allocate(job->rank, exchange->flows, sizeof(struct flow));
	exchange->outgoing = allocate(job->rank, exchange->flows, sizeof(struct outgoing));
	exchange->watches = allocate(job->rank, exchange->flows * WORD_KINDS, sizeof(struct watch));
	for (int i = 0; i < exchange->flows; i++) {
		exchange->sent[i] = plan_flow(job, self, i % ranks, i / ranks, contexts, length);
		exchange->received[i] =
			plan_flow(job, i % ranks, self, i / ranks, contexts, length);
		plan_add_flaw(job, &exchange->sent[i]);
	}
	for (int i = 0; i < exchange->flows; i++) {
		add_watch(exchange, OWN_INDEXED, i / ranks, i % ranks);
		add_watch(exchange, OWN_VA, i / ranks, i % ranks);
	}
	for (int context = 0; context < contexts; context++)
		add_watch(exchange, SHARED_INDEXED, context, 0);
	add_watch(exchange, SHARED_VA, 0, 0);
}

static void verify_counter(const struct exchange *exchange, int context)
{
	uint64_t found = gin_take_counter(exchange->job->gin, context), wanted = 0;

	for (int peer = 0; peer < exchange->ranks; peer++) {
		const struct flow *flow = &exchange->sent[context * exchange->ranks + peer];

		for (int i = 0; i < flow->length; i++)
			wanted += flow->transfers[i].counts;
	}
	if (found != wanted)
		fail(exchange->job->rank, "the counter of context %d is %" PRIu64 ", not %" PRIu64,
		     context, found, wanted);
}

static void discard(struct exchange *exchange)
{
	for (int i = 0; i < exchange->flows; i++) {
		free(exchange->sent[i].transfers);
		free(exchange->received[i].transfers);
	}
	free(exchange->sent);
	free(exchange->received);
	free(exchange->outgoing);
	free(exchange->watches);
}

void device_exchange(struct job *job, int length)
{
	struct rank *rank = job->rank;
	int contexts = gin_contexts(job->gin);
	struct exchange exchange = { .job = job,
				     .ranks = rank->count,
				     .contexts = contexts,
				     .flows = rank->count * contexts };

	payload_refill(job);
	plan(&exchange, length);
	meet(rank);
	CUDA(rank, cudaLaunchHostFunc(rank->stream, play_kernel, &exchange));
	finish_stream(rank, "a round of the device API");
	meet(rank);
	payload_verify_rest(job, INBOX, exchange.received, exchange.flows);
	payload_verify_rest(job, LANDING, exchange.sent, exchange.flows);
	for (int context = 0; context < contexts; context++)
		verify_counter(&exchange, context);
	look_at_all(&exchange); /* A signal that counts twice may come after the reset. */
	discard(&exchange);
}
