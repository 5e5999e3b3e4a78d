/* The registration cache, and the lifetime of memory handles. */
#include <sys/mman.h>

#include "support/suite.h"

enum { SIZE = 64 * KIB };

TEST_CASE(range_is_registered_once_and_released_with_its_last_handle, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	struct link second = link_connect(&link.tx.net, &link.rx.net);
	int64_t idle = spy_get(SPY_LIVE_REGIONS);
	struct channel channel = channel_on(second, setup_memory(), setup_memory(), SIZE);
	int64_t registrations = spy_get(SPY_REGISTRATIONS);
	struct buffer again[] = { channel.sink, channel.sink };

	CHECK_INT(spy_get(SPY_LIVE_REGIONS) - idle, ==, 2 * setup.rails);
	buffer_register(&again[0], &link.rx);
	buffer_register(&again[1], &second.rx);
	CHECK_INT(spy_get(SPY_REGISTRATIONS), ==, registrations);

	buffer_deregister(&again[0]);
	buffer_deregister(&channel.sink);
	channel.sink = again[1];
	channel_transfer(&channel, SIZE);
	channel_release(&channel);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS), ==, idle);
	link_disconnect(&second);
	link_close(&link);
}

TEST_CASE(overlapping_and_larger_ranges_are_usable_to_their_ends, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), SIZE);
	struct buffer head = channel.sink;

	head.size = SIZE / 2;
	buffer_deregister(&channel.sink);
	buffer_register(&head, &channel.link.rx);
	buffer_register(&channel.sink, &channel.link.rx);
	channel_transfer(&channel, SIZE);
	buffer_deregister(&head);
	channel_transfer(&channel, SIZE);
	channel_close(&channel);
}

/* For GPU memory the stand-in usually hands out the same address again. */
static void replace_pages(struct buffer *buffer)
{
	if (buffer->memory == MEMORY_GPU) {
		buffer_free(buffer);
		*buffer = buffer_alloc(MEMORY_GPU, buffer->size);
		return;
	}
	CHECK(mmap(buffer->data, buffer->size, PROT_READ | PROT_WRITE,
		   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == buffer->data);
}

/* Enough rounds for keys, and the generations of short names for them, to come round again. */
TEST_CASE(address_that_was_deregistered_and_remapped_is_registered_anew, ANYWHERE)
{
	setting("SOFTEFA_REUSE_KEYS", "1");

	struct channel channel = channel_open(setup_memory(), SIZE);
	for (int i = 0; i < 300; i++) {
		int64_t registrations = spy_get(SPY_REGISTRATIONS);

		channel_transfer(&channel, SIZE);
		buffer_deregister(&channel.sink);
		replace_pages(&channel.sink);
		buffer_register(&channel.sink, &channel.link.rx);
		CHECK_INT(spy_get(SPY_REGISTRATIONS) - registrations, ==, setup.rails);
	}
	channel_close(&channel);
}

TEST_CASE(many_regions_can_take_turns_on_one_comm, ANYWHERE)
{
	struct channel channel = channel_open(MEMORY_HOST, 16 * KIB);
	struct buffer own = channel.sink, sinks[300];

	for (int i = 0; i < LENGTH(sinks); i++)
		sinks[i] = buffer_open(&channel.link.rx, MEMORY_HOST, own.size);
	for (int i = 0; i < 2 * LENGTH(sinks); i++) {
		channel.sink = sinks[i % LENGTH(sinks)];
		channel_transfer(&channel, 16 * KIB);
	}
	for (int i = 0; i < LENGTH(sinks); i++)
		buffer_close(&sinks[i]);
	channel.sink = own;
	channel_close(&channel);
}

TEST_CASE(closing_a_comm_releases_the_handles_left_on_it, ANYWHERE)
{
	struct link kept = link_open(NEWEST_VERSION);
	int64_t idle = spy_get(SPY_LIVE_REGIONS);
	struct channel channel = channel_on(link_connect(&kept.tx.net, &kept.rx.net), MEMORY_HOST,
					    setup_memory(), SIZE);

	buffer_register(&channel.sink, &channel.link.rx);
	channel_transfer(&channel, SIZE);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS), >, idle);
	link_disconnect(&channel.link);
	CHECK_INT(spy_get(SPY_LIVE_REGIONS), ==, idle);

	buffer_free(&channel.source);
	buffer_free(&channel.sink);
	link_close(&kept);
}

/* A refused call that is only repeated is not logged again, so the sizes differ. */
static void check_handles_are_refused(const struct buffer *source, const struct buffer *sink,
				      size_t size)
{
	struct slice from = buffer_slice(source, 0, size), to = buffer_slice(sink, 0, size);
	struct slice flushed = buffer_slice(sink, 0, size - 1);
	void *request;

	CHECK_INT(net_isend(&source->end, &from, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(net_irecv(&sink->end, 1, &to, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(net_iflush(&sink->end, 1, &flushed, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(net_dereg_mr(&source->end, source->mhandle), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(net_dereg_mr(&sink->end, sink->mhandle), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings("handle"), ==, 5);
}

TEST_CASE(deregistered_or_stale_handle_is_refused_and_changes_nothing, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), SIZE);
	struct buffer old_source = channel.source, old_sink = channel.sink;

	channel_transfer(&channel, SIZE);
	buffer_deregister(&old_source);
	buffer_deregister(&old_sink);
	check_handles_are_refused(&old_source, &old_sink, SIZE);

	buffer_register(&channel.source, &channel.link.tx);
	buffer_register(&channel.sink, &channel.link.rx);
	check_handles_are_refused(&old_source, &old_sink, KIB);
	channel_transfer(&channel, SIZE);
	channel_close(&channel);
}

TEST_CASE(made_up_memory_handle_is_refused, ANYWHERE)
{
	struct channel channel = channel_open(MEMORY_HOST, SIZE);
	struct buffer source = channel.source, sink = channel.sink;

	for (int seed = 0; seed < 20; seed++) {
		source.mhandle = sink.mhandle = (void *)random_hash(seed);
		check_handles_are_refused(&source, &sink, SIZE);
	}
	channel_transfer(&channel, SIZE);
	channel_close(&channel);
}

TEST_CASE(failed_registration_is_explained_and_undone_on_every_rail, ON_RIG)
{
	struct link link = link_open(NEWEST_VERSION);
	struct buffer buffer = buffer_alloc(MEMORY_HOST, SIZE);
	int64_t idle = spy_get(SPY_LIVE_REGIONS);

	for (int nic = 0; nic < setup.rails; nic++) {
		rig_inject("reg_mr:errno=ENOMEM:nic=%d", nic);
		CHECK_INT(net_reg_mr(&link.rx, buffer.data, SIZE, MEMORY_HOST, &buffer.mhandle), ==,
			  RESULT_SYSTEM);
		rig_inject("clear");
		CHECK_INT(log_take_warnings("cannot register"), ==, 1);
		CHECK_INT(spy_get(SPY_LIVE_REGIONS), ==, idle);
	}
	buffer_free(&buffer);
	link_check(link);
	link_close(&link);
}

TEST_CASE(failed_registration_gives_the_totals_and_versions, ON_RIG)
{
	struct channel channel = channel_open(MEMORY_HOST, MIB);
	struct buffer buffer = buffer_alloc(MEMORY_HOST, SIZE);

	rig_inject("reg_mr:errno=ENOMEM");
	CHECK_INT(net_reg_mr(&channel.link.rx, buffer.data, SIZE, MEMORY_HOST, &buffer.mhandle), ==,
		  RESULT_SYSTEM);
	rig_inject("clear");
	CHECK_INT(
		log_take_warnings_like("*cannot register 64 KiB*has 2* MiB of host and 0 B of GPU "
				       "memory registered, in 2 regions (weft *, libfabric *"),
		==, 1);
	buffer_free(&buffer);
	channel_close(&channel);
}
