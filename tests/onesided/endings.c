/* Ranks that finish fail nobody. One that dies or fails is named by every survivor. */
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdlib.h>

#include "onesided/exchange.h"
#include "support/process.h"

enum { LEAVER = 1, SIZE = 256 << 10 };

struct scene {
	struct proxy *proxy;
	struct window data, words;
};

static struct scene start(int ranks)
{
	team_start(ranks);

	struct scene scene = { .proxy = proxy_open(RMA_15) };

	scene.data = window_open(scene.proxy, setup_memory(), SIZE, 0);
	scene.words = window_open(scene.proxy, setup_memory(), MAX_RANKS * WORD, 0);
	payload_write(buffer_whole(&scene.data.buffer), team_rank());
	team_meet_while(NULL); /* A pass could already meet the fault that follows. */
	return scene;
}

static void finish(const struct scene *scene)
{
	window_close(scene->proxy, &scene->data);
	window_close(scene->proxy, &scene->words);
	proxy_close(scene->proxy);
	team_finish();
}

static struct rma_call put_all(const struct scene *scene, int rank)
{
	return with_signal(put_of(rank, &scene->data, &scene->data, 0, SIZE), &scene->words,
			   team_rank(), 1);
}

static void await_put(const struct scene *scene, int from)
{
	PROXY_AWAIT(scene->proxy, word_load(&scene->words, from));
	payload_check(buffer_whole(&scene->data.buffer), SIZE, from);
}

/* Statuses of the software EFA's completions. */
enum { BAD_LOCAL_KEY = 5, NO_SUCH_ENDPOINT = 9 };

static int spoiling_status;

/* The rule is added only now, so that it meets no control message. */
static int spoil(struct spy_call call)
{
	if (call.kind == CALL_WRITE || call.kind == CALL_READ) {
		rig_inject("completion:status=%d:count=1", spoiling_status);
		spy_intercept(NULL);
	}
	return 0;
}

static void spoil_first_transfer(int status)
{
	spoiling_status = status;
	spy_intercept(spoil);
}

enum manner { BY_CLOSING_ALL, BY_CLOSING_THE_GROUP, BY_EXITING };

static void leave(const struct scene *scene, enum manner manner)
{
	if (manner == BY_EXITING)
		team_exit(0);
	if (manner == BY_CLOSING_ALL)
		finish(scene);
	proxy_close(scene->proxy);
	buffer_free(&scene->data.buffer);
	buffer_free(&scene->words.buffer);
	team_finish();
}

/* The leaver does not wait for its last put, as a kernel that ends on one does not. */
static void outlive(enum manner manner)
{
	setting("SOFTEFA_DELAY_US", "2000");

	struct scene scene = start(3);
	struct period keepalives;

	if (team_rank() == LEAVER) {
		proxy_post(scene.proxy, put_all(&scene, 0));
		leave(&scene, manner);
	}
	if (team_rank() == 0)
		await_put(&scene, LEAVER);
	team_await_end(LEAVER);
	proxy_post(scene.proxy, signal_of(LEAVER, &scene.words, 0, 1));
	keepalives = period_of(setup_has(WITH_TIME) ? 5000 : 1500);
	PROXY_AWAIT(scene.proxy, !period_lasts(keepalives));
	proxy_meet(scene.proxy);
	if (team_rank() == 2)
		proxy_post(scene.proxy, put_all(&scene, 0));
	else
		await_put(&scene, 2);
	proxy_meet(scene.proxy);
	CHECK(!rma_has_error(&scene.proxy->group.rma, scene.proxy->group.context));
	finish(&scene);
}

TEST_CASE(rank_that_closes_in_good_order_delivers_its_last_put_and_fails_nobody, IN_WRITE)
{
	outlive(BY_CLOSING_ALL);
}

TEST_CASE(rank_that_closes_with_windows_open_delivers_its_last_put_and_fails_nobody, IN_WRITE)
{
	outlive(BY_CLOSING_THE_GROUP);
}

TEST_CASE(rank_that_exits_with_status_0_delivers_its_last_put_and_fails_nobody, IN_WRITE)
{
	outlive(BY_EXITING);
}

/* Some signals are under way as it leaves, and some are posted before its word of that is read. */
static void signal_leaver(enum manner manner)
{
	struct scene scene = start(3);

	if (team_rank() == LEAVER) {
		await_put(&scene, 0);
		leave(&scene, manner);
	}
	if (team_rank() == 0)
		proxy_post(scene.proxy, put_all(&scene, LEAVER));
	while (!team_has_ended(LEAVER)) {
		for (int i = 0; i < 8 && scene.proxy->open < QUEUE_DEPTH; i++)
			proxy_post(scene.proxy, signal_of(LEAVER, &scene.words, 3, 1));
		proxy_step(scene.proxy);
		team_pause();
	}
	proxy_meet(scene.proxy);
	proxy_linger(scene.proxy);
	finish(&scene);
}

TEST_CASE(bare_signals_to_a_rank_that_is_closing_are_no_error, IN_WRITE)
{
	signal_leaver(BY_CLOSING_ALL);
}

TEST_CASE(bare_signals_to_a_rank_that_is_exiting_are_no_error, IN_WRITE)
{
	signal_leaver(BY_EXITING);
}

/*
 * The NIC says that the endpoint is gone before any CLOSE has been read, as it may on another rail.
 */
TEST_CASE(bare_signal_that_finds_no_endpoint_proves_no_death, ON_EFA_DIRECT | WITHOUT_FAILOVER)
{
	struct scene scene = start(2);

	if (team_rank() == 0) {
		spoil_first_transfer(NO_SUCH_ENDPOINT);
		proxy_post(scene.proxy, signal_of(LEAVER, &scene.words, 0, 1));
		proxy_drain(scene.proxy);
		CHECK_INT(rig_count("faults_fired"), ==, 1);
	}
	proxy_meet(scene.proxy);
	if (team_rank() == LEAVER)
		team_exit(0);
	team_await_end(LEAVER);
	proxy_linger(scene.proxy);
	finish(&scene);
}

/* That rank would wait for the signal for ever, and retire nothing that comes after it. */
TEST_CASE(bare_signal_that_is_lost_to_a_rank_that_stays_fails_the_group,
	  ON_EFA_DIRECT | WITHOUT_FAILOVER)
{
	struct scene scene = start(2);

	if (team_rank() == 0) {
		spoil_first_transfer(NO_SUCH_ENDPOINT);
		proxy_post(scene.proxy, signal_of(1, &scene.words, 0, 1));
		proxy_await_loss(scene.proxy, 1);
	} else {
		CHECK_INT(proxy_await_error(scene.proxy), ==, RESULT_REMOTE);
		check_named(0);
	}
	finish(&scene);
}

static struct rma_call get_all(const struct scene *scene, int rank)
{
	return get_of(rank, &scene->data, &scene->data, 0, SIZE);
}

static void call_rank_that_has_finished(struct rma_call (*call)(const struct scene *scene,
								int rank))
{
	struct scene scene = start(3);

	if (team_rank() == LEAVER)
		team_exit(0);
	team_await_end(LEAVER);
	scene.proxy->may_fail = true;
	proxy_linger(scene.proxy);
	if (team_rank() == 0)
		proxy_post(scene.proxy, call(&scene, LEAVER));
	proxy_await_loss(scene.proxy, LEAVER);
	finish(&scene);
}

TEST_CASE(put_to_a_rank_that_has_finished_fails_and_names_it, IN_WRITE)
{
	call_rank_that_has_finished(put_all);
}

TEST_CASE(get_from_a_rank_that_has_finished_fails_and_names_it, IN_WRITE)
{
	call_rank_that_has_finished(get_all);
}

TEST_CASE(rank_that_stays_long_after_another_has_left_is_told_whom_it_may_wait_for, IN_WRITE)
{
	setting("WEFT_PATIENCE", "3");

	struct scene scene = start(2);

	if (team_rank() == LEAVER)
		team_exit(0);
	while (!log_take_warnings("If this rank waits for a signal from that one, it hangs"))
		proxy_linger(scene.proxy);
	finish(&scene);
}

TEST_CASE(mode_in_which_the_gpu_rings_the_nic_is_warned_of, IN_WRITE)
{
	setting("NCCL_GIN_TYPE", "5");
	setting("WEFT_RMA", "1");

	struct net net = net_open(NEWEST_VERSION);

	CHECK(log_take_warnings("Fix: set NCCL_GIN_TYPE=2"));
	net_close(&net);
}

TEST_CASE(forked_child_that_exits_leaves_the_group_alone, ON_TCP | IN_WRITE)
{
	struct scene scene = start(2);
	pid_t child = process_fork();

	if (!child)
		exit(0);
	process_wait(child); /* LeakSanitizer may object to what the parent's threads hold. */
	exchange_check(scene.proxy, (struct exchange_plan){ .max_size = KIB }, 1);
	finish(&scene);
}

/* Nobody has a request. Rank 2 does not even watch the lost one, and has to be told. */
static void await_loss_idly(const struct scene *scene)
{
	proxy_await_loss(scene->proxy, LEAVER);
	CHECK_INT(proxy_post(scene->proxy, signal_of(0, &scene->words, 0, 1)), ==, RESULT_REMOTE);
	finish(scene);
}

TEST_CASE(killed_rank_is_named_by_every_survivor_though_they_only_wait, IN_WRITE)
{
	struct scene scene = start(4);

	if (team_rank() == LEAVER)
		team_die();
	await_loss_idly(&scene);
}

TEST_CASE(rank_that_exits_with_another_status_is_named_by_every_survivor, IN_WRITE)
{
	struct scene scene = start(4);

	if (team_rank() == LEAVER)
		team_exit(3);
	await_loss_idly(&scene);
}

TEST_CASE(rank_whose_machine_is_gone_is_named_by_every_survivor, ON_EFA_DIRECT)
{
	setting("SOFTEFA_DEAD_PEER_SILENT", "1");
	setting("SOFTEFA_TIMEOUT_MS", "100");
	setting("WEFT_PEER_TIMEOUT", "2");

	struct scene scene = start(4);

	if (team_rank() == LEAVER)
		team_die();
	CHECK_INT(proxy_await_error(scene.proxy), ==, RESULT_REMOTE);
	log_take_warnings("gets no answer from");
	log_take_warnings("the path from");
	await_loss_idly(&scene);
}

TEST_CASE(rank_that_closes_after_an_abort_is_named_by_every_survivor, IN_WRITE)
{
	volatile uint32_t aborted = 0;
	struct meeting meeting;

	team_start(3);

	struct rma_group group = meeting_open(&meeting, rma_open(RMA_17, COMMUNICATOR));

	CHECK_OK(rma_connect(&group, meeting.handles, meeting.listener, &aborted));

	struct proxy *proxy = proxy_adopt(group);

	team_meet_while(NULL);
	if (team_rank() == LEAVER)
		__atomic_store_n(&aborted, 1, __ATOMIC_RELAXED);
	else
		proxy_await_loss(proxy, LEAVER);
	proxy_close(proxy);
	team_finish();
}

/* Fabric efa's keepalives are writes too, but small ones. */
static bool is_data(struct spy_call call)
{
	return call.kind == CALL_WRITE &&
	       ((const struct fi_msg_rma *)call.data)->msg_iov->iov_len >= KIB;
}

static int refuse_data(struct spy_call call)
{
	return is_data(call) ? -FI_EAGAIN : 0;
}

TEST_CASE(rank_that_must_drop_a_put_as_it_closes_is_named_by_every_survivor, IN_WRITE)
{
	struct scene scene = start(3);

	if (team_rank() == LEAVER) {
		spy_intercept(refuse_data);
		proxy_post(scene.proxy, put_all(&scene, 0));
		leave(&scene, BY_CLOSING_THE_GROUP);
	}
	await_loss_idly(&scene);
}

static void fail_on_the_wire(bool is_get)
{
	struct scene scene = start(3);

	if (team_rank() != LEAVER) {
		proxy_await_loss(scene.proxy, LEAVER);
		finish(&scene);
		return;
	}
	scene.proxy->may_fail = true;
	spoil_first_transfer(BAD_LOCAL_KEY);
	proxy_post(scene.proxy,
		   is_get ? get_of(0, &scene.data, &scene.data, 0, SIZE) : put_all(&scene, 0));
	proxy_await_error(scene.proxy);
	CHECK_INT(log_take_warnings("provider status 5"), ==, 1);
	for (int i = 0; i < scene.proxy->open; i++)
		CHECK_INT(rma_test(&scene.proxy->group, scene.proxy->requests[i], &(bool){ 0 }), !=,
			  0);
	finish(&scene);
}

TEST_CASE(failed_write_reaches_every_rank, ON_EFA_DIRECT)
{
	fail_on_the_wire(false);
}

TEST_CASE(failed_get_reaches_every_rank, ON_EFA_DIRECT)
{
	fail_on_the_wire(true);
}

TEST_CASE(failed_publication_reaches_every_rank, WITH_GPU | IN_WRITE)
{
	setting("WEFT_SIGNALS", "loopback");

	struct scene scene = start(3);

	scene.proxy->may_fail = true;
	if (team_rank() == LEAVER)
		spoil_first_transfer(BAD_LOCAL_KEY);
	team_meet_while(NULL);
	if (team_rank() == 0)
		proxy_post(scene.proxy, signal_of(LEAVER, &scene.words, 0, 1));
	if (team_rank() == LEAVER) {
		CHECK_INT(proxy_await_error(scene.proxy), ==, RESULT_SYSTEM);
		CHECK_INT(log_take_warnings("no peer is to blame"), ==, 1);
	} else {
		proxy_await_loss(scene.proxy, LEAVER);
	}
	finish(&scene);
}

/* NCCL asks only about the group of the device API, and not about that of the host calls. */
TEST_CASE(failure_of_a_group_is_reported_for_its_whole_communicator_and_no_other, IN_WRITE)
{
	team_start(1);

	struct proxy *failing = proxy_open(RMA_15), *sibling = proxy_open(RMA_15);
	struct proxy *stranger = proxy_open_in(RMA_15, COMMUNICATOR + 1);

	failing->may_fail = true;
	proxy_post(failing, (struct rma_call){ .rank = 1 });
	CHECK_INT(log_take_warnings("no rank of the group"), ==, 1);
	CHECK(rma_has_error(&sibling->group.rma, sibling->group.context));
	CHECK(!rma_has_error(&stranger->group.rma, stranger->group.context));
	CHECK(rma_has_error(&sibling->group.rma, &(char){ 0 })); /* as NCCL 2.30.4 asks */
	proxy_close(failing);
	exchange_check(stranger, (struct exchange_plan){ .max_size = KIB }, 1);
	proxy_close(sibling);
	proxy_close(stranger);
	team_finish();
}
