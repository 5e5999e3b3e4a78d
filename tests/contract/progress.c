/* NCCL lends the plugin no idle time: a side that is done, or only posting, must not stall. */
#include <sched.h>

#include "support/suite.h"

static const size_t sizes[] = { 0, 100, 64 * KIB, 8 * MIB };

/* The busy side runs to its end while the other only ever posts. */
static void finish_one_side_first(bool sender_is_busy)
{
	struct link link = link_open(NEWEST_VERSION);
	struct traffic traffic = { .receives = 8, .min_size = 1, .max_size = MIB, .seed = 3 };
	struct stream busy = stream_open(sender_is_busy ? &link.tx : &link.rx, traffic);
	struct stream posting = stream_open(sender_is_busy ? &link.rx : &link.tx, traffic);

	for (; !stream_step(&busy); sched_yield())
		stream_post(&posting);
	CHECK_OK(busy.error);
	streams_finish(1, &posting);
	stream_close(&busy);
	stream_close(&posting);
	link_close(&link);
}

TEST_CASE(receives_finish_while_the_sender_never_tests, ANYWHERE)
{
	finish_one_side_first(false);
}

TEST_CASE(sends_finish_while_the_receiver_never_tests, ANYWHERE)
{
	finish_one_side_first(true);
}

TEST_CASE(refused_isend_gets_through_by_retrying_alone, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 64 * KIB);
	struct request recv = channel_recv(&channel, 64 * KIB);
	struct request send = channel_send(&channel, 64 * KIB);

	spy_refuse(SPY_REFUSE_POSTS);
	request_poll(&send);
	for (; !spy_get(SPY_REFUSALS); sched_yield())
		request_poll(&recv);
	spy_refuse(SPY_REFUSE_NOTHING);
	for (; !request_poll(&recv); sched_yield())
		if (!send.handle)
			request_poll(&send);
	channel_finish(&channel, &send, &recv);
	channel_close(&channel);
}

/* Whichever request finishes first, its whole communicator is gone before the other is polled. */
static void close_first_finisher(size_t size, bool sender_hurries)
{
	struct channel channel = channel_open(setup_memory(), size + 1);
	struct request send = channel_send(&channel, size), recv = channel_recv(&channel, size);
	struct request *first = sender_hurries ? &send : &recv;

	request_post(&recv);
	request_post(&send);
	request_wait(first);
	if (sender_hurries) {
		payload_poison(send.slices[0]);
		buffer_close(&channel.source);
		end_close(&channel.link.tx);
		request_wait(&recv);
	}
	channel_check(&channel, &recv, size);
	buffer_close(&channel.sink);
	end_close(&channel.link.rx);
	if (!sender_hurries) {
		request_wait(&send);
		buffer_close(&channel.source);
		end_close(&channel.link.tx);
	}
}

TEST_CASE(data_arrives_although_the_sender_closes_once_it_is_done, ANYWHERE)
{
	for (int i = 0; i < LENGTH(sizes); i++)
		close_first_finisher(sizes[i], true);
}

TEST_CASE(send_finishes_although_the_receiver_closes_once_it_is_done, ANYWHERE)
{
	for (int i = 0; i < LENGTH(sizes); i++)
		close_first_finisher(sizes[i], false);
}
