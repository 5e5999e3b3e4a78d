#include "cli/perf/frames.h"

#include <assert.h>
#include <endian.h>
#include <poll.h>
#include <string.h>

#include "cli/complain.h"

#define MAGIC "weftperf"

enum { CHANNEL_VERSION = 1, VALUE_COUNT = 5, NETWORK_NAME_SIZE = 32 };

enum frame_type {
	FRAME_RUN = 1,
	FRAME_HANDLE = 2,
	FRAME_ROUND = 3,
	FRAME_BARRIER = 4,
	FRAME_END = 5,
	FRAME_PUT_RUN = 6,
};

/* Every version starts with this header. Numbers are big-endian on the wire. */
struct header {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version;
	uint32_t type;
};

struct body {
	uint64_t values[VALUE_COUNT];
	char network[NETWORK_NAME_SIZE];
	unsigned char handle[NCCL_HANDLE_SIZE];
};

static_assert(sizeof(struct header) == 16 && sizeof(struct body) == 200,
	      "the frame has no padding");

static int send_frame(const struct channel *channel, enum frame_type type, struct body body)
{
	struct {
		struct header header;
		struct body body;
	} frame = { { MAGIC, htobe32(CHANNEL_VERSION), htobe32(type) }, body };

	for (int i = 0; i < VALUE_COUNT; i++)
		frame.body.values[i] = htobe64(body.values[i]);
	return channel_send_bytes(channel, &frame, sizeof(frame));
}

static int receive_header(const struct channel *channel, uint32_t *type)
{
	struct header header;

	if (channel_receive_bytes(channel, &header, sizeof(header)))
		return -1;
	if (memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0)
		return fail("the peer is not weft perf: check the address and the port");
	if (be32toh(header.version) != CHANNEL_VERSION)
		return fail("the peer speaks version %u of the side channel, and this weft version "
			    "%d: use one release on both hosts",
			    be32toh(header.version), CHANNEL_VERSION);
	*type = be32toh(header.type);
	return 0;
}

static int receive_body(const struct channel *channel, uint32_t type, enum frame_type expected,
			struct body *body)
{
	bool may_end = expected == FRAME_RUN || expected == FRAME_ROUND;

	if (channel_receive_bytes(channel, body, sizeof(*body)))
		return -1;
	if (type == FRAME_END && may_end)
		return CHANNEL_ENDED;
	if (type != expected)
		return fail("the peer sent a message of type %u where type %d was due", type,
			    expected);
	for (int i = 0; i < VALUE_COUNT; i++)
		body->values[i] = be64toh(body->values[i]);
	return 0;
}

static int receive_frame(const struct channel *channel, enum frame_type expected, struct body *body)
{
	uint32_t type;

	return receive_header(channel, &type) ? -1 : receive_body(channel, type, expected, body);
}

int channel_send_run(const struct channel *channel, const struct run *run, int plugin_count)
{
	struct body body = { .values = { plugin_count, run->plugin, run->memory, run->in_flight,
					 run->largest_size } };

	return send_frame(channel, run->method == METHOD_PUT ? FRAME_PUT_RUN : FRAME_RUN, body);
}

int channel_receive_run(const struct channel *channel, struct run *run, int plugin_count)
{
	struct body body;
	uint32_t type;

	if (receive_header(channel, &type))
		return -1;

	bool puts = type == FRAME_PUT_RUN;
	int result = receive_body(channel, type, puts ? FRAME_PUT_RUN : FRAME_RUN, &body);

	if (result)
		return result;

	uint64_t plugins = body.values[0], plugin = body.values[1], memory = body.values[2];
	uint64_t in_flight = body.values[3], largest_size = body.values[4];

	if (plugins != (uint64_t)plugin_count)
		return fail("the two hosts have different numbers of plugins: give both the same "
			    "--plugin options, in the same order");
	if (plugin >= plugins || memory > MEMORY_CUDA || in_flight < 1 ||
	    in_flight > MAX_IN_FLIGHT || largest_size > MAX_MESSAGE_SIZE ||
	    in_flight * largest_size > MAX_BYTES_IN_FLIGHT)
		return fail("the peer asked for a run that is outside the limits");
	*run = (struct run){ plugin, memory, in_flight, largest_size,
			     puts ? METHOD_PUT : METHOD_SEND };
	return 0;
}

int channel_send_round(const struct channel *channel, const struct round *round)
{
	struct body body = { .values = { round->traffic, round->size, round->count,
					 round->check_each } };

	return send_frame(channel, FRAME_ROUND, body);
}

int channel_receive_round(const struct channel *channel, const struct run *run, struct round *round)
{
	struct body body;
	int result = receive_frame(channel, FRAME_ROUND, &body);

	if (result)
		return result;

	uint64_t traffic = body.values[0], size = body.values[1], count = body.values[2];
	uint64_t check_each = body.values[3];

	if (traffic > TRAFFIC_STREAM || size > run->largest_size || count < 1 ||
	    count > MAX_MESSAGES || check_each > 1)
		return fail("the peer asked for a round that is outside the limits");
	*round = (struct round){ traffic, size, count, check_each };
	return 0;
}

int channel_send_end(const struct channel *channel)
{
	return send_frame(channel, FRAME_END, (struct body){ 0 });
}

int channel_swap_handles(const struct channel *channel, const char *network,
			 unsigned char handle[NCCL_HANDLE_SIZE])
{
	struct body own = { 0 }, peer;

	memcpy(own.network, network, strnlen(network, sizeof(own.network)));
	memcpy(own.handle, handle, NCCL_HANDLE_SIZE);
	if (send_frame(channel, FRAME_HANDLE, own) || receive_frame(channel, FRAME_HANDLE, &peer))
		return -1;
	/* A plugin may crash on another one's handle. */
	if (memcmp(own.network, peer.network, sizeof(own.network)) != 0)
		return fail(
			"the peer's plugin is not %s: give both hosts the same --plugin options, "
			"in the same order",
			network);
	memcpy(handle, peer.handle, NCCL_HANDLE_SIZE);
	return 0;
}

int channel_barrier_busy(const struct channel *channel, int (*work)(void *), void *argument)
{
	struct pollfd peer = { .fd = channel->fd, .events = POLLIN };
	struct body body = { 0 };

	if (send_frame(channel, FRAME_BARRIER, body))
		return -1;
	while (work && poll(&peer, 1, 0) <= 0) {
		if (work(argument))
			return -1;
	}
	return receive_frame(channel, FRAME_BARRIER, &body);
}

int channel_barrier(const struct channel *channel)
{
	return channel_barrier_busy(channel, NULL, NULL);
}
