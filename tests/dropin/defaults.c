/* What the plugin adds to the environment, and how. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dropin/pretence.h"
#include "support/suite.h"

static bool is_set_to(const char *name, const char *value)
{
	const char *text = getenv(name);

	return text && !strcmp(text, value);
}

static void init_and_finalize(void)
{
	struct net net = net_open(NEWEST_VERSION);

	net_close(&net);
}

TEST_CASE(defaults_follow_the_instance_type_and_spare_the_users_own, ON_RIG | IN_WRITE)
{
	setting("OFI_NCCL_FORCE_PRODUCT_NAME", " P6-B200.48xlarge\r");
	setting("NCCL_P2P_NET_CHUNKSIZE", "65536");
	setting("NCCL_NET", "AWS Libfabric");

	struct net net = net_open(NEWEST_VERSION);

	CHECK(is_set_to("NCCL_BUFFSIZE", "8388608") && is_set_to("NCCL_NETDEVS_POLICY", "max:1"));
	CHECK(is_set_to("NCCL_P2P_NET_CHUNKSIZE", "65536"));
	CHECK(properties_of(&net, 0).latency == 35);
	net_close(&net);
}

static void check_init_sets_nothing(void)
{
	char **before = environ;

	init_and_finalize();
	CHECK(environ == before && !getenv("NCCL_BUFFSIZE") && !getenv("NCCL_PROTO"));
}

TEST_CASE(nothing_is_set_when_another_network_was_chosen, ON_RIG)
{
	setting("NCCL_NET", "Socket");
	check_init_sets_nothing();
}

TEST_CASE(efas_defaults_are_not_set_for_tcp, ON_TCP)
{
	setting("WEFT_INSTANCE", "p5.48xlarge");
	init_and_finalize();
	CHECK(!getenv("NCCL_BUFFSIZE"));
}

static atomic_bool is_watching;

/* As getenv does, but on one and the same copy throughout. */
static void *watch_environment(void *unused)
{
	for (is_watching = true; is_watching;) {
		int found = 0;

		for (char **entry = __atomic_load_n(&environ, __ATOMIC_ACQUIRE); *entry; entry++)
			found += !strcmp(*entry, "NCCL_BUFFSIZE=8388608") ||
				 !strcmp(*entry, "NCCL_PROTO=simple");
		CHECK(found == 0 || found == 2);
	}
	return NULL;
}

TEST_CASE(all_is_published_at_once_and_the_old_environment_stays_whole, ON_RIG | IN_TAGGED)
{
	char **old = environ, *first = old[0];
	pthread_t watcher;

	CHECK_OK(pthread_create(&watcher, NULL, watch_environment, NULL));
	while (!is_watching)
		;
	init_and_finalize();
	is_watching = false;
	CHECK_OK(pthread_join(watcher, NULL));
	CHECK(is_set_to("NCCL_BUFFSIZE", "8388608") && is_set_to("NCCL_PROTO", "simple"));
	CHECK(environ != old && old[0] == first);
	for (; *old; old++)
		CHECK(strncmp(*old, "NCCL_BUFFSIZE=", strlen("NCCL_BUFFSIZE=")) != 0);

	char **published = environ;

	init_and_finalize();
	CHECK(environ == published);
}

TEST_CASE(protocol_is_set_again_if_the_application_has_unset_it, ON_RIG | IN_TAGGED)
{
	init_and_finalize();
	CHECK_OK(unsetenv("NCCL_PROTO"));
	init_and_finalize();
	CHECK(is_set_to("NCCL_PROTO", "simple"));
}

TEST_CASE(protocol_is_restricted_for_each_communicator_though_init_comes_once, ON_RIG | IN_TAGGED)
{
	setting("NCCL_NET", "Socket");
	setting("NCCL_PROTO", "LL");

	struct net net = net_open(10);

	CHECK(is_set_to("NCCL_PROTO", "LL") && is_set_to("NCCL_BUFFSIZE", "8388608"));
	setting("NCCL_NET", "weft");
	for (int i = 0; i < 2; i++) {
		setting("NCCL_PROTO", "LL");
		properties_of(&net, 0);
		CHECK(is_set_to("NCCL_PROTO", "simple"));
	}
	CHECK_INT(log_take_warnings("NCCL_PROTO=\"LL\""), ==, 1);
	net_close(&net);
}

TEST_CASE(sizes_are_not_set_once_nccl_has_read_them_for_sockets, ON_RIG | IN_TAGGED)
{
	setting("NCCL_NET", "Socket");
	net_load(NEWEST_VERSION);
	setting("NCCL_NET", "weft");
	init_and_finalize();
	CHECK(is_set_to("NCCL_PROTO", "simple") && !getenv("NCCL_BUFFSIZE"));
}

static void check_receive_in_ll_is_refused(int by_plugin)
{
	setting(by_plugin ? "NCCL_ENV_PLUGIN" : "NCCL_NET_SHARED_BUFFERS", "0");

	struct channel channel = channel_open(MEMORY_HOST, MIB);
	struct slice slice = buffer_whole(&channel.sink);
	struct end marked = channel.link.rx;
	void *request;

	channel_transfer(&channel, MIB);
	marked.net.optional_completion = true;
	for (int i = 0; i < 2; i++)
		CHECK(net_irecv(&marked, 1, &slice, &request) && !request);
	CHECK_INT(log_take_warnings("NCCL has chosen LL"), ==, 1);
	channel_close(&channel);
}

TEST_CASE(ll_is_refused_where_variables_may_not_stop_it, ON_RIG | IN_TAGGED)
{
	in_fresh_process(check_receive_in_ll_is_refused, true);
	in_fresh_process(check_receive_in_ll_is_refused, false);
}

TEST_CASE(instance_type_may_be_spelt_as_on_sagemaker, ON_RIG | IN_WRITE)
{
	setting("WEFT_INSTANCE", "ml.p5en.48xlarge");
	init_and_finalize();
	CHECK(is_set_to("NCCL_NETDEVS_POLICY", "max:1"));
}

static const struct {
	const char *instance, *check_is_off;
	int warnings;
} without_gpudirect[] = {
	{ "p5.48xlarge", "", 1 },
	{ "p5.48xlarge", "0", 1 },
	{ "p5.48xlarge", "1", 0 },
	{ "g5.48xlarge", "0", 0 },
};

static void count_gpudirect_warnings(int row)
{
	setting("WEFT_DMABUF", "0"); /* and the rig has no peer memory */
	setting("WEFT_EXPECT_GPUDIRECT", "");
	setting("WEFT_INSTANCE", without_gpudirect[row].instance);
	setting("OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK", without_gpudirect[row].check_is_off);
	init_and_finalize();
	init_and_finalize();
	CHECK_INT(log_take_warnings("GPUDirect does not work"), ==,
		  without_gpudirect[row].warnings);
}

TEST_CASE(lack_of_gpudirect_gets_one_warning_on_a_type_that_needs_it, ON_RIG)
{
	for (int row = 0; row < LENGTH(without_gpudirect); row++)
		in_fresh_process(count_gpudirect_warnings, row);
}

static void check_fork_safety(int is_old)
{
	pretence.kernel_release = is_old ? "5.10.230-223.885.amzn2.x86_64" : "5.15.0-1072-aws";
	init_and_finalize();
	CHECK_INT(is_set_to("FI_EFA_FORK_SAFE", "1"), ==, is_old);
}

TEST_CASE(provider_is_told_to_expect_forks_on_old_kernels_only, ON_RIG)
{
	in_fresh_process(check_fork_safety, true);
	in_fresh_process(check_fork_safety, false);
}

TEST_CASE(old_kernel_without_a_card_gets_no_variable_for_forks, ON_TCP)
{
	pretence.kernel_release = "5.10.230-223.885.amzn2.x86_64";
	init_and_finalize();
	CHECK(!getenv("FI_EFA_FORK_SAFE"));
}
