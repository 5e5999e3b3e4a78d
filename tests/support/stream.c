#include "support/stream.h"

#include <sched.h>
#include <stdlib.h>

#include "support/check.h"
#include "support/payload.h"
#include "support/random.h"
#include "support/setup.h"

enum { GUARD = 128 };

/* Message m fills buffer m % group of receive m / group. */
static uint64_t seed_of(const struct traffic *traffic, int message)
{
	return random_hash(traffic->seed) + message;
}

static size_t size_of(const struct traffic *traffic, int message)
{
	uint64_t state = seed_of(traffic, message);
	size_t span = traffic->max_size - traffic->min_size;
	int bits = span ? 64 - __builtin_clzl(span) : 0;

	span >>= random_below(&state, bits + 1);
	return traffic->min_size + random_below(&state, span + 1);
}

/* Tags of one group differ only in their top bits. Those of even seeds fit an eager message. */
static int tag_of(const struct traffic *traffic, int message)
{
	uint32_t member = (uint32_t)(message % traffic->group);

	return (int)(traffic->seed % 2 ? member << 29 | 0x1234567 : member << 13 | 0x567);
}

static size_t slot_size(const struct traffic *traffic)
{
	return (traffic->max_size / GUARD + 2) * GUARD;
}

static struct slice slice_of(const struct stream *stream, int message, size_t size)
{
	const struct traffic *traffic = &stream->traffic;
	int slot = message % (traffic->window * traffic->group);
	struct slice slice = buffer_slice(&stream->buffer, slot * slot_size(traffic), size);

	slice.tag = tag_of(traffic, message);
	return slice;
}

static struct slice guarded_slice_of(const struct stream *stream, int message)
{
	return slice_of(stream, message, size_of(&stream->traffic, message) + GUARD);
}

/* Each group goes backwards, from a random member. */
static int message_of_send(const struct traffic *traffic, int send)
{
	int member = send % traffic->group, first = send - member;
	int start = random_hash(seed_of(traffic, first)) % traffic->group;

	return first + (start + traffic->group - member) % traffic->group;
}

static struct request prepare_send(const struct stream *stream, int send)
{
	const struct traffic *traffic = &stream->traffic;
	int message = message_of_send(traffic, send);
	struct slice slice = slice_of(stream, send, size_of(traffic, message));

	slice.tag = tag_of(traffic, message);
	payload_write(slice, seed_of(traffic, message));
	return request_send(&stream->buffer.end, slice);
}

/* NCCL posts the message's size up to 2.28, and the whole slot from then on. */
static struct request prepare_recv(const struct stream *stream, int recv)
{
	const struct traffic *traffic = &stream->traffic;
	struct slice slices[MAX_GROUP];

	for (int i = 0; i < traffic->group; i++) {
		int message = recv * traffic->group + i;

		payload_poison(guarded_slice_of(stream, message));
		slices[i] = slice_of(stream, message,
				     recv % 2 ? traffic->max_size : size_of(traffic, message));
	}
	return request_recv_group(&stream->buffer.end, traffic->group, slices);
}

static void retire_send(const struct request *send)
{
	CHECK_INT(send->sizes[0], ==, send->slices[0].size);
	payload_poison(send->slices[0]);
}

static void retire_recv(const struct stream *stream, const struct request *recv)
{
	const struct traffic *traffic = &stream->traffic;

	for (int i = 0; i < traffic->group; i++) {
		int message = stream->finished * traffic->group + i;

		CHECK_INT(recv->sizes[i], ==, size_of(traffic, message));
		payload_check(guarded_slice_of(stream, message), recv->sizes[i],
			      seed_of(traffic, message));
	}
}

struct stream stream_open(const struct end *end, struct traffic traffic)
{
	if (!traffic.group)
		traffic.group = 1;
	if (!traffic.window)
		traffic.window = NCCL_STEPS;
	if (!traffic.memory)
		traffic.memory = setup_memory();

	int per_receive = end->sends ? traffic.group : 1;
	return (struct stream){
		.traffic = traffic,
		.buffer = buffer_open(end, traffic.memory,
				      traffic.window * traffic.group * slot_size(&traffic)),
		.ring = check_alloc(traffic.window * per_receive, sizeof(struct request)),
		.ring_size = traffic.window * per_receive,
		.total = traffic.receives * per_receive,
	};
}

void stream_free(const struct stream *stream)
{
	buffer_free(&stream->buffer);
	free(stream->ring);
}

void stream_close(const struct stream *stream)
{
	buffer_deregister(&stream->buffer);
	stream_free(stream);
}

void stream_post(struct stream *stream)
{
	while (!stream->error && stream->posted < stream->total &&
	       stream->posted - stream->finished < stream->ring_size) {
		struct request *next = &stream->ring[stream->posted % stream->ring_size];

		if (stream->prepared == stream->posted)
			*next = (stream->buffer.end.sends ? prepare_send : prepare_recv)(
				stream, stream->prepared++);
		request_step(next);
		stream->error = next->error;
		if (!next->handle)
			return;
		stream->posted++;
	}
}

bool stream_step(struct stream *stream)
{
	stream_post(stream);
	while (!stream->error && stream->finished < stream->posted) {
		struct request *oldest = &stream->ring[stream->finished % stream->ring_size];

		request_step(oldest);
		stream->error = oldest->error;
		if (!oldest->done || oldest->error)
			break;
		if (oldest->kind == REQUEST_SEND)
			retire_send(oldest);
		else
			retire_recv(stream, oldest);
		stream->finished++;
	}
	return stream->error || stream->finished == stream->total;
}

void streams_step(int count, struct stream *streams)
{
	for (int i = 0; i < count; i++) {
		stream_step(&streams[i]);
		CHECK_OK(streams[i].error);
	}
	sched_yield();
}

void streams_finish(int count, struct stream *streams)
{
	for (int i = 0; i < count; i++)
		while (streams[i].finished < streams[i].total)
			streams_step(count, streams);
}

void stream_run(const struct end *end, struct traffic traffic)
{
	struct stream stream = stream_open(end, traffic);

	streams_finish(1, &stream);
	stream_close(&stream);
}

void traffic_run(const struct link *link, struct traffic traffic)
{
	struct stream streams[] = { stream_open(&link->tx, traffic),
				    stream_open(&link->rx, traffic) };

	streams_finish(LENGTH(streams), streams);
	stream_close(&streams[0]);
	stream_close(&streams[1]);
}
