/* No operation is refused, none waits for a call that never comes, and bursts share doorbells. */
#include "onesided/exchange.h"

struct scene {
	struct proxy *proxy;
	struct window source, sink, words;
};

/* The source holds the payload of the rank's number, and the sink poison. */
static struct scene start(int ranks, int memory, size_t size)
{
	team_start(ranks);

	struct scene scene = { .proxy = proxy_open(RMA_15) };

	scene.source = window_open(scene.proxy, memory, size, 0);
	scene.sink = window_open(scene.proxy, memory, size, 0);
	scene.words = window_open(scene.proxy, memory, QUEUES * WORD, RMA_NEVER_RESET);
	payload_write(buffer_whole(&scene.source.buffer), team_rank());
	payload_poison(buffer_whole(&scene.sink.buffer));
	proxy_meet(scene.proxy);
	return scene;
}

static void finish(const struct scene *scene)
{
	proxy_meet(scene->proxy);
	window_close(scene->proxy, &scene->source);
	window_close(scene->proxy, &scene->sink);
	window_close(scene->proxy, &scene->words);
	proxy_close(scene->proxy);
	team_finish();
}

static struct rma_call signalled_put(const struct scene *scene, int rank, size_t offset,
				     size_t size, int word)
{
	return with_signal(put_of(rank, &scene->source, &scene->sink, offset, size), &scene->words,
			   word, 1);
}

static void check_sink(const struct scene *scene, size_t size, int from)
{
	payload_check(buffer_whole(&scene->sink.buffer), size, from);
}

/* One thread of rank 0 has this much to do, so it is no time to test every request. */
static void post_at_full_depth(const struct scene *scene, int queues)
{
	for (int i = 0; i < queues * QUEUE_DEPTH; i++) {
		struct rma_call put = signalled_put(scene, 1, i * WORD, WORD, i % queues);

		put.queue = i % queues;
		proxy_post(scene->proxy, put);
	}
}

/* The oldest first, as NCCL's thread for the host calls does. */
static void finish_in_order(struct proxy *proxy)
{
	for (int i = 0; i < proxy->open;) {
		bool done, is_stuck = true;

		for (int tries = 0; tries < 4 && is_stuck; tries++) {
			CHECK_OK(rma_test(&proxy->group, proxy->requests[i], &done));
			is_stuck = !done;
		}
		i += done;
		done ? team_note_news() : team_pause();
	}
	proxy->open = 0;
}

static void flood_stopped_target(int queues)
{
	const size_t size = (size_t)queues * QUEUE_DEPTH * WORD;
	struct scene scene = start(3, MEMORY_HOST, size);

	if (team_rank() == 0) {
		team_stop(1);
		post_at_full_depth(&scene, queues);
		proxy_post(scene.proxy, signalled_put(&scene, 2, 0, size, 0));
		PROXY_AWAIT(scene.proxy, *team_number(0));
		proxy_linger(scene.proxy);
		CHECK_INT(scene.proxy->open, >, 0);
		team_resume(1);
		finish_in_order(scene.proxy);
	} else if (team_rank() == 1) {
		for (int word = 0; word < queues; word++)
			while (word_load(&scene.words, word) != QUEUE_DEPTH) {
				proxy_step(scene.proxy);
				team_note_news();
				team_pause();
			}
		check_sink(&scene, size, 0);
	} else {
		PROXY_AWAIT(scene.proxy, word_load(&scene.words, 0));
		check_sink(&scene, size, 0);
		*team_number(0) = 1;
	}
	finish(&scene);
}

TEST_CASE(stopped_target_of_129_full_contexts_is_not_overrun_and_holds_up_nobody, IN_WRITE)
{
	setting("SOFTEFA_SQ_DEPTH", "8");
	setting("SOFTEFA_JITTER_US", "0");
	flood_stopped_target(QUEUES);
}

TEST_CASE(stopped_target_with_a_small_completion_queue_is_not_overrun, ON_EFA_DIRECT)
{
	setting("SOFTEFA_SQ_DEPTH", "32");
	setting("SOFTEFA_RQ_DEPTH", "32");
	setting("SOFTEFA_MAX_CQE", "512");
	flood_stopped_target(8);
}

TEST_CASE(striped_bursts_and_gets_get_through_a_tiny_send_queue, ON_RIG | IN_WRITE)
{
	setting("SOFTEFA_SQ_DEPTH", "8");
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);

	exchange_check(proxy, (struct exchange_plan){ .puts = 24, .resets = true, .gets = true },
		       2);
	CHECK_INT(rig_count("sq_full") * setup_has(ON_EFA_DIRECT), ==, 0);
	proxy_close(proxy);
	team_finish();
}

TEST_CASE(operations_that_the_provider_refuses_wait_their_turn, IN_WRITE)
{
	struct scene scene = start(2, setup_memory(), 256 * KIB);

	if (team_rank() == 0) {
		spy_refuse(SPY_REFUSE_WRITES | SPY_REFUSE_READS);
		proxy_post(scene.proxy, signalled_put(&scene, 1, 0, 256 * KIB, 0));
		proxy_post(scene.proxy, get_of(1, &scene.source, &scene.sink, 0, 256 * KIB));
		proxy_linger(scene.proxy);
		CHECK_INT(scene.proxy->open, ==, 2);
		spy_refuse(SPY_REFUSE_NOTHING);
		proxy_drain(scene.proxy);
	} else {
		PROXY_AWAIT(scene.proxy, word_load(&scene.words, 0));
	}
	check_sink(&scene, 256 * KIB, !team_rank());
	finish(&scene);
}

static void spin_on_test(struct proxy *proxy)
{
	for (bool done; proxy->open; proxy->open -= done) {
		CHECK_OK(rma_test(&proxy->group, proxy->requests[proxy->open - 1], &done));
		team_pause();
	}
}

TEST_CASE(burst_that_ends_on_aggregate_leaves_with_the_next_test, IN_WRITE)
{
	enum { PUTS = 9 };
	struct scene scene = start(3, setup_memory(), PUTS * KIB);
	bool done;

	/* The first contact of some providers refuses a write. */
	for (int rank = 0; rank < 3; rank++)
		proxy_post(scene.proxy, signal_of(rank, &scene.words, 1, 1));
	proxy_meet(scene.proxy);
	spy_watch(scene.source.buffer.data, scene.source.buffer.size);
	for (int i = 0; team_rank() == 0 && i < 2 * PUTS; i++) {
		struct rma_call put = signalled_put(&scene, 1 + i % 2, i / 2 * KIB, KIB, 0);

		put.aggregate = true;
		proxy_post(scene.proxy, put);
	}
	if (team_rank() == 0) {
		CHECK_OK(rma_test(&scene.proxy->group, scene.proxy->requests[2 * PUTS - 1], &done));
		scene.proxy->open -= done;
		if (setup_has(ON_EFA_DIRECT))
			CHECK_INT(spy_get(SPY_PIECES), ==, 2 * PUTS);
		spin_on_test(scene.proxy);
	} else {
		PROXY_AWAIT(scene.proxy, word_load(&scene.words, 0) == PUTS);
		check_sink(&scene, PUTS * KIB, 0);
	}
	finish(&scene);
}

TEST_CASE(burst_takes_one_write_for_each_signalled_put_and_one_doorbell_for_each_rail,
	  ON_EFA_DIRECT | WITHOUT_FAILOVER)
{
	enum { PUTS = 32 };

	setting("WEFT_PROBE_INTERVAL", "0"); /* A keepalive would ring a doorbell too. */

	struct scene scene = start(2, MEMORY_HOST, 4 * KIB * PUTS);

	proxy_post(scene.proxy, signalled_put(&scene, !team_rank(), 0, 4 * KIB, 0));
	proxy_meet(scene.proxy);

	int64_t writes = rig_count("writes"), doorbells = rig_count("sq_doorbells");

	for (int i = 0; team_rank() == 0 && i < PUTS; i++) {
		struct rma_call put = signalled_put(&scene, 1, 4 * KIB * i, 4 * KIB, 0);

		put.aggregate = i < PUTS - 1;
		proxy_post(scene.proxy, put);
	}
	if (team_rank() == 0) {
		CHECK_INT(rig_count("writes") - writes, ==, PUTS);
		/* The progress thread may poll in mid-burst. */
		CHECK_INT(rig_count("sq_doorbells") - doorbells, <=, 2 * setup.rails);
	} else {
		PROXY_AWAIT(scene.proxy, word_load(&scene.words, 0) == PUTS + 1);
		check_sink(&scene, 4 * KIB * PUTS, 0);
	}
	finish(&scene);
}

TEST_CASE(batch_that_any_nic_refuses_fails_the_group, ON_EFA_DIRECT | WITHOUT_FAILOVER)
{
	team_start(1);
	for (int batch = 0; batch < setup.rails; batch++) {
		struct proxy *proxy = proxy_open(RMA_15);
		struct window window = window_open(proxy, MEMORY_HOST, 2 * KIB, 0);
		struct rma_call put = put_of(0, &window, &window, 0, KIB);

		put.remote.offset = KIB;
		proxy->may_fail = true;
		rig_inject("post_send:after=%d:count=1", batch);
		for (int left = 3 * setup.rails; left--;) {
			put.aggregate = left;
			proxy_post(proxy, put);
		}
		proxy_await_error(proxy);
		CHECK_INT(log_take_warnings("a put on"), ==, 1);
		window_close(proxy, &window);
		proxy_close(proxy);
	}
	/* The device counts it as a misuse when the injected fault takes a batch with it. */
	CHECK_INT(rig_count("misuses"), <=, rig_count("faults_fired"));
	case_accept_misuses();
	team_finish();
}

/* As NCCL does under a CUDA graph. */
TEST_CASE(put_to_oneself_needs_no_call_but_test, IN_WRITE)
{
	struct scene scene = start(1, setup_memory(), WORD);

	proxy_post(scene.proxy, put_of(0, &scene.source, &scene.sink, 0, WORD));
	spin_on_test(scene.proxy);
	check_sink(&scene, WORD, 0);
	finish(&scene);
}

TEST_CASE(empty_operations_need_no_window, IN_WRITE)
{
	struct scene scene = start(2, setup_memory(), WORD);

	proxy_post(scene.proxy, (struct rma_call){ .rank = !team_rank() });
	proxy_post(scene.proxy, (struct rma_call){ .kind = RMA_CALL_GET, .rank = !team_rank() });
	proxy_post(scene.proxy, (struct rma_call){ .kind = RMA_CALL_FLUSH, .rank = !team_rank() });
	proxy_post(scene.proxy, signal_of(!team_rank(), &scene.words, 0, 0));
	proxy_post(scene.proxy, signal_of(!team_rank(), &scene.words, QUEUES - 1, 5));
	PROXY_AWAIT(scene.proxy, word_load(&scene.words, QUEUES - 1) == 5);
	CHECK_INT(word_load(&scene.words, 0), ==, 0);
	check_sink(&scene, 0, 0);
	finish(&scene);
}

TEST_CASE(target_that_makes_no_call_still_gets_its_signal, IN_WRITE)
{
	struct scene scene = start(2, setup_memory(), KIB);

	if (team_rank() == 0) {
		proxy_post(scene.proxy, signalled_put(&scene, 1, 0, KIB, 0));
	} else {
		while (!word_load(&scene.words, 0))
			team_pause();
		check_sink(&scene, KIB, 0);
	}
	finish(&scene);
}

static int64_t count_reads_of_flush(const struct scene *scene)
{
	int64_t before = spy_get(SPY_READS);

	proxy_post(scene->proxy, (struct rma_call){ .kind = RMA_CALL_FLUSH });
	proxy_drain(scene->proxy);
	return spy_get(SPY_READS) - before;
}

TEST_CASE(flush_after_a_get_reads_the_gpu_through_every_rail, IN_WRITE | WITH_GPU)
{
	struct scene scene = start(2, MEMORY_GPU, 256 * KIB);
	struct window other = window_open(scene.proxy, MEMORY_GPU, KIB, 0);

	CHECK_INT(count_reads_of_flush(&scene), ==, 0);
	proxy_post(scene.proxy, get_of(!team_rank(), &scene.source, &scene.sink, 0, 256 * KIB));
	proxy_drain(scene.proxy);
	CHECK_INT(count_reads_of_flush(&scene), ==, setup.rails);
	check_sink(&scene, 256 * KIB, !team_rank());

	/* Also when the window of the latest get has gone. */
	proxy_post(scene.proxy, get_of(!team_rank(), &scene.source, &scene.sink, 0, KIB));
	proxy_post(scene.proxy, get_of(!team_rank(), &scene.source, &other, 0, KIB));
	proxy_meet(scene.proxy);
	window_close(scene.proxy, &other);
	CHECK_INT(count_reads_of_flush(&scene), ==, setup.rails);
	finish(&scene);
}

/* One window serves for both ends, as the machine may be short of memory. */
TEST_CASE(gibibyte_is_in_place_when_its_signal_shows, IN_WRITE | WITH_GIBIBYTE)
{
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window data = window_open(proxy, MEMORY_HOST, 1024 * MIB, 0);
	struct window words = window_open(proxy, setup_memory(), WORD, RMA_NEVER_RESET);
	struct slice whole = buffer_whole(&data.buffer);

	if (team_rank() == 0) {
		payload_write(whole, 1);
		proxy_post(proxy,
			   with_signal(put_of(1, &data, &data, 0, whole.size), &words, 0, 1));
	} else {
		PROXY_AWAIT(proxy, word_load(&words, 0));
		payload_check(whole, whole.size, 1);
	}
	proxy_meet(proxy);
	window_close(proxy, &data);
	window_close(proxy, &words);
	proxy_close(proxy);
	team_finish();
}
