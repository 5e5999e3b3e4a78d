/* Loading, unloading, init and finalize. */
#include <dlfcn.h>
#include <pthread.h>

#include "support/suite.h"

static void use_once(void *library, int version)
{
	struct net net = net_in_library(library, version);

	CHECK_OK(net_init(&net));

	struct link link = link_connect(&net, &net);
	link_check(link);
	link_disconnect(&link);
	net_close(&net);
}

/* NCCL 2.28.3 to 2.29.7 forget the plugin's name when they unload it. */
TEST_CASE(plugin_is_found_under_the_default_name_after_unloading, ANYWHERE)
{
	void *library = net_load_library();
	const struct abi_table *table = net_in_library(library, 11).table;

	use_once(library, 11);
	CHECK_OK(dlclose(library));

	library = dlopen("libnccl-net.so", RTLD_NOW | RTLD_LOCAL);
	CHECK(library);
	CHECK(net_in_library(library, 11).table == table);
	use_once(library, 11);
	CHECK_OK(dlclose(library));
}

/* NCCL 2.26 and 2.27 can unload it with comms open, and 2.22 does not init after a reload. */
TEST_CASE(plugin_keeps_working_after_dlclose, ANYWHERE)
{
	void *library = net_load_library();
	struct net net = net_in_library(library, 8);

	CHECK_OK(net_init(&net));

	struct link link = link_connect(&net, &net);
	CHECK_OK(dlclose(library));
	link_check(link);
	link_disconnect(&link);

	net = net_load(8);
	link = link_connect(&net, &net);
	link_check(link);
	link_disconnect(&link);
}

TEST_CASE(init_without_a_context_can_be_repeated_under_a_connection, ANYWHERE)
{
	struct link link = link_open(10);

	for (int i = 0; i < 10; i++)
		net_open(10);
	link_check(link);
	link_close(&link);
}

static void fail_init(const char *provider)
{
	setting("FI_PROVIDER", provider);
	setting("WEFT_FALLBACK", "1");

	struct net net = net_load(11);
	CHECK(net_init(&net) != 0);
	CHECK(!net.context);
	net_close(&net);
}

TEST_CASE(finalize_may_follow_a_failed_init, ANYWHERE)
{
	fail_init("no_such_provider");
	fail_init("no_such_provider");
	log_take_warnings("no_such_provider");
}

/* NCCL would go on over sockets, and say nothing. */
TEST_CASE(init_warns_when_the_provider_asked_for_is_unusable, ANYWHERE)
{
	setting("CXI_WRAPPER_NO_NICS", "1");
	fail_init("cxi");
	CHECK_INT(log_take_warnings("cxi"), ==, 1);
}

static void check_cycles_leave_nothing(void (*cycle)(void), int count)
{
	enum { WARM_UP = 3, HEAP_NOISE = 8 * KIB };

	for (int i = 0; i < WARM_UP; i++)
		cycle();
	case_check_clean();

	int64_t heap = resources_heap_bytes();
	for (int i = 0; i < count; i++)
		cycle();
	case_check_clean();
	CHECK_INT(resources_heap_bytes() - heap, <, HEAP_NOISE);
}

static void init_and_finalize(void)
{
	struct net net = net_open(NEWEST_VERSION);

	net_close(&net);
}

TEST_CASE(thousand_inits_leave_nothing, ANYWHERE)
{
	check_cycles_leave_nothing(init_and_finalize, 1000);
}

static void live_one_communicator(void)
{
	use_once(net_load_library(), NEWEST_VERSION);
}

TEST_CASE(communicators_that_come_and_go_leave_nothing, ANYWHERE)
{
	check_cycles_leave_nothing(live_one_communicator, 10);
}

TEST_CASE(finalize_leaves_other_communicators_working, ANYWHERE)
{
	struct link first = link_open(NEWEST_VERSION), second = link_open(NEWEST_VERSION);

	link_close(&first);
	link_check(second);
	link_close(&second);
}

TEST_CASE(provider_that_is_only_left_out_does_not_count_as_asked_for, ON_TCP)
{
	fail_init("^tcp,efa");
	CHECK_INT(log_take_warnings("^tcp,efa"), ==, 1);
}

/* NCCL's proxy thread, which makes all of a communicator's connections. */
static struct proxy {
	struct net net;
	pthread_barrier_t turn;
	struct link link;
	void *listener;
	bool connects_early;
} proxy;

static void run_proxy(void *(*work)(void *unused), void (*meanwhile)(void))
{
	pthread_t thread;

	CHECK_OK(pthread_barrier_init(&proxy.turn, NULL, 2));
	CHECK_OK(pthread_create(&thread, NULL, work, NULL));
	if (meanwhile) {
		pthread_barrier_wait(&proxy.turn);
		meanwhile();
		pthread_barrier_wait(&proxy.turn);
	}
	CHECK_OK(pthread_join(thread, NULL));
}

/* Leaves a listener that nobody has connected to, and a handshake at each of its stages. */
static void *abort_in_mid_connect(void *unused)
{
	for (int calls = 0; calls <= 2; calls++) {
		struct handshake handshake = handshake_begin(&proxy.net, &proxy.net);

		if (calls)
			CHECK(!handshake_connect(&handshake));
		for (struct period period = moment(); calls == 2 && period_lasts(period);)
			CHECK(!handshake_accept(&handshake));
		proxy.listener = handshake.listener;
		handshake_drop_handle(&handshake);
	}
	return NULL;
}

/* There is no finalize, and NCCL neither closes what it has not finished nor calls again. */
TEST_CASE(abort_during_connect_leaves_nothing_before_v11, ANYWHERE)
{
	void *comm;

	proxy.net = net_open(10);
	run_proxy(abort_in_mid_connect, NULL);
	case_check_clean();

	/* Its bootstrap does close a listener, from whichever thread aborts. */
	CHECK_INT(net_accept(&proxy.net, proxy.listener, &comm), ==, RESULT_INVALID_USAGE);
	CHECK_INT(log_take_warnings("thread has exited"), ==, 1);
	CHECK_OK(net_close_listen(&proxy.net, proxy.listener));
}

static void *connect_and_exit(void *unused)
{
	proxy.link = link_connect(&proxy.net, &proxy.net);
	return NULL;
}

/* As the bootstrap's, which a thread makes that lasts only for a non-blocking init. */
TEST_CASE(finished_connection_outlives_the_thread_that_made_it, ANYWHERE)
{
	for (int version = 10; version <= 11; version++) {
		proxy.net = net_open(version);
		run_proxy(connect_and_exit, NULL);
		link_check(proxy.link);
		link_disconnect(&proxy.link);
		net_close(&proxy.net);
	}
}

static void *serve_a_split(void *unused)
{
	if (proxy.connects_early)
		proxy.link = link_connect(&proxy.net, &proxy.net);
	pthread_barrier_wait(&proxy.turn);
	pthread_barrier_wait(&proxy.turn);
	if (proxy.connects_early) {
		link_check(proxy.link);
		link_disconnect(&proxy.link);
	}

	struct link late = link_connect(&proxy.net, &proxy.net);
	link_check(late);
	link_disconnect(&late);
	return abort_in_mid_connect(NULL);
}

static void finalize_parent(void)
{
	struct net parent = proxy.net;

	net_close(&parent);
}

/* NCCL 2.28.3 does that when a split that shares its parent's resources outlives it. */
TEST_CASE(proxy_may_go_on_with_a_context_that_another_thread_has_finalized, ANYWHERE)
{
	for (int early = 0; early <= 1; early++) {
		proxy.net = net_open(11);
		proxy.connects_early = early;
		run_proxy(serve_a_split, finalize_parent);
		case_check_clean();
	}
}
