/* A signal shows only after the puts that it covers, and every add counts. */
#include <pthread.h>

#include "onesided/exchange.h"

static int scaled(int count)
{
	return setup_has(WITH_TIME) ? 50 * count : count;
}

/* The CPU's ways of publishing have cases of their own. */
static struct proxy *start_with_loopback(int ranks)
{
	setting("WEFT_SIGNALS", "loopback");
	team_start(ranks);
	return proxy_open(RMA_15);
}

static void finish(struct proxy *proxy, const struct window *window)
{
	proxy_meet(proxy);
	window_close(proxy, window);
	proxy_close(proxy);
	team_finish();
}

static void check_exchange(struct exchange_plan plan)
{
	struct proxy *proxy = start_with_loopback(3);

	exchange_check(proxy, plan, scaled(6));
	proxy_close(proxy);
	team_finish();
}

TEST_CASE(every_byte_is_in_place_when_an_indexed_signal_shows, IN_WRITE)
{
	check_exchange((struct exchange_plan){ 0 });
}

TEST_CASE(every_byte_is_in_place_when_a_va_signal_shows_after_a_reset, IN_WRITE)
{
	check_exchange((struct exchange_plan){ .resets = true, .gets = true });
}

TEST_CASE(every_byte_is_in_place_when_a_signal_shows_in_host_memory, IN_WRITE | WITH_GPU)
{
	check_exchange((struct exchange_plan){ .memory = MEMORY_HOST, .gets = true });
}

TEST_CASE(every_byte_is_in_place_though_one_rail_is_late, IN_WRITE | WITH_RAILS)
{
	setting("SOFTEFA_DELAY_US", "4000");
	setting("SOFTEFA_SLOW_NIC", "1");
	check_exchange((struct exchange_plan){ .puts = 3 });
}

TEST_CASE(every_byte_is_in_place_when_puts_exceed_the_providers_limit, IN_WRITE)
{
	spy_limit_messages(16 * KIB);

	struct proxy *proxy = start_with_loopback(2);

	exchange_check(proxy, (struct exchange_plan){ .gets = true }, scaled(2));
	CHECK_INT(spy_get(SPY_OVERSIZED_POSTS), ==, 0);
	proxy_close(proxy);
	team_finish();
}

enum { BURST = 40, SUM_OF_BURSTS = 3 * BURST };

/* Its values stay within one byte, since the software EFA may copy a word in parts. */
static void watch_bursts(struct proxy *proxy, const struct window *words, int index)
{
	for (uint64_t seen = 0; seen != SUM_OF_BURSTS; team_pause()) {
		proxy_step(proxy);

		uint64_t word = word_load(words, index);

		CHECK(word >= seen && word <= SUM_OF_BURSTS);
		seen = word;
	}
}

static void send_burst(struct proxy *proxy, const struct window *words, int index)
{
	for (int i = 0; i < BURST; i++) {
		proxy_post(proxy, signal_of(0, words, index, 1));
		if (i % 4 == 0) {
			proxy_step(proxy);
			team_pause();
		}
	}
}

/* A word that may be reset is, the moment it is reached. Otherwise each round has its own. */
static void check_bursts(bool resets)
{
	const int rounds = scaled(6);
	struct proxy *proxy = start_with_loopback(4);
	struct window words =
		window_open(proxy, setup_memory(), rounds * WORD, resets ? 0 : RMA_NEVER_RESET);

	for (int round = 0; round < rounds; round++) {
		if (team_rank())
			send_burst(proxy, &words, resets ? 0 : round);
		else
			watch_bursts(proxy, &words, resets ? 0 : round);
		if (resets)
			word_store(&words, 0, 0);
		proxy_meet(proxy);
	}
	proxy_linger(proxy);
	CHECK_INT(word_load(&words, 0), ==, resets || team_rank() ? 0 : SUM_OF_BURSTS);
	CHECK(resets || !spy_get(SPY_READS));
	finish(proxy, &words);
}

TEST_CASE(va_word_that_three_ranks_add_to_never_falls_and_stays_reset, IN_WRITE)
{
	check_bursts(true);
}

TEST_CASE(indexed_word_that_three_ranks_add_to_never_falls_and_is_never_read, IN_WRITE | WITH_GPU)
{
	check_bursts(false);
}

struct adder {
	struct proxy *proxy;
	struct window words;
	pthread_t thread;
};

static void *add_from_thread(void *argument)
{
	struct adder *adder = argument;

	for (int i = 0; i < scaled(200); i++) {
		proxy_post(adder->proxy, signal_of(i % 2, &adder->words, 0, 3));
		proxy_step(adder->proxy);
		if (i % 4 == 0)
			team_pause();
	}
	proxy_drain(adder->proxy);
	return NULL;
}

/* As with NCCL_GIN_PROXY_NTHREADS=2. */
static void add_through_two_groups(int flags)
{
	struct adder adders[2] = { { .proxy = start_with_loopback(2) } };

	adders[1].proxy = proxy_open(RMA_15);
	adders[0].words = adders[1].words =
		window_open(adders[0].proxy, setup_memory(), WORD, flags);
	CHECK_OK(rma_register(&adders[1].proxy->group, &adders[1].words.buffer, flags,
			      &adders[1].words.handle));
	for (int i = 0; i < 2; i++)
		CHECK_OK(pthread_create(&adders[i].thread, NULL, add_from_thread, &adders[i]));
	for (int i = 0; i < 2; i++)
		CHECK_OK(pthread_join(adders[i].thread, NULL));
	team_meet_while(NULL);
	/* These return only when every add has been published. */
	for (int i = 0; i < 2; i++)
		CHECK_OK(rma_deregister(&adders[i].proxy->group, adders[i].words.handle));
	CHECK_INT(word_load(&adders[0].words, 0), ==, 2 * 3 * scaled(200));
	buffer_free(&adders[0].words.buffer);
	for (int i = 0; i < 2; i++)
		proxy_close(adders[i].proxy);
	team_finish();
}

TEST_CASE(threads_of_two_groups_add_to_one_va_word, IN_WRITE)
{
	add_through_two_groups(0);
}

TEST_CASE(threads_of_two_groups_add_to_one_indexed_word, IN_WRITE | WITH_GPU)
{
	add_through_two_groups(RMA_NEVER_RESET);
}

/* The VA word needs two trips through the NIC, and the barrier's only one, or none. */
static void check_barrier(int memory)
{
	setting("SOFTEFA_DELAY_US", "2000");

	struct proxy *proxy = start_with_loopback(2);
	struct window va = window_open(proxy, MEMORY_GPU, WORD, 0);
	struct window barrier = window_open(proxy, memory, WORD, RMA_NEVER_RESET);

	for (uint64_t round = 1; round <= (uint64_t)scaled(3); round++) {
		if (team_rank()) {
			proxy_post(proxy, signal_of(0, &va, 0, 7));
			proxy_post(proxy, signal_of(0, &barrier, 0, 1));
		} else {
			PROXY_AWAIT(proxy, word_load(&barrier, 0) == round);
			CHECK_INT(word_load(&va, 0), ==, 7);
			word_store(&va, 0, 0);
		}
		proxy_meet(proxy);
	}
	proxy_linger(proxy);
	CHECK_INT(word_load(&va, 0), ==, 0);
	window_close(proxy, &va);
	finish(proxy, &barrier);
}

TEST_CASE(barrier_never_passes_a_va_signal, IN_WRITE | WITH_GPU)
{
	check_barrier(MEMORY_GPU);
}

TEST_CASE(barrier_in_host_memory_never_passes_a_va_signal, IN_WRITE | WITH_GPU)
{
	check_barrier(MEMORY_HOST);
}

enum { WORDS = 700 };

/* Most repeat an earlier word and value, and there are more of those than the plugin remembers. */
static struct rma_call random_signal(const struct window *data, const struct window *words,
				     int from, uint64_t index)
{
	uint64_t state = 2 * index + from, word = random_below(&state, WORDS);
	uint64_t value = random_hash(random_below(&state, 8) ? word : state);

	if (random_below(&state, 8) == 0)
		return signal_of(!from, words, word, value);

	struct rma_call put = put_of(!from, data, data, 0, WORD);

	put.remote.offset = WORD;
	return with_signal(put, words, word, value);
}

/* Several times the most that sequence numbers can count to. */
TEST_CASE(sums_are_exact_after_many_signals_of_random_words_and_values, IN_WRITE)
{
	const int count = setup_has(WITH_TIME) ? 500000 : 5000;
	struct proxy *proxy = start_with_loopback(2);
	struct window data = window_open(proxy, MEMORY_HOST, 2 * WORD, 0);
	struct window words = window_open(proxy, setup_memory(), WORDS * WORD, RMA_NEVER_RESET);
	uint64_t sums[WORDS] = { 0 };

	for (int i = 0; i < count; i++) {
		struct rma_call own = random_signal(&data, &words, team_rank(), i);
		struct rma_call other = random_signal(&data, &words, !team_rank(), i);

		sums[other.signal.offset / WORD] += other.value;
		own.aggregate = true;
		proxy_post(proxy, own);
		if (proxy->open == QUEUE_DEPTH)
			PROXY_AWAIT(proxy, proxy->open < QUEUE_DEPTH / 2);
	}
	proxy_meet(proxy);
	CHECK_OK(rma_deregister(&proxy->group, words.handle));
	for (int word = 0; word < WORDS; word++)
		CHECK_INT(word_load(&words, word), ==, sums[word]);
	buffer_free(&words.buffer);
	finish(proxy, &data);
}
