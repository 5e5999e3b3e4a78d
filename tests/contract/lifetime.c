/* Loading, unloading, init and finalize. */
#include <dlfcn.h>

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
