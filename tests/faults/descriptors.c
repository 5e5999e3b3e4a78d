/* No descriptor or GPU allocation of the plugin's outlasts the call that made it. */
#include <rdma/fi_errno.h>
#include <unistd.h>

#include "support/suite.h"

enum { SIZE = 64 * KIB };

static int registrations, first_failure;

static int fail_registrations(struct spy_call call)
{
	return call.kind == CALL_REGISTER && registrations++ >= first_failure ? -FI_EIO : 0;
}

static void fail_from(int registration)
{
	registrations = 0;
	first_failure = registration;
	spy_intercept(fail_registrations);
}

/* The checks at the end of a process are the test. Init probes only once in each. */
static void probe(const struct peer *parent)
{
	struct net net = net_load(NEWEST_VERSION);

	if (!net_init(&net))
		net_close(&net);
	CHECK_INT(resources_descriptors("dmabuf"), ==, 0);
	log_take_warnings("");
	peer_write(parent, &registrations, sizeof(registrations));
}

TEST_CASE(probe_leaves_nothing_whichever_registration_fails, WITH_GPU)
{
	int spared = 0;

	for (int made = 1; spared <= made; spared++) {
		fail_from(spared);

		struct peer peer = peer_start(probe);
		peer_read(&peer, &made, sizeof(made));
		peer_join(&peer);
		CHECK_INT(made, >, 0);
	}
}

static int register_gpu_memory(struct buffer *buffer, bool brings_dmabuf)
{
	if (!brings_dmabuf)
		return net_reg_mr(&buffer->end, buffer->data, SIZE, MEMORY_GPU, &buffer->mhandle);

	int fd = gpu_export(buffer->data, SIZE);
	int result = net_reg_dmabuf(&buffer->end, buffer->data, SIZE, 0, fd, &buffer->mhandle);

	CHECK_OK(close(fd));
	return result;
}

TEST_CASE(gpu_registration_leaves_nothing_whichever_rail_fails, WITH_GPU)
{
	struct link link = link_open(NEWEST_VERSION);
	struct buffer buffer = buffer_alloc(MEMORY_GPU, SIZE);
	struct resources before = resources_since_mark();

	buffer.end = link.rx;
	for (int round = 0; round < 2 * (setup.rails + 1); round++) {
		bool works = round / 2 == setup.rails;

		fail_from(round / 2);
		CHECK_INT(register_gpu_memory(&buffer, round % 2), ==, works ? 0 : RESULT_SYSTEM);
		CHECK_INT(resources_descriptors("dmabuf"), ==, 0);
		CHECK_INT(log_take_warnings("cannot register"), ==, !works);
		if (works)
			buffer_deregister(&buffer);
		resources_check(&before);
	}
	buffer_free(&buffer);
	link_close(&link);
}
