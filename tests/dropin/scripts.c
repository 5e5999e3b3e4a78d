/* What job scripts that were written for aws-ofi-nccl rely on. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "dropin/pretence.h"
#include "support/process.h"
#include "support/suite.h"

static const struct {
	const char *asked, *answered;
} names[] = {
	{ "", "weft" },
	{ "WEFT", "weft" },
	{ "Libfabric", "Libfabric" },
	{ "aws libfabric", "AWS Libfabric" },
	{ "ofi", "OFI" },
	{ "Socket", "weft" },
};

static void check_name(int row)
{
	setting("NCCL_NET", names[row].asked);
	for (int version = 6; version <= NEWEST_VERSION; version++)
		CHECK(!strcmp(net_load(version).table->name, names[row].answered));
}

TEST_CASE(network_has_the_name_that_nccl_net_asks_for_before_init, ON_TCP)
{
	for (int row = 0; row < LENGTH(names); row++)
		in_fresh_process(check_name, row);
}

static void init_and_finalize(void)
{
	struct net net = net_open(NEWEST_VERSION);

	net_close(&net);
}

TEST_CASE(health_check_finds_its_line, ON_RIG)
{
	init_and_finalize();
	CHECK(log_has_info("Selected Provider is efa"));
}

TEST_CASE(health_check_is_not_fooled_on_tcp, ON_TCP)
{
	init_and_finalize();
	CHECK(log_has_info("Selected Provider is tcp") && !log_has_info("Provider is efa"));
}

TEST_CASE(five_hundred_communicators_cost_one_scan_and_one_review, ANYWHERE)
{
	setting("WEFT_MAX_RAIL", "2");
	setting("OFI_NCCL_CQ_SIZE", "1");
	for (int i = 0; i < 500; i++) {
		void *library = net_load_library();
		struct net net = net_in_library(library, NEWEST_VERSION);

		CHECK_OK(net_init(&net));
		properties_of(&net, 0);
		net_close(&net);
		CHECK_OK(dlclose(library));
	}
	CHECK_INT(pretence.topology_scans, ==, 1);
	CHECK_INT(log_take_warnings("The nearest one is WEFT_MAX_RAILS"), ==, 1);
	CHECK(log_has_info("OFI_NCCL_CQ_SIZE has no effect"));
}

TEST_CASE(rails_and_latency_follow_the_old_variables, WITH_RAILS)
{
	setting("OFI_NCCL_FORCE_NUM_RAILS", "1");
	setting("OFI_NCCL_NET_LATENCY", "12.5");

	struct net net = net_open(NEWEST_VERSION);

	CHECK(log_has_info("1 rail,"));
	CHECK(properties_of(&net, 0).latency == 12);
	net_close(&net);
}

TEST_CASE(flush_can_be_turned_off, ON_RIG)
{
	setting("OFI_NCCL_GDR_FLUSH_DISABLE", "1");

	struct channel channel = channel_open(setup_memory(), MIB);
	struct request recv = channel_transfer(&channel, MIB), flush = request_flush(&recv);
	int64_t reads = spy_get(SPY_READS);

	request_wait(&flush);
	CHECK_INT(spy_get(SPY_READS), ==, reads);
	channel_close(&channel);
}

static void count_expedited_endpoints(int is_on)
{
	setting_number("OFI_NCCL_USE_LOW_LATENCY_TC", is_on);
	link_check(link_open(NEWEST_VERSION));
	CHECK_INT(spy_get(SPY_LOW_LATENCY_ENDPOINTS) > 0, ==, is_on);
}

TEST_CASE(low_latency_class_can_be_turned_off, ON_RIG | IN_WRITE)
{
	in_fresh_process(count_expedited_endpoints, false);
	in_fresh_process(count_expedited_endpoints, true);
}

/* Returns only if the process outlives the error. */
static void lose_the_sender(void)
{
	struct channel channel = channel_open(MEMORY_HOST, MIB);
	struct request recv = channel_recv(&channel, MIB);

	channel_transfer(&channel, 1);
	request_post(&recv);
	CHECK_OK(net_close_comm(&channel.link.tx));
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
}

static void fail_to_connect(void)
{
	struct net net = net_open(NEWEST_VERSION);
	char handle[HANDLE_BYTES] = "";
	void *comm;

	CHECK(net_connect(&net, 0, handle, &comm));
}

static void check_process_ends(void (*meet_error)(void), const char *cause)
{
	FILE *output = tmpfile();
	char text[16384] = "";

	CHECK(output);

	pid_t child = process_fork();

	if (!child) {
		CHECK(dup2(fileno(output), STDERR_FILENO) >= 0);
		meet_error();
		_exit(0);
	}

	int status = process_wait(child);

	CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1);
	CHECK(pread(fileno(output), text, sizeof(text) - 1, 0) > 0);

	const char *last_words = strstr(text, "ends (WEFT_EXIT_ON_ERROR)");

	CHECK(last_words && strstr(last_words, cause));
	CHECK_OK(fclose(output));
}

TEST_CASE(error_ends_the_process_after_its_message_if_that_is_asked_for, ANYWHERE)
{
	setting("OFI_NCCL_ABORT_ON_ERROR", "true");
	check_process_ends(lose_the_sender, "the peer closed it");
	check_process_ends(fail_to_connect, "handle is not weft's");
}

static void *listen_for_another_communicator(void *net)
{
	char handle[HANDLE_BYTES];
	void *listener;

	CHECK_OK(net_listen(net, 0, handle, &listener));
	CHECK_OK(net_close_listen(net, listener));
	return NULL;
}

/* As after ncclCommShrink, which leaves the failed communicator open. */
TEST_CASE(dropped_error_spares_a_process_that_makes_a_new_communicator, ON_TCP)
{
	setting("WEFT_ABORT_TIMEOUT", "1");

	struct channel channel = channel_on(link_open(10), MEMORY_HOST, MEMORY_HOST, MIB);
	struct request recv = channel_recv(&channel, MIB);
	pthread_t proxy;

	channel_transfer(&channel, 1);
	request_post(&recv);
	CHECK_OK(net_close_comm(&channel.link.tx));
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings("the process ends in 1 s"), ==, 1);
	CHECK_OK(pthread_create(&proxy, NULL, listen_for_another_communicator,
				&channel.link.rx.net));
	CHECK_OK(pthread_join(proxy, NULL));
	usleep(1400 * 1000);
	case_end_with_leftovers();
}

static void *listen_later(void *net)
{
	usleep(600 * 1000);
	return listen_for_another_communicator(net);
}

static void hang_while_other_communicators_come_and_go(void)
{
	struct channel channel = channel_on(link_open(10), MEMORY_HOST, MEMORY_HOST, MIB);
	struct link other = link_open(10);
	struct request recv = channel_recv(&channel, MIB);
	pthread_t proxy;

	CHECK_OK(pthread_create(&proxy, NULL, listen_later, &channel.link.rx.net));
	usleep(30 * 1000); /* The kernel notes a thread's start in hundredths of a second. */
	channel_transfer(&channel, 1);
	request_post(&recv);
	CHECK_OK(net_close_comm(&channel.link.tx));
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	link_close(&other);
	CHECK_OK(pthread_join(proxy, NULL));
	sleep(5);
}

TEST_CASE(dropped_error_ends_a_process_that_only_uses_its_other_communicators, ON_TCP)
{
	setting("WEFT_ABORT_TIMEOUT", "1");
	check_process_ends(hang_while_other_communicators_come_and_go, "has not aborted");
}

TEST_CASE(dropped_error_leaves_pytorch_the_time_to_recover, ON_TCP)
{
	setting("TORCH_NCCL_ASYNC_ERROR_HANDLING", "2");

	struct channel channel = channel_on(link_open(10), MEMORY_HOST, MEMORY_HOST, MIB);
	struct request recv = channel_recv(&channel, MIB);

	channel_transfer(&channel, 1);
	request_post(&recv);
	CHECK_OK(net_close_comm(&channel.link.tx));
	CHECK_INT(request_outcome(&recv), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings("the process ends in 660 s"), ==, 1);
	case_end_with_leftovers();
}

/* NCCL then copies through buffers of its own. */
TEST_CASE(refused_registration_does_not_end_the_process, ANYWHERE)
{
	setting("WEFT_EXIT_ON_ERROR", "1");

	struct link link = link_open(NEWEST_VERSION);
	void *mhandle;

	CHECK(net_reg_mr(&link.tx, NULL, MIB, MEMORY_HOST, &mhandle));
	CHECK_INT(log_take_warnings("cannot register"), ==, 1);
	link_check(link);
	link_close(&link);
}
