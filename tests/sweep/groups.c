/* What is swept of one-sided operations. Each rank is both origin and target. */
#include "support/suite.h"
#include "sweep/pair.h"
#include "sweep/sweep.h"
#include "sweep/trial.h"

#define SMALL ((size_t)1000)
#define STRIPED (256 * KIB + 128)
#define WORD sizeof(uint64_t)

enum { VALUE = 5 };

/* The case's parameters, which its runs inherit. */
static struct parameters {
	void (*scenario)(void);
	int memory;
} given;

static void run_pair(void)
{
	pair_run(given.scenario);
}

static void sweep_group(void (*scenario)(void), int memory)
{
	given = (struct parameters){ scenario, memory };
	setting("WEFT_RMA", "1");
	sweep(run_pair);
}

/* Two words, then what the rank sends, then room for the other's. */
struct scene {
	struct window *window;
	size_t size;
};

static size_t source_at(void)
{
	return 2 * WORD;
}

static size_t sink_at(const struct scene *scene)
{
	return source_at() + scene->size;
}

static struct scene open_scene(int memory, size_t size, int flags)
{
	struct scene scene = { pair_register(memory, 2 * WORD + 2 * size, flags), size };

	payload_write(buffer_slice(&scene.window->buffer, source_at(), size), pair_rank());
	return scene;
}

static struct rma_call put_of(const struct scene *scene)
{
	return (struct rma_call){ .rank = !pair_rank(),
				  .local = { scene->window->handle, source_at() },
				  .remote = { scene->window->handle, sink_at(scene) },
				  .size = scene->size };
}

static struct rma_call with_signal(struct rma_call call, const struct scene *scene, int word)
{
	call.rank = !pair_rank();
	call.signal = (struct rma_address){ scene->window->handle, word * WORD };
	call.value = VALUE;
	return call;
}

static void check_sink(const struct scene *scene)
{
	payload_check(buffer_slice(&scene->window->buffer, sink_at(scene), scene->size),
		      scene->size, !pair_rank());
}

/* A signal that shows must be right, even if the group has failed since. */
static void await_signal(const struct scene *scene, int word)
{
	uint64_t value = pair_await_word(scene->window, word * WORD);

	if (value) {
		CHECK_INT(value, ==, VALUE);
		check_sink(scene);
	}
	pair_drain();
}

static void put_and_await(const struct scene *scene, int word)
{
	pair_post(with_signal(put_of(scene), scene, word));
	await_signal(scene, word);
}

/* What a fault has spared must still work, and no signal may have counted twice meanwhile. */
static void carry_on(const struct scene *scene)
{
	pair_end_faults();
	put_and_await(scene, 1);

	uint64_t first = pair_peek_word(scene->window, 0);

	CHECK(first == 0 || first == VALUE);
}

static void connect_group(void)
{
	pair_begin_faults();
	pair_connect();
	pair_end_faults();

	struct scene scene = open_scene(given.memory, SMALL, 0);

	carry_on(&scene);
}

TEST_CASE(connecting_a_group_survives_any_fault, IN_WRITE)
{
	sweep_group(connect_group, MEMORY_HOST);
}

static void register_window(void)
{
	pair_connect();
	pair_begin_faults();

	struct scene scene = open_scene(given.memory, SMALL, RMA_NEVER_RESET);

	carry_on(&scene);
}

TEST_CASE(registering_a_window_survives_any_fault, IN_WRITE)
{
	sweep_group(register_window, setup_memory());
}

static void put_with_signal(void)
{
	pair_connect();

	struct scene scene = open_scene(given.memory, STRIPED, RMA_NEVER_RESET);

	pair_begin_faults();
	put_and_await(&scene, 0);
	carry_on(&scene);
}

TEST_CASE(put_with_a_signal_survives_any_fault, IN_WRITE)
{
	sweep_group(put_with_signal, setup_memory());
}

/* The word may be reset, so the target has to read it first. */
static void put_then_signal(void)
{
	pair_connect();

	struct scene scene = open_scene(given.memory, SMALL, 0);
	struct rma_call put = put_of(&scene);

	put.aggregate = true;
	pair_begin_faults();
	pair_post(put);
	pair_post(with_signal((struct rma_call){ 0 }, &scene, 0));
	await_signal(&scene, 0);
	carry_on(&scene);
}

TEST_CASE(batch_with_a_va_signal_survives_any_fault, IN_WRITE | WITH_GPU)
{
	sweep_group(put_then_signal, MEMORY_GPU);
}

static void get_and_flush(void)
{
	pair_connect();

	struct scene scene = open_scene(given.memory, SMALL, 0);

	pair_begin_faults();
	pair_post((struct rma_call){ .kind = RMA_CALL_GET,
				     .rank = !pair_rank(),
				     .local = { scene.window->handle, sink_at(&scene) },
				     .remote = { scene.window->handle, source_at() },
				     .size = scene.size });
	pair_drain();
	if (!pair_has_failed())
		check_sink(&scene);
	pair_post((struct rma_call){ .kind = RMA_CALL_FLUSH });
	pair_drain();
	carry_on(&scene);
}

TEST_CASE(get_and_flush_survive_any_fault, IN_WRITE)
{
	sweep_group(get_and_flush, setup_memory());
}

static void close_group(void)
{
	pair_connect();

	struct scene scene = open_scene(given.memory, SMALL, RMA_NEVER_RESET);

	pair_meet();
	put_and_await(&scene, 0);
	pair_begin_faults();
}

TEST_CASE(deregistering_and_closing_a_group_survive_any_fault, IN_WRITE)
{
	sweep_group(close_group, setup_memory());
}

/* Rank 0 closes with its put and its window open, and rank 1 then puts into that window. */
static void abort_group(void)
{
	pair_connect();

	struct scene scene = open_scene(given.memory, SMALL, 0);

	trial_expect_errors();
	pair_begin_faults();
	pair_post(with_signal(put_of(&scene), &scene, 0));
	if (pair_rank() == 0)
		pair_abort();
	pair_linger();
	pair_post(put_of(&scene));
	pair_linger();
}

TEST_CASE(aborting_a_group_survives_any_fault, IN_WRITE)
{
	sweep_group(abort_group, setup_memory());
}
