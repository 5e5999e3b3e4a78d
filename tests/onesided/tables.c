/* The six tables, and when they are offered. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "onesided/exchange.h"

static const int versions[] = { GIN_11, GIN_12, GIN_13, RMA_14, RMA_15, RMA_17 };

static void move_data_in(int version)
{
	team_start(2);

	struct proxy *proxy = proxy_open(version);

	for (int resets = 0; resets < 2; resets++)
		exchange_check(proxy,
			       (struct exchange_plan){ .max_size = 4 * KIB,
						       .puts = 2,
						       .resets = resets,
						       .gets = version >= GIN_13 },
			       2);
	CHECK(version != RMA_17 || !rma_signal_flushes_all_puts(&proxy->group));
	CHECK(!rma_has_error(&proxy->group.rma, proxy->group.context));
	proxy_close(proxy);
	team_finish();
}

#define MOVES_DATA(name, version)                 \
	TEST_CASE(data_moves_in_##name, IN_WRITE) \
	{                                         \
		move_data_in(version);            \
	}

MOVES_DATA(gin_v11, GIN_11)
MOVES_DATA(gin_v12, GIN_12)
MOVES_DATA(gin_v13, GIN_13)
MOVES_DATA(rma_v14, RMA_14)
MOVES_DATA(rma_v15, RMA_15)
MOVES_DATA(rma_v17, RMA_17)

/* They are built into the folder nccl-compat, beside the plugin. */
TEST_CASE(compatibility_names_give_the_same_tables, ON_TCP)
{
	static const char *const names[] = { "net", "net-ofi", "net-aws-ofi" };
	char path[4096];
	Dl_info plugin;

	CHECK(dladdr(rma_load(RMA_15).table, &plugin));
	for (int i = 0; i < LENGTH(names); i++) {
		snprintf(path, sizeof(path), "%.*s/nccl-compat/libnccl-%s.so",
			 (int)(strrchr(plugin.dli_fname, '/') - plugin.dli_fname), plugin.dli_fname,
			 names[i]);

		void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);

		CHECK(library);
		for (int j = 0; j < LENGTH(versions); j++)
			CHECK(rma_in_library(library, versions[j]).table ==
			      rma_load(versions[j]).table);
	}
}

/* The net table's properties have cases of their own, so these need only be the same. */
static void check_properties(int version)
{
	enum { DEVICE_TYPE_AT = 56, PROXY = 2, MAX_RECVS_AT = 52 };
	struct net net = net_open(version < GIN_13 ? 11 : 12);
	struct rma rma = rma_open(version, COMMUNICATOR);
	int found[128], expected[128];

	memset(found, JUNK, sizeof(found));
	memset(expected, JUNK, sizeof(expected));
	CHECK_OK(net.table->get_properties(0, expected));
	CHECK_OK(rma_get_properties(&rma, 0, found));
	expected[DEVICE_TYPE_AT / sizeof(int)] = PROXY;
	for (int i = 0; i < LENGTH(found); i++)
		CHECK_INT(found[i], ==, expected[i]);
	CHECK_INT(32 * found[MAX_RECVS_AT / sizeof(int)], ==, QUEUE_DEPTH);
	CHECK(!strcmp(rma.table[0], net.table->name));
	CHECK_OK(rma_finalize(&rma));
	net_close(&net);
}

TEST_CASE(properties_are_the_net_tables_with_the_proxys_device_type, IN_WRITE)
{
	team_start(1);
	for (int i = 0; i < LENGTH(versions); i++)
		check_properties(versions[i]);
	team_finish();
}

TEST_CASE(communicators_without_windows_open_nothing, IN_WRITE)
{
	struct rma instances[1000];

	team_start(1);
	instances[0] = rma_open(RMA_15, 0);

	struct resources before = resources_since_mark();
	int64_t registrations = spy_get(SPY_REGISTRATIONS);

	for (int i = 1; i < LENGTH(instances); i++)
		instances[i] = rma_open(RMA_15, i / 2);
	resources_check(&before);
	CHECK_INT(spy_get(SPY_REGISTRATIONS), ==, registrations);
	for (int i = 0; i < LENGTH(instances); i++)
		CHECK_OK(rma_finalize(&instances[i]));
	team_finish();
}

static void check_no_table(void)
{
	for (int i = 0; i < LENGTH(versions); i++) {
		struct rma rma = rma_load(versions[i]);
		int devices;

		CHECK_INT(rma_init(&rma, COMMUNICATOR), !=, 0);
		CHECK_OK(rma_devices(&rma, &devices));
		CHECK_INT(devices, ==, 0);
	}
}

static void check_only_the_net_table(const char *reason)
{
	check_no_table();
	CHECK(log_has_info(reason));

	struct channel channel = channel_open(MEMORY_HOST, KIB);

	channel_transfer(&channel, KIB);
	channel_close(&channel);
}

TEST_CASE(switch_hides_every_table, IN_WRITE)
{
	setting("WEFT_RMA", "0");
	check_only_the_net_table("not offered: WEFT_RMA is 0");
}

TEST_CASE(no_table_is_offered_in_the_tagged_protocol, IN_TAGGED)
{
	setting("WEFT_RMA", "1");
	check_only_the_net_table("not offered: they need the write protocol");
}

TEST_CASE(no_table_is_offered_where_libfabric_only_imitates_writes, ON_RIG | IN_TAGGED)
{
	setting("WEFT_RMA", "1");
	setting("WEFT_PROTOCOL", "write");
	check_no_table();
	CHECK(log_has_info("a NIC that can write"));
	log_take_warnings("emulat");
}

TEST_CASE(no_table_is_offered_unasked_where_the_nic_cannot_reach_the_gpu, ON_EFA_FULL | IN_WRITE)
{
	check_no_table();
	CHECK(log_has_info("WEFT_RMA=1 offers them for host memory"));
}

TEST_CASE(no_table_is_offered_when_the_job_asks_for_another_network, IN_WRITE)
{
	setting("NCCL_NET", "Socket");
	check_no_table();
}

TEST_CASE(connect_ignores_its_context_and_any_pointer_may_be_asked_for_errors, IN_WRITE)
{
	struct meeting meeting;

	team_start(2);

	struct rma rma = rma_open(GIN_13, COMMUNICATOR);
	struct rma_group group = meeting_open(&meeting, rma);

	group.rma.instance = team_rank() ? NULL : (void *)0xdead0001;
	CHECK_OK(rma_connect(&group, meeting.handles, meeting.listener, NULL));
	CHECK_OK(rma_close_listen(&rma, meeting.listener));
	group.rma = rma;

	struct proxy *proxy = proxy_adopt(group);

	exchange_check(proxy, (struct exchange_plan){ .max_size = KIB }, 1);
	CHECK(!rma_has_error(&rma, NULL));
	CHECK(!rma_has_error(&rma, (void *)0xdead0001));
	CHECK(!rma_has_error(&rma, &meeting));
	proxy_close(proxy);
	team_finish();
}

TEST_CASE(finalize_reclaims_listeners_groups_and_windows_left_open, IN_WRITE)
{
	char handle[HANDLE_BYTES];
	void *listener;

	team_start(1);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window window = window_open(proxy, setup_memory(), 4 * KIB, 0);

	CHECK_OK(rma_listen(&proxy->group.rma, 0, handle, &listener));
	proxy_post(proxy, signal_of(0, &window, 0, 1));
	CHECK_OK(rma_finalize(&proxy->group.rma));
	buffer_free(&window.buffer);
	free(proxy->requests);
	free(proxy);
	team_finish();
}

/* After a failed set-up NCCL closes no group, and it frees the flag before it calls finalize. */
TEST_CASE(finalize_does_not_read_the_abort_flag, IN_WRITE)
{
	uint32_t *aborted = mmap(NULL, KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct meeting meeting;

	team_start(1);

	struct rma_group group = meeting_open(&meeting, rma_open(RMA_17, COMMUNICATOR));

	CHECK_OK(rma_connect(&group, meeting.handles, meeting.listener, aborted));
	CHECK_OK(mprotect(aborted, KIB, PROT_NONE));
	CHECK_OK(rma_finalize(&group.rma));
	munmap(aborted, KIB);
	team_finish();
}

TEST_CASE(failover_changes_nothing_on_a_provider_that_has_none, ON_TCP | IN_WRITE)
{
	setting("WEFT_FAILOVER", "1");
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);

	CHECK_INT(log_take_warnings("has no effect"), ==, 1);
	exchange_check(proxy, (struct exchange_plan){ .gets = true }, 2);
	proxy_close(proxy);
	team_finish();
}
