/* Teardown with requests open. Memory is NCCL's again as soon as deregMr returns. */
#include <rdma/fi_errno.h>
#include <sched.h>
#include <unistd.h>

#include "support/suite.h"

static const struct traffic endless = {
	.receives = 1 << 30, .min_size = 100, .max_size = 2 * MIB, .memory = MEMORY_HOST
};

/* Another communicator's traffic, and the far end of the aborted link, which may fail. */
static void stay_busy(struct channel *bystander, struct stream *survivor)
{
	for (struct period period = moment(); period_lasts(period);) {
		stream_step(survivor);
		channel_transfer(bystander, 64 * KIB);
	}
}

static void abort_in_mid_stream(bool sender_aborts, bool unmap)
{
	struct channel bystander = channel_open(setup_memory(), 64 * KIB);
	struct link link = link_open(NEWEST_VERSION);
	struct stream streams[] = { stream_open(sender_aborts ? &link.tx : &link.rx, endless),
				    stream_open(sender_aborts ? &link.rx : &link.tx, endless) };
	struct stream *aborted = &streams[0], *survivor = &streams[1];

	while (aborted->finished < 20)
		streams_step(LENGTH(streams), streams);
	stream_post(survivor);
	stream_post(aborted);

	if (unmap) {
		stream_close(aborted);
		stay_busy(&bystander, survivor);
	} else {
		buffer_deregister(&aborted->buffer);
		payload_poison(buffer_whole(&aborted->buffer));
		stay_busy(&bystander, survivor);
		payload_check_poison(buffer_whole(&aborted->buffer));
		stream_free(aborted);
	}
	end_close(&aborted->buffer.end);
	stay_busy(&bystander, survivor);
	stream_close(survivor);
	end_close(&survivor->buffer.end);
	channel_close(&bystander);
	log_take_warnings("");
}

TEST_CASE(nothing_is_written_after_deregistration_while_the_peer_sends, ANYWHERE)
{
	abort_in_mid_stream(false, false);
}

TEST_CASE(receive_buffer_can_be_unmapped_while_the_peer_sends, ANYWHERE)
{
	abort_in_mid_stream(false, true);
}

/* The surviving stream checks each receive that it finishes, so poison must never arrive. */
TEST_CASE(send_buffer_is_not_read_after_deregistration, ANYWHERE)
{
	abort_in_mid_stream(true, false);
	abort_in_mid_stream(true, true);
}

/* A late write that carries the old key must not land in the new registration. */
TEST_CASE(advertised_buffer_stays_untouched_when_its_key_recurs, ANYWHERE)
{
	setting("SOFTEFA_REUSE_KEYS", "1");

	struct channel channel = channel_open(MEMORY_HOST, MIB);
	struct request recv = channel_recv(&channel, MIB), send = channel_send(&channel, MIB);
	struct link bystander = link_open(NEWEST_VERSION);

	CHECK(!request_finishes_soon(&recv));
	buffer_deregister(&channel.sink);
	buffer_register(&channel.sink, &bystander.rx);
	for (struct period period = moment(); !request_step(&send) && period_lasts(period);)
		;
	link_check(bystander);
	payload_check_poison(buffer_whole(&channel.sink));
	channel_close(&channel);
	link_close(&bystander);
	log_take_warnings("");
}

static int blind_other_threads(struct spy_call call)
{
	return call.kind == CALL_POLL && gettid() != getpid() ? -FI_EAGAIN : 0;
}

/* Fabric efa keeps the first write on a rail until its target answers, which this one never does.
 */
TEST_CASE(first_write_to_a_closed_endpoint_leaks_nothing, IN_WRITE)
{
	struct channel channel = channel_open(MEMORY_HOST, MIB);
	struct request empty = channel_recv(&channel, 0), recv = channel_recv(&channel, MIB);
	struct request nothing = channel_send(&channel, 0), send = channel_send(&channel, MIB);

	request_post(&empty);
	CHECK(!request_finishes_soon(&recv));
	request_wait_both(&nothing, &empty);
	spy_intercept(blind_other_threads); /* So the sender has not read the CLOSE. */
	buffer_deregister(&channel.sink);
	request_step(&send);
	spy_intercept(NULL);
	buffer_free(&channel.sink);
	buffer_close(&channel.source);
	link_close(&channel.link);
	log_take_warnings("");
}

/* Before libfabric 2.6, a lane that stops waiting for the answer has to leave its endpoints open.
 */
TEST_CASE(close_that_is_acknowledged_late_leaks_nothing, ON_EFA_FULL)
{
	setting("SOFTEFA_DELAY_US", "160000");

	struct link link = link_open(NEWEST_VERSION);

	link_close(&link);
}

__attribute__((no_sanitize("thread"))) static char peek(const volatile char *byte)
{
	return *byte;
}

/* The tcp provider goes on writing into a region that was closed. */
TEST_CASE(deregistration_stops_a_large_message_halfway, ON_TCP)
{
	enum { SIZE = 32 * MIB };
	struct channel channel = channel_open(MEMORY_HOST, SIZE);
	struct request recv = channel_recv(&channel, SIZE), send = channel_send(&channel, SIZE);
	const char *mark = channel.sink.data + MIB;

	while (channel.source.data[mark - channel.sink.data] == *mark)
		mark++;
	for (char poison = *mark; peek(mark) == poison;) {
		request_poll(&recv);
		request_poll(&send);
	}
	buffer_deregister(&channel.sink);
	payload_poison(buffer_whole(&channel.sink));
	for (struct period period = moment(); period_lasts(period);) {
		request_step(&send);
		request_step(&recv);
	}
	payload_check_poison(buffer_whole(&channel.sink));
	buffer_free(&channel.sink);
	buffer_close(&channel.source);
	link_close(&channel.link);
	log_take_warnings("");
}

TEST_CASE(request_open_at_deregistration_ends_done_or_failed, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 4 * MIB);
	struct request recv = channel_recv(&channel, 4 * MIB),
		       send = channel_send(&channel, 4 * MIB);

	request_post(&recv);
	request_post(&send);
	buffer_deregister(&channel.source);
	buffer_deregister(&channel.sink);
	request_outcome(&send);
	if (!request_outcome(&recv))
		channel_check(&channel, &recv, 4 * MIB);
	if (send.error || recv.error)
		CHECK_INT(log_take_warnings(""), >, 0);
	buffer_free(&channel.source);
	buffer_free(&channel.sink);
	link_close(&channel.link);
}

TEST_CASE(receive_that_nobody_answers_fails_at_deregistration, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), KIB);
	struct request recv = channel_recv(&channel, KIB);

	request_post(&recv);
	buffer_close(&channel.sink);
	CHECK(request_outcome(&recv) != 0);
	CHECK_INT(log_take_warnings(""), >, 0);
	buffer_close(&channel.source);
	link_close(&channel.link);
	log_take_warnings("");
}

TEST_CASE(communicator_connects_again_after_an_abort_closed_its_lane, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), KIB);
	struct request recv = channel_recv(&channel, KIB);

	CHECK(!request_finishes_soon(&recv));
	channel_release(&channel);

	struct link fresh = link_connect(&channel.link.tx.net, &channel.link.rx.net);
	link_check(fresh);
	link_disconnect(&fresh);
	link_close(&channel.link);
	log_take_warnings("");
}

TEST_CASE(teardown_finishes_on_a_hung_nic, ON_RIG)
{
	struct channel channel = channel_open(setup_memory(), MIB);

	channel_transfer(&channel, MIB);

	struct request recv = channel_recv(&channel, MIB), send = channel_send(&channel, MIB);
	CHECK(!request_finishes_soon(&recv));
	rig_inject("hang");
	CHECK(!request_finishes_soon(&send));
	channel_close(&channel);
	case_end_after_unanswered_sends();
}

TEST_CASE(teardown_succeeds_when_the_device_refuses_to_destroy_anything, ON_RIG)
{
	struct channel channel = channel_open(setup_memory(), MIB);

	channel_transfer(&channel, MIB);
	rig_inject("dereg_mr,destroy_qp,destroy_cq");
	channel_close(&channel);
	CHECK_INT(log_take_warnings("cannot close"), ==, setup.rails);
	case_end_with_leftovers();
}
