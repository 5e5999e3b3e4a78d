#include "support/channel.h"

#include "support/check.h"
#include "support/payload.h"

enum { GUARD = 256 };

struct channel channel_on(struct link link, int from_memory, int to_memory, size_t size)
{
	struct channel channel = { .link = link };

	channel.source = buffer_open(&link.tx, from_memory, size);
	channel.sink = buffer_open(&link.rx, to_memory, size + GUARD);
	return channel;
}

void channel_release(const struct channel *channel)
{
	buffer_close(&channel->source);
	buffer_close(&channel->sink);
}

struct channel channel_open(int memory, size_t size)
{
	return channel_on(link_open(NEWEST_VERSION), memory, memory, size);
}

void channel_close(const struct channel *channel)
{
	channel_release(channel);
	link_close(&channel->link);
}

struct request channel_send(struct channel *channel, size_t size)
{
	struct slice slice = buffer_slice(&channel->source, 0, size);

	payload_write(slice, ++channel->seed);
	return request_send(&channel->link.tx, slice);
}

struct request channel_recv(const struct channel *channel, size_t room)
{
	payload_poison(buffer_slice(&channel->sink, 0, room + GUARD));
	return request_recv(&channel->link.rx, buffer_slice(&channel->sink, 0, room));
}

void channel_check(const struct channel *channel, const struct request *recv, size_t size)
{
	CHECK_INT(recv->sizes[0], ==, size);
	payload_check(buffer_slice(&channel->sink, 0, recv->slices[0].size + GUARD), size,
		      channel->seed);
}

void channel_finish(const struct channel *channel, struct request *send, struct request *recv)
{
	request_wait_both(send, recv);
	CHECK_INT(send->sizes[0], ==, send->slices[0].size);
	channel_check(channel, recv, send->slices[0].size);
}

struct request channel_transfer(struct channel *channel, size_t size)
{
	struct request recv = channel_recv(channel, size), send = channel_send(channel, size);

	request_post(&recv);
	channel_finish(channel, &send, &recv);
	return recv;
}

void link_check(struct link link)
{
	struct channel channel = channel_on(link, MEMORY_HOST, MEMORY_HOST, 20 * KIB);

	channel_transfer(&channel, 20 * KIB);
	channel_release(&channel);
}
