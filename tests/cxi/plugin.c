/* What the plugin does only on cxi. The contract suite covers the rest. */
#include <pthread.h>
#include <rdma/fi_errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "support/rma.h"
#include "support/suite.h"

enum { SIZE = 64 * KIB };

static bool is_set_to(const char *name, const char *value)
{
	const char *text = getenv(name);

	return text && !strcmp(text, value);
}

TEST_CASE(cxi_is_used_without_being_asked_for, ON_CXI)
{
	CHECK_OK(unsetenv("FI_PROVIDER"));

	struct link link = link_open(NEWEST_VERSION);
	CHECK(log_has_info("provider cxi, fabric cxi, protocol tagged"));
	link_check(link);
	link_close(&link);
}

TEST_CASE(provider_gets_defaults_only_where_the_site_has_none, ON_CXI)
{
	setting("FI_CXI_RX_MATCH_MODE", "software");

	struct net net = net_open(NEWEST_VERSION);
	CHECK(is_set_to("FI_CXI_RX_MATCH_MODE", "software"));
	CHECK(is_set_to("FI_CXI_DISABLE_HOST_REGISTER", "1"));
	CHECK(is_set_to("FI_CXI_DEFAULT_TX_SIZE", "2048"));
	net_close(&net);
}

static void check_protocols(const char *choice, const char *left)
{
	setting("NCCL_PROTO", choice);

	struct net net = net_open(NEWEST_VERSION);

	CHECK(is_set_to("NCCL_PROTO", left));
	net_close(&net);
}

TEST_CASE(only_ll128_is_ruled_out, ON_CXI)
{
	setting("FI_CXI_RDZV_EAGER_SIZE", "0");
	check_protocols("", "^LL128");
	check_protocols("^LL128", "^LL128");
	check_protocols("LL", "LL");
	log_check_no_warnings();
	check_protocols("LL,LL128", "ll");
	CHECK_INT(log_take_warnings("weft sets NCCL_PROTO=ll instead"), ==, 1);
}

TEST_CASE(ll_is_ruled_out_too_where_a_message_is_cut_inside_its_words, ON_CXI)
{
	setting("FI_CXI_RDZV_EAGER_SIZE", "1002");
	check_protocols("", "simple");
}

TEST_CASE(ll_is_ruled_out_too_where_the_threshold_is_inside_a_word, ON_CXI)
{
	setting("FI_CXI_RDZV_THRESHOLD", "1002");
	check_protocols("", "simple");
}

TEST_CASE(no_one_sided_operations_are_offered, ON_CXI)
{
	struct net net = net_open(NEWEST_VERSION);
	struct rma rma = rma_load(RMA_15);

	CHECK_INT(rma_init(&rma, 1), !=, 0);
	CHECK(log_has_info("they need the provider efa or tcp"));
	net_close(&net);
}

TEST_CASE(write_protocol_is_refused, ON_CXI)
{
	struct net net = net_load(NEWEST_VERSION);

	setting("WEFT_FALLBACK", "1");
	setting("WEFT_PROTOCOL", "write");
	CHECK(net_init(&net) != 0);
	CHECK_INT(log_take_warnings("WEFT_PROTOCOL=write cannot work on provider cxi"), ==, 1);
}

static void check_promises(int memories)
{
	struct net net = net_open(NEWEST_VERSION);

	CHECK_INT(properties_of(&net, 0).memories, ==, memories);
	net_close(&net);
}

TEST_CASE(gpu_memory_is_promised_by_pointer_alone, ON_CXI | WITH_GPU)
{
	check_promises(MEMORY_HOST | MEMORY_GPU);
}

TEST_CASE(gpu_memory_is_not_promised_without_gdrcopy, ON_CXI | WITH_GPU)
{
	setting("CXI_WRAPPER_GDRCOPY", "absent");
	check_promises(MEMORY_HOST);
	CHECK(log_has_info("GDRCopy") || log_take_warnings("GDRCopy"));
}

TEST_CASE(gpu_memory_is_not_promised_if_it_registers_but_does_not_bind, ON_CXI | WITH_GPU)
{
	setting("CXI_WRAPPER_GDRCOPY", "fails");
	check_promises(MEMORY_HOST);
	log_take_warnings("GPU");
}

TEST_CASE(flush_names_its_buffer_by_offset, ON_CXI)
{
	enum { OFFSET = 4 * KIB + 128 };
	struct channel channel = channel_open(setup_memory(), SIZE);
	struct slice slice = buffer_slice(&channel.sink, OFFSET, KIB);
	struct request recv = request_recv_group(&channel.link.rx, 1, &slice);
	struct request send = channel_send(&channel, KIB);

	request_wait_both(&send, &recv);

	struct request flush = request_flush(&recv);
	request_wait(&flush);
	CHECK_INT(spy_get(SPY_READS), ==, 1);
	CHECK_INT(spy_get(SPY_LAST_READ_ADDRESS), ==, OFFSET);
	channel_close(&channel);
}

static void transfer_and_flush(struct channel *channel)
{
	struct request recv = channel_transfer(channel, SIZE), flush = request_flush(&recv);

	request_wait(&flush);
}

TEST_CASE(buffer_of_two_communicators_has_a_region_on_each_endpoint, ON_CXI)
{
	struct channel first = channel_open(setup_memory(), SIZE), second = first;

	second.link = link_open(NEWEST_VERSION);

	int64_t regions = spy_get(SPY_LIVE_REGIONS);
	buffer_register(&second.source, &second.link.tx);
	buffer_register(&second.sink, &second.link.rx);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS) - regions, ==, 2);
	transfer_and_flush(&first);
	transfer_and_flush(&second);
	link_close(&second.link);
	transfer_and_flush(&first);
	channel_close(&first);
}

TEST_CASE(host_memory_is_left_to_the_providers_cache_and_watch, ON_CXI)
{
	struct channel channel = channel_open(MEMORY_HOST, SIZE);
	int64_t regions = spy_get(SPY_LIVE_REGIONS);

	buffer_register(&channel.sink, &channel.link.rx);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS) - regions, ==, 1);
	CHECK_INT(resources_descriptors("userfaultfd"), ==, 0);
	transfer_and_flush(&channel);
	channel_close(&channel);
}

TEST_CASE(region_that_cannot_be_enabled_is_explained_and_closed, ON_CXI)
{
	struct link link = link_open(NEWEST_VERSION);
	struct buffer buffer = buffer_alloc(MEMORY_HOST, SIZE);
	int64_t regions = spy_get(SPY_LIVE_REGIONS);

	setting("CXI_WRAPPER_NO_MATCH_ENTRIES", "1");
	CHECK_INT(net_reg_mr(&link.rx, buffer.data, SIZE, MEMORY_HOST, &buffer.mhandle), ==,
		  RESULT_SYSTEM);
	CHECK_INT(log_take_warnings("cannot register"), ==, 1);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS), ==, regions);
	CHECK_OK(unsetenv("CXI_WRAPPER_NO_MATCH_ENTRIES"));
	buffer_free(&buffer);
	link_check(link);
	link_close(&link);
}

/* Deregisters a buffer with a receive open, which closes the receiver's endpoint. */
static void abort_receiver(struct channel *channel)
{
	struct request recv = channel_recv(channel, SIZE);

	CHECK(!request_finishes_soon(&recv));
	buffer_close(&channel->sink);
}

static void close_after_abort(struct channel *channel)
{
	buffer_close(&channel->source);
	link_close(&channel->link);
	log_take_warnings("");
}

TEST_CASE(abort_closes_the_regions_of_other_handles_before_the_endpoint, ON_CXI)
{
	struct channel channel = channel_open(setup_memory(), SIZE);
	struct buffer other = buffer_open(&channel.link.rx, setup_memory(), SIZE);
	int64_t regions = spy_get(SPY_LIVE_REGIONS);

	abort_receiver(&channel);
	CHECK_INT(regions - spy_get(SPY_LIVE_REGIONS), ==, 3); /* with the lane's own buffers */

	struct request late =
		request_recv_group(&channel.link.rx, 1, (struct slice[]){ buffer_whole(&other) });
	CHECK(request_outcome(&late) != 0);
	buffer_close(&other);
	close_after_abort(&channel);
}

static int run_out(struct spy_call call)
{
	return call.kind == CALL_OPEN ? -FI_ENOSPC : 0;
}

TEST_CASE(abort_on_a_shared_lane_leaves_the_endpoint_and_its_regions_open, ON_CXI)
{
	struct channel mate = channel_open(setup_memory(), SIZE);

	spy_intercept(run_out);

	struct channel channel = channel_open(setup_memory(), SIZE);
	int64_t regions = spy_get(SPY_LIVE_REGIONS);

	abort_receiver(&channel);
	CHECK_INT(regions - spy_get(SPY_LIVE_REGIONS), ==, 1);
	close_after_abort(&channel);
	transfer_and_flush(&mate);
	channel_close(&mate);
}

static atomic_bool stop;

static void *keep_registering(void *end)
{
	struct buffer buffer = buffer_alloc(MEMORY_HOST, SIZE);

	for (bool last = false; !last;) {
		last = stop;
		buffer_register(&buffer, end);
		buffer_deregister(&buffer);
	}
	buffer_free(&buffer);
	return NULL;
}

TEST_CASE(registering_goes_on_during_and_after_an_abort, ON_CXI)
{
	for (int round = 0; round < 5; round++) {
		struct channel channel = channel_open(MEMORY_HOST, SIZE);
		struct link mate = link_connect(&channel.link.tx.net, &channel.link.rx.net);
		pthread_t thread;

		stop = false;
		CHECK_OK(pthread_create(&thread, NULL, keep_registering, &mate.rx));
		abort_receiver(&channel);
		stop = true;
		CHECK_OK(pthread_join(thread, NULL));
		link_disconnect(&mate);
		close_after_abort(&channel);
	}
}

TEST_CASE(failure_at_the_peer_is_remote_and_explained, ON_CXI)
{
	static const struct {
		int code;
		const char *advice;
	} failures[] = { { FI_ENOTCONN, "SLINGSHOT_VNIS" },
			 { FI_EHOSTUNREACH, "stopped answering" },
			 { FI_EIO, "earlier error" } };

	for (int i = 0; i < LENGTH(failures); i++) {
		struct channel channel = channel_open(MEMORY_HOST, SIZE);
		struct request send = channel_send(&channel, SIZE);

		setting_number("CXI_WRAPPER_SEND_ERROR", failures[i].code);
		CHECK_INT(request_outcome(&send), ==, RESULT_REMOTE);
		CHECK_INT(log_take_warnings(failures[i].advice), ==, 1);
		channel_close(&channel);
	}
}
