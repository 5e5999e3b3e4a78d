/* GPU memory: what is promised, the ways to register it, and which CUDA calls are made when. */
#include <fcntl.h>
#include <unistd.h>

#include "support/suite.h"

enum { SIZE = 256 * KIB };

static void check_promises(int memories)
{
	struct net net = net_open(NEWEST_VERSION);

	CHECK_INT(properties_of(&net, 0).memories, ==, memories);
	net_close(&net);
}

static int open_dmabufs(void)
{
	return resources_descriptors("dmabuf");
}

TEST_CASE(gpu_memory_is_promised_exactly_where_the_provider_has_it, ON_RIG)
{
	check_promises(MEMORY_HOST | (setup_has(WITH_GPU) ? MEMORY_GPU | MEMORY_DMABUF : 0));
}

TEST_CASE(probe_leaves_no_descriptor_or_gpu_memory, ON_RIG | WITH_GPU)
{
	struct net net = net_open(NEWEST_VERSION);

	CHECK(properties_of(&net, 0).memories & MEMORY_DMABUF);
	CHECK_INT(spy_get(SPY_DMABUF_REGISTRATIONS), >, 0);
	CHECK_INT(open_dmabufs(), ==, 0);
	CHECK_INT(gpu_live_allocations(), ==, 0);
	net_close(&net);
}

TEST_CASE(gpu_memory_is_not_promised_without_dmabuf_or_peer_memory, ON_EFA_DIRECT | WITH_GPU)
{
	setting("SOFTCUDA_DMABUF", "0");
	check_promises(MEMORY_HOST);
	log_take_warnings("GPU");
}

TEST_CASE(dmabuf_is_not_promised_where_the_nic_refuses_it, ON_RIG | WITH_GPU)
{
	setting("SOFTEFA_PEERMEM", "1");
	spy_refuse(SPY_REFUSE_DMABUF);
	check_promises(MEMORY_HOST | MEMORY_GPU);
	CHECK_INT(spy_get(SPY_REFUSALS), >, 0);
}

/* Registers both ends' buffers with regMr, from an address that is no page's start. */
static void transfer_by_pointer(void)
{
	enum { OFFSET = 384 };
	struct channel channel = { .link = link_open(NEWEST_VERSION) };
	struct buffer whole = buffer_alloc(MEMORY_GPU, 4 * SIZE);
	struct buffer *parts[] = { &channel.source, &channel.sink };

	for (int i = 0; i < LENGTH(parts); i++) {
		*parts[i] = (struct buffer){ .data = whole.data + i * 2 * SIZE + OFFSET,
					     .size = SIZE + KIB,
					     .memory = MEMORY_GPU,
					     .end = i ? channel.link.rx : channel.link.tx };
		CHECK_OK(net_reg_mr(&parts[i]->end, parts[i]->data, parts[i]->size, MEMORY_GPU,
				    &parts[i]->mhandle));
	}
	CHECK_INT(open_dmabufs(), ==, 0);
	channel_transfer(&channel, SIZE);
	buffer_deregister(&channel.source);
	buffer_deregister(&channel.sink);
	buffer_free(&whole);
	link_close(&channel.link);
}

TEST_CASE(device_pointer_is_registered_through_a_dmabuf_of_the_plugins_own, ON_RIG | WITH_GPU)
{
	check_promises(MEMORY_HOST | MEMORY_GPU | MEMORY_DMABUF);

	int64_t probes = spy_get(SPY_DMABUF_REGISTRATIONS);
	transfer_by_pointer();
	CHECK_INT(spy_get(SPY_DMABUF_REGISTRATIONS) - probes, >=, 2 * setup.rails);
}

TEST_CASE(device_pointer_is_registered_by_peer_memory_without_dmabuf, WITH_GPU)
{
	setting("SOFTEFA_PEERMEM", "1");
	setting("WEFT_DMABUF", "0");
	check_promises(MEMORY_HOST | MEMORY_GPU);
	transfer_by_pointer();
	CHECK_INT(spy_get(SPY_DMABUF_REGISTRATIONS), ==, 0);
}

/* NCCL has no second try for its own buffers. */
TEST_CASE(refused_dmabuf_falls_back_to_peer_memory_inside_the_call, ON_RIG | WITH_GPU)
{
	setting("SOFTEFA_PEERMEM", "1");

	struct link link = link_open(NEWEST_VERSION);
	CHECK(properties_of(&link.rx.net, 0).memories & MEMORY_DMABUF);
	spy_refuse(SPY_REFUSE_DMABUF);

	struct channel channel = channel_on(link, MEMORY_GPU, MEMORY_GPU, SIZE);
	CHECK_INT(spy_get(SPY_REFUSALS), >, 0);
	channel_transfer(&channel, SIZE);
	transfer_by_pointer();
	channel_close(&channel);
}

TEST_CASE(gpu_memory_that_cannot_be_registered_either_way_is_an_error, ON_RIG | WITH_GPU)
{
	struct link link = link_open(NEWEST_VERSION);
	struct buffer buffer = buffer_alloc(MEMORY_GPU, SIZE);
	int fd = gpu_export(buffer.data, SIZE);

	rig_inject("reg_mr:nic=%d", setup.rails - 1);
	CHECK(net_reg_dmabuf(&link.rx, buffer.data, SIZE, 0, fd, &buffer.mhandle) != 0);
	CHECK(net_reg_mr(&link.rx, buffer.data, SIZE, MEMORY_GPU, &buffer.mhandle) != 0);
	rig_inject("clear");
	CHECK_INT(log_take_warnings_like("*cannot register*has 0 B of host and 0 B of GPU memory "
					 "registered, in 0 regions (weft *, libfabric *, Linux *"),
		  ==, 2);
	CHECK_OK(close(fd));
	buffer_free(&buffer);
	link_close(&link);
}

/* Returns the number that the descriptor had. */
static int register_and_close(struct buffer *buffer, const struct end *end, size_t offset)
{
	int fd = gpu_export(buffer->data - offset, offset + buffer->size);

	buffer->end = *end;
	CHECK_OK(net_reg_dmabuf(end, buffer->data, buffer->size, offset, fd, &buffer->mhandle));
	CHECK_OK(close(fd));
	return fd;
}

TEST_CASE(dmabuf_descriptor_can_be_closed_and_its_number_reused, WITH_GPU)
{
	struct channel channel = { .link = link_open(NEWEST_VERSION),
				   .source = buffer_alloc(MEMORY_GPU, 2 * SIZE),
				   .sink = buffer_alloc(MEMORY_GPU, 2 * SIZE) };
	int number = register_and_close(&channel.source, &channel.link.tx, 0);

	CHECK_INT(register_and_close(&channel.sink, &channel.link.rx, 0), ==, number);
	CHECK_INT(open("/dev/null", O_RDONLY), ==, number);
	channel_transfer(&channel, SIZE);
	channel_close(&channel);
	CHECK_OK(close(number));
}

TEST_CASE(range_may_start_inside_its_dmabuf, WITH_GPU)
{
	enum { OFFSET = 8 * KIB + 128 };
	struct channel channel = channel_open(MEMORY_GPU, SIZE);
	struct buffer own = channel.sink, whole = buffer_alloc(MEMORY_GPU, OFFSET + own.size);

	channel.sink.data = whole.data + OFFSET;
	register_and_close(&channel.sink, &channel.link.rx, OFFSET);
	channel_transfer(&channel, SIZE);
	buffer_deregister(&channel.sink);
	buffer_free(&whole);
	channel.sink = own;
	channel_close(&channel);
}

static void check_no_cuda_calls(int from_memory)
{
	static const size_t sizes[] = { 0, 16, 1000, 1024, 64 * KIB, SIZE };
	struct channel channel =
		channel_on(link_open(NEWEST_VERSION), from_memory, MEMORY_GPU, SIZE);

	for (int i = 0; i < LENGTH(sizes); i++) {
		struct request send = channel_send(&channel, sizes[i]);
		struct request recv = channel_recv(&channel, SIZE);
		int64_t calls = gpu_calls();

		request_wait_both(&send, &recv);

		struct request flush = request_flush(&recv);
		request_wait(&flush);
		CHECK_INT(gpu_calls(), ==, calls);
		channel_check(&channel, &recv, sizes[i]);
	}
	channel_close(&channel);
}

TEST_CASE(data_path_makes_no_cuda_call, WITH_GPU)
{
	check_no_cuda_calls(MEMORY_GPU);
	check_no_cuda_calls(MEMORY_HOST);
}

/* NCCL connects on first use, which may be inside a capture. */
TEST_CASE(connecting_makes_no_call_that_graph_capture_forbids, WITH_GPU)
{
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct channel channel = { .source = buffer_alloc(MEMORY_GPU, SIZE),
				   .sink = buffer_alloc(MEMORY_GPU, 2 * SIZE) };

	gpu_begin_capture();
	channel.link = link_connect(&sender, &receiver);
	buffer_register(&channel.sink, &channel.link.rx);
	channel.source.end = channel.link.tx;
	CHECK_OK(net_reg_mr(&channel.link.tx, channel.source.data, SIZE, MEMORY_GPU,
			    &channel.source.mhandle));
	CHECK_INT(gpu_end_capture(), ==, 0);

	channel_transfer(&channel, SIZE);
	channel_close(&channel);
}
