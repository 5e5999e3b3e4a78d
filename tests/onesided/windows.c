/* Registering together, and deregistering alone. */
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <unistd.h>

#include "onesided/exchange.h"

enum { SIZE = 256 << 10, SEAL = 0x5ea1 };

static void finish(struct proxy *proxy)
{
	proxy_close(proxy);
	team_finish();
}

static int dawdle(struct spy_call call)
{
	if (call.kind == CALL_REGISTER || call.kind == CALL_POLL)
		usleep(call.kind == CALL_POLL ? 300 : 3000);
	return 0;
}

TEST_CASE(ranks_may_put_signal_and_get_before_a_slow_one_has_left_its_registration, IN_WRITE)
{
	const int slow = 1;

	if (team_start(3) == slow)
		spy_intercept(dawdle);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window source = window_open(proxy, setup_memory(), 4 * KIB, 0);

	payload_write(buffer_whole(&source.buffer), team_rank());
	team_meet_while(NULL);
	for (int round = 0; round < 4; round++) {
		struct window window = window_open(proxy, setup_memory(), 4 * KIB + WORD, 0);
		const size_t word = 4 * KIB / WORD;

		if (team_rank() == 0)
			proxy_post(proxy, with_signal(put_of(slow, &source, &window, 0, 4 * KIB),
						      &window, word, 1));
		if (team_rank() == 2)
			proxy_post(proxy, get_of(slow, &source, &window, 0, 4 * KIB));
		PROXY_AWAIT(proxy, team_rank() == slow ? word_load(&window, word) : !proxy->open);
		if (team_rank())
			payload_check(window_slice(&window, 0, 4 * KIB), 4 * KIB, team_rank() - 1);
		proxy_meet(proxy);
		window_close(proxy, &window);
	}
	/* Fabric efa retries a receiver that is not ready itself, after an error completion. */
	CHECK(!setup_has(ON_EFA_DIRECT) || !rig_count("error_completions"));
	window_close(proxy, &source);
	finish(proxy);
}

static int refuse_registrations(struct spy_call call)
{
	return call.kind == CALL_REGISTER ? -FI_ENOMEM : 0;
}

TEST_CASE(registration_that_fails_on_one_rank_fails_on_all_and_can_be_repeated, IN_WRITE)
{
	team_start(3);

	struct proxy *proxy = proxy_open(RMA_15);
	struct buffer buffer = buffer_alloc(setup_memory(), SIZE);
	void *handle;

	for (int attempt = 0; attempt < 3; attempt++) {
		const int failing = attempt < 2 ? 1 : 0;

		spy_intercept(team_rank() == failing ? refuse_registrations : NULL);
		CHECK_INT(rma_register(&proxy->group, &buffer, 0, &handle), ==,
			  team_rank() == failing ? RESULT_SYSTEM : RESULT_REMOTE);
		if (team_rank() == failing)
			CHECK_INT(log_take_warnings("cannot register"), >, 0);
		else
			check_named(failing);
	}
	spy_intercept(NULL);
	buffer_free(&buffer);
	exchange_check(proxy, (struct exchange_plan){ .max_size = KIB }, 2);
	finish(proxy);
}

TEST_CASE(parts_of_a_window_may_differ_in_size_and_memory_or_be_empty, IN_WRITE)
{
	team_start(3);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window source = window_open(proxy, MEMORY_HOST, SIZE, 0);
	struct window uneven = { .buffer.memory = MEMORY_HOST };

	if (team_rank() == 0)
		CHECK_OK(rma_register(&proxy->group, &uneven.buffer, 0, &uneven.handle));
	else
		uneven = window_open(proxy, team_rank() == 1 ? MEMORY_HOST : setup_memory(),
				     team_rank() * SIZE / 2 + WORD, 0);
	payload_write(buffer_whole(&source.buffer), 1);
	for (size_t rank = 1; team_rank() == 0 && rank < 3; rank++)
		proxy_post(proxy,
			   with_signal(put_of((int)rank, &source, &uneven, 0, rank * SIZE / 2),
				       &uneven, rank * SIZE / 2 / WORD, 1));
	if (team_rank()) {
		size_t size = uneven.buffer.size - WORD;

		PROXY_AWAIT(proxy, word_load(&uneven, size / WORD));
		payload_check(window_slice(&uneven, 0, size), size, 1);
	}
	proxy_meet(proxy);
	CHECK_OK(rma_deregister(&proxy->group, uneven.handle));
	if (team_rank())
		buffer_free(&uneven.buffer);
	window_close(proxy, &source);
	finish(proxy);
}

static void register_and_signal(struct proxy *proxy, int rounds)
{
	for (int round = 0; round < rounds; round++) {
		struct window words = window_open(proxy, setup_memory(), WORD, RMA_NEVER_RESET);

		proxy_post(proxy, signal_of(!team_rank(), &words, 0, round + 1));
		PROXY_AWAIT(proxy, word_load(&words, 0));
		CHECK_INT(word_load(&words, 0), ==, round + 1);
		window_close(proxy, &words);
	}
	proxy_meet(proxy);
}

TEST_CASE(rounds_of_registering_and_deregistering_leave_no_key_and_no_memory, IN_WRITE)
{
	setting("SOFTEFA_REUSE_KEYS", "1");
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);

	register_and_signal(proxy, 10);

	struct resources held = resources_since_mark();
	int64_t heap = resources_heap_bytes();
	const int rounds = setup_has(WITH_TIME) ? 5000 : 70;

	register_and_signal(proxy, rounds);
	resources_check(&held);
	if (setup_has(ON_EFA_DIRECT))
		CHECK_INT(resources_heap_bytes() - heap, <, 64 * rounds);
	finish(proxy);
}

/* Keeps a few large puts under way, until the group fails. */
static void flood(struct proxy *proxy, const struct window *window, const struct window *words)
{
	proxy->may_fail = true;
	while (!proxy->error) {
		if (proxy->open < 8)
			proxy_post(proxy,
				   with_signal(put_of(0, window, window, 0, window->buffer.size),
					       words, 0, 1));
		else
			team_pause();
		proxy_step(proxy);
	}
}

static void seal(const struct window *window)
{
	payload_write(buffer_whole(&window->buffer), SEAL);
}

static void check_seal_and_free(const struct window *window)
{
	payload_check(buffer_whole(&window->buffer), window->buffer.size, SEAL);
	buffer_free(&window->buffer);
}

/* Rank 0 gives up its memory while two others write to it. They learn of that, and fail. */
static void abort_under_traffic(bool deregisters)
{
	setting("SOFTEFA_REUSE_KEYS", "1");
	setting("WEFT_SIGNALS", "loopback");
	team_start(3);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window data =
		window_open(proxy, setup_memory(), setup_has(ON_TCP) ? 4 * MIB : SIZE, 0);
	struct window words = window_open(proxy, setup_memory(), WORD, 0);

	if (team_rank()) {
		flood(proxy, &data, &words);
		CHECK_INT(log_take_warnings(""), ==, 1);
		team_meet_while(NULL);
		window_close(proxy, &data);
		window_close(proxy, &words);
		finish(proxy);
	}
	PROXY_AWAIT(proxy, word_load(&words, 0) >= 4);
	if (deregisters) {
		CHECK_OK(rma_deregister(&proxy->group, words.handle));
		seal(&words);
		CHECK_OK(rma_deregister(&proxy->group, data.handle));
	} else {
		proxy_close(proxy);
		seal(&words);
	}
	seal(&data);
	team_meet_while(NULL);
	if (deregisters) {
		proxy->may_fail = true;
		proxy_linger(proxy);
		log_take_warnings("failed");
		proxy_close(proxy);
	}
	team_finish();
	check_seal_and_free(&data);
	check_seal_and_free(&words);
}

TEST_CASE(nothing_lands_after_deregistration_under_traffic, IN_WRITE)
{
	abort_under_traffic(true);
}

TEST_CASE(nothing_lands_after_a_close_with_windows_open_under_traffic, IN_WRITE)
{
	abort_under_traffic(false);
}

TEST_CASE(deregistration_waits_for_the_ranks_own_puts_and_gets, IN_WRITE)
{
	setting("SOFTEFA_DELAY_US", "3000");
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window source = window_open(proxy, setup_memory(), SIZE, 0);
	struct window sink = window_open(proxy, setup_memory(), SIZE, 0);

	payload_write(buffer_whole(&source.buffer), team_rank());
	proxy_meet(proxy);
	if (team_rank() == 0) {
		proxy_post(proxy, put_of(1, &source, &sink, 0, SIZE));
		proxy_post(proxy, get_of(1, &source, &sink, 0, SIZE));
		window_close(proxy, &source);
		CHECK_OK(rma_deregister(&proxy->group, sink.handle));
	}
	proxy_meet(proxy);
	if (team_rank()) {
		window_close(proxy, &source);
		CHECK_OK(rma_deregister(&proxy->group, sink.handle));
	}
	payload_check(buffer_whole(&sink.buffer), SIZE, !team_rank());
	buffer_free(&sink.buffer);
	finish(proxy);
}

/* Until it is resumed, rank 1 does not even poll. Then it posts before it does. */
static void deregister_behind_its_back(struct proxy *proxy, const struct window *window,
				       struct rma_call late)
{
	static const int stopped = 1;

	proxy_meet(proxy);
	if (team_rank() == stopped) {
		team_stop_self();
		proxy_post(proxy, late);
		return;
	}
	team_await_stop(stopped);
	CHECK_OK(rma_deregister(&proxy->group, window->handle));
	seal(window);
}

TEST_CASE(stopped_rank_cannot_write_to_a_window_that_was_deregistered_meanwhile, IN_WRITE)
{
	setting("SOFTEFA_REUSE_KEYS", "1");
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window data = window_open(proxy, setup_memory(), SIZE, 0);

	proxy->may_fail = true;
	deregister_behind_its_back(proxy, &data, put_of(0, &data, &data, 0, SIZE));
	if (team_rank()) {
		proxy_await_error(proxy);
		log_take_warnings("");
		team_meet_while(NULL);
		window_close(proxy, &data);
		finish(proxy);
	}

	/* The NIC would hand the same key to this registration of the same memory. */
	struct channel channel = channel_open(MEMORY_HOST, KIB);

	buffer_register(&data.buffer, &channel.link.rx);
	team_resume(1);
	proxy_meet(proxy);
	buffer_deregister(&data.buffer);
	channel_close(&channel);
	log_take_warnings("failed");
	finish(proxy);
	check_seal_and_free(&data);
}

static void use_withdrawn_window(struct rma_call (*call)(int rank, const struct window *from,
							 const struct window *to, size_t offset,
							 size_t size))
{
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window data = window_open(proxy, setup_memory(), SIZE, 0);

	proxy_meet(proxy);
	if (team_rank() == 0)
		window_close(proxy, &data);
	proxy_meet(proxy);
	proxy->may_fail = true;
	if (team_rank() == 0) {
		proxy_await_loss(proxy, 1);
	} else {
		CHECK_INT(proxy_post(proxy, call(0, &data, &data, 0, SIZE)), ==,
			  RESULT_INVALID_ARGUMENT);
		CHECK_INT(log_take_warnings("has been deregistered there"), ==, 1);
		proxy_await_error(proxy);
		window_close(proxy, &data);
	}
	finish(proxy);
}

TEST_CASE(put_to_a_window_that_its_rank_has_deregistered_is_refused, IN_WRITE)
{
	use_withdrawn_window(put_of);
}

TEST_CASE(get_from_a_window_that_its_rank_has_deregistered_is_refused, IN_WRITE)
{
	use_withdrawn_window(get_of);
}

TEST_CASE(stopped_ranks_last_signal_to_a_deregistered_word_is_no_error, ON_EFA_DIRECT)
{
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window words = window_open(proxy, setup_memory(), WORD, 0);

	deregister_behind_its_back(proxy, &words, signal_of(0, &words, 0, 1));
	if (team_rank())
		window_close(proxy, &words);
	else
		team_resume(1);
	exchange_check(proxy, (struct exchange_plan){ .max_size = KIB }, 1);
	finish(proxy);
	check_seal_and_free(&words);
}

static void *register_meanwhile(void *argument)
{
	struct proxy *proxy = argument;

	gpu_enter();
	for (int i = 0; i < 20; i++) {
		struct window window = window_open(proxy, setup_memory(), 4 * KIB, 0);

		CHECK(!rma_has_error(&proxy->group.rma, proxy->group.context));
		window_close(proxy, &window);
	}
	return NULL;
}

TEST_CASE(threads_register_and_ask_for_errors_during_traffic, IN_WRITE)
{
	pthread_t thread;

	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct exchange exchange =
		exchange_open(proxy, (struct exchange_plan){ .max_size = 4 * KIB, .gets = true });

	CHECK_OK(pthread_create(&thread, NULL, register_meanwhile, proxy));
	exchange_rounds(&exchange, 12);
	CHECK_OK(pthread_join(thread, NULL));
	exchange_close(&exchange);
	finish(proxy);
}
