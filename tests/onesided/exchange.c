#include "onesided/exchange.h"

/* A rank's source and sink have a slot for each rank, and it has a word for each. */
static size_t slot_size(const struct exchange *exchange)
{
	return exchange->plan.puts * exchange->plan.max_size;
}

static uint64_t seed_of(const struct exchange *exchange, int from, int to)
{
	return random_hash((exchange->round * MAX_RANKS + from) * MAX_RANKS + to);
}

/* Tiny, middling and large ones are equally likely. */
static size_t size_of_put(const struct exchange *exchange, uint64_t seed, int index)
{
	uint64_t state = seed + index;
	size_t limit = exchange->plan.max_size >> 5 * random_below(&state, 3);

	return 1 + random_below(&state, limit ?: 1);
}

static size_t size_of_puts(const struct exchange *exchange, uint64_t seed)
{
	size_t total = 0;

	for (int i = 0; i < exchange->plan.puts; i++)
		total += size_of_put(exchange, seed, i);
	return total;
}

/* Increments repeat, so that the plugin can abbreviate them. Other values do not. */
static uint64_t value_of(const struct exchange *exchange, uint64_t seed)
{
	return exchange->plan.resets ? seed | 1 : 1;
}

struct exchange exchange_open(struct proxy *proxy, struct exchange_plan plan)
{
	plan.memory = plan.memory ?: setup_memory();
	plan.max_size = plan.max_size ?: 160 * KIB;
	plan.puts = plan.puts ?: 7;

	struct exchange exchange = { .plan = plan, .proxy = proxy };
	size_t size = team_size() * slot_size(&exchange);

	exchange.source = window_open(proxy, plan.memory, size, 0);
	exchange.sink = window_open(proxy, plan.memory, size, 0);
	exchange.words = window_open(proxy, plan.memory, MAX_RANKS * sizeof(uint64_t),
				     RMA_FORCE_SO | (plan.resets ? 0 : RMA_NEVER_RESET));
	return exchange;
}

void exchange_close(const struct exchange *exchange)
{
	window_close(exchange->proxy, &exchange->source);
	window_close(exchange->proxy, &exchange->sink);
	window_close(exchange->proxy, &exchange->words);
}

/* NCCL sends a VA signal apart from its put. */
static void send_to(const struct exchange *exchange, int to)
{
	const int own = team_rank();
	const uint64_t seed = seed_of(exchange, own, to);
	struct rma_call put = { .rank = to,
				.queue = (int)(seed % QUEUES),
				.local = window_at(&exchange->source, to * slot_size(exchange)),
				.remote = window_at(&exchange->sink, own * slot_size(exchange)) };

	for (int i = 0; i < exchange->plan.puts; i++) {
		put.size = size_of_put(exchange, seed, i);
		put.aggregate = i < exchange->plan.puts - 1 || exchange->plan.resets;
		if (!put.aggregate) {
			put = with_signal(put, &exchange->words, own, seed);
			put.operation = RMA_INCREMENT; /* which ignores the value */
		}
		proxy_post(exchange->proxy, put);
		put.local.offset += put.size;
		put.remote.offset += put.size;
	}
	if (!exchange->plan.resets)
		return;

	struct rma_call signal = signal_of(to, &exchange->words, own, value_of(exchange, seed));
	signal.queue = put.queue;
	proxy_post(exchange->proxy, signal);
}

static struct slice received_from(const struct exchange *exchange, int from)
{
	return window_slice(&exchange->sink, from * slot_size(exchange),
			    size_of_puts(exchange, seed_of(exchange, from, team_rank())));
}

static void check_bytes(const struct exchange *exchange, int from)
{
	struct slice slice = received_from(exchange, from);

	payload_check(slice, slice.size, seed_of(exchange, from, team_rank()));
}

/* What a word holds before this round's signal. */
static uint64_t base_of(const struct exchange *exchange, int from)
{
	if (!exchange->plan.resets)
		return exchange->round;
	return exchange->round % 2 ? random_hash(seed_of(exchange, from, team_rank())) : 0;
}

static uint64_t goal_of(const struct exchange *exchange, int from)
{
	return base_of(exchange, from) + value_of(exchange, seed_of(exchange, from, team_rank()));
}

static bool has_arrived(const struct exchange *exchange, int from)
{
	uint64_t word = word_load(&exchange->words, from);

	if (word == base_of(exchange, from))
		return false;
	check_bytes(exchange, from);
	/* The software EFA may copy a word in parts, but that was over long ago. */
	CHECK_INT(word_load(&exchange->words, from), ==, goal_of(exchange, from));
	return true;
}

static bool have_all_arrived(const struct exchange *exchange, bool *seen)
{
	bool all = true;

	for (int from = 0; from < team_size(); from++) {
		seen[from] = seen[from] || has_arrived(exchange, from);
		all &= seen[from];
	}
	return all;
}

static void get_again(const struct exchange *exchange)
{
	for (int from = 0; from < team_size(); from++) {
		struct slice slice = received_from(exchange, from);
		struct rma_call get = get_of(from, &exchange->source, &exchange->sink,
					     from * slot_size(exchange), slice.size);

		get.remote.offset = team_rank() * slot_size(exchange);
		payload_poison(slice);
		proxy_post(exchange->proxy, get);
	}
	proxy_drain(exchange->proxy);
	for (int from = 0; from < team_size(); from++)
		check_bytes(exchange, from);
	proxy_post(exchange->proxy, (struct rma_call){ .kind = RMA_CALL_FLUSH,
						       .signal.window = exchange->words.handle });
}

static void run_round(const struct exchange *exchange)
{
	bool seen[MAX_RANKS] = { 0 };

	for (int rank = 0; rank < team_size(); rank++) {
		uint64_t seed = seed_of(exchange, team_rank(), rank);

		payload_write(window_slice(&exchange->source, rank * slot_size(exchange),
					   size_of_puts(exchange, seed)),
			      seed);
		if (exchange->plan.resets)
			word_store(&exchange->words, rank, base_of(exchange, rank));
	}
	proxy_meet(exchange->proxy);
	for (int rank = 0; rank < team_size(); rank++)
		send_to(exchange, rank);
	PROXY_AWAIT(exchange->proxy, have_all_arrived(exchange, seen));
	if (exchange->plan.gets)
		get_again(exchange);
	proxy_meet(exchange->proxy);
	for (int from = 0; from < team_size(); from++)
		CHECK_INT(word_load(&exchange->words, from), ==, goal_of(exchange, from));
}

void exchange_rounds(struct exchange *exchange, int rounds)
{
	for (int i = 0; i < rounds; i++, exchange->round++)
		run_round(exchange);
}

void exchange_check(struct proxy *proxy, struct exchange_plan plan, int rounds)
{
	struct exchange exchange = exchange_open(proxy, plan);

	exchange_rounds(&exchange, rounds);
	exchange_close(&exchange);
}
