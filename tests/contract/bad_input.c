/* Each kind of bad input gets an error code and a message that names it. */
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "support/suite.h"

/* No post gets past the spy, so even a plugin that trusted the address would send nothing. */
static void check_handle_is_refused(const struct net *net, char *handle)
{
	void *comm;

	spy_refuse(SPY_REFUSE_POSTS);
	int result = net_connect(net, 0, handle, &comm);
	CHECK(result == RESULT_INVALID_ARGUMENT || result == RESULT_INVALID_USAGE);
	CHECK_INT(log_take_warnings("handle"), ==, 1);
}

TEST_CASE(handle_of_another_transport_is_refused, ANYWHERE)
{
	struct net net = net_open(NEWEST_VERSION);
	char *handle = check_alloc(1, HANDLE_BYTES);
	uint64_t seed = 5;

	check_handle_is_refused(&net, handle);
	for (int round = 0; round < 50; round++) {
		for (int i = 0; i < HANDLE_BYTES; i++)
			handle[i] = (char)random_below(&seed, 256);
		check_handle_is_refused(&net, handle);
	}
	free(handle);
	net_close(&net);
}

TEST_CASE(handle_damaged_in_any_byte_is_refused, ANYWHERE)
{
	struct net net = net_open(NEWEST_VERSION);
	struct handshake handshake = handshake_begin(&net, &net);
	char *copy = check_alloc(1, HANDLE_BYTES);

	for (int i = 0; i < HANDLE_BYTES; i++) {
		memcpy(copy, handshake.handle, HANDLE_BYTES);
		copy[i] ^= (char)(1 << i % 8);
		check_handle_is_refused(&net, copy);
	}
	free(copy);
	handshake_drop_handle(&handshake);
	net_close(&net);
}

static const char *differing_setting;

static void accept_in_vain(const struct peer *parent)
{
	struct net net = net_open(NEWEST_VERSION);
	char handle[HANDLE_BYTES];
	void *listener, *comm;

	CHECK_OK(net_listen(&net, 0, handle, &listener));
	peer_write(parent, handle, sizeof(handle));
	for (; !net_accept(&net, listener, &comm); sched_yield())
		CHECK(!comm);
	CHECK_INT(log_take_warnings(differing_setting), ==, 1);
	peer_meet(parent);
	net_close(&net);
}

/* Both sides get an error, and at least the accepting one names the setting. */
static void check_mismatch_is_refused(const char *name, const char *ours, const char *theirs)
{
	differing_setting = name;
	setting(name, theirs);

	struct peer peer = peer_start(accept_in_vain);
	setting(name, ours);

	struct net net = net_open(NEWEST_VERSION);
	char handle[HANDLE_BYTES];
	void *comm;

	peer_read(&peer, handle, sizeof(handle));
	for (; !net_connect(&net, 0, handle, &comm); sched_yield())
		CHECK(!comm);
	CHECK_INT(log_take_warnings(""), ==, 1);
	peer_meet(&peer);
	net_close(&net);
	peer_join(&peer);
}

TEST_CASE(peer_with_another_protocol_is_refused, ON_TCP)
{
	check_mismatch_is_refused("WEFT_PROTOCOL", "write", "tagged");
}

TEST_CASE(peer_with_other_buffer_sizes_is_refused, ON_EFA_DIRECT)
{
	check_mismatch_is_refused("NCCL_BUFFSIZE", "1048576", "2097152");
}

TEST_CASE(device_index_out_of_range_is_refused, ANYWHERE)
{
	struct net net = net_open(NEWEST_VERSION);
	struct handshake handshake = handshake_begin(&net, &net);
	int indices[] = { 0, -1, INT_MAX, INT_MIN };

	CHECK_OK(net.table->devices(&indices[0]));
	for (int i = 0; i < LENGTH(indices); i++) {
		uint64_t properties[16];
		char handle[HANDLE_BYTES];
		void *comm;

		CHECK_INT(net.table->get_properties(indices[i], properties), ==,
			  RESULT_INVALID_ARGUMENT);
		CHECK_INT(net_listen(&net, indices[i], handle, &comm), ==, RESULT_INVALID_ARGUMENT);
		CHECK_INT(net_connect(&net, indices[i], handshake.handle, &comm), ==,
			  RESULT_INVALID_ARGUMENT);
		CHECK_INT(log_take_warnings("device"), ==, 3);
	}

	struct link link = handshake_finish(&handshake);
	link_disconnect(&link);
	net_close(&net);
}

static void check_range_is_refused(const struct buffer *buffer, ptrdiff_t offset, size_t size)
{
	struct slice slice = buffer_slice(buffer, 0, size);
	void *request;

	slice.data += offset;
	if (buffer->end.sends)
		CHECK_INT(net_isend(&buffer->end, &slice, &request), ==, RESULT_INVALID_ARGUMENT);
	else
		CHECK_INT(net_irecv(&buffer->end, 1, &slice, &request), ==,
			  RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings(""), ==, 1);
}

static void check_ranges_around(const struct buffer *buffer)
{
	ptrdiff_t size = (ptrdiff_t)buffer->size;

	check_range_is_refused(buffer, -1, 2);
	check_range_is_refused(buffer, 0, size + 1);
	check_range_is_refused(buffer, size - 1, 2);
	check_range_is_refused(buffer, size, 1);
	check_range_is_refused(buffer, 8, SIZE_MAX - 4);
	check_range_is_refused(buffer, 0, ((size_t)1 << 32) + 1);
}

TEST_CASE(range_outside_its_region_is_refused_and_changes_nothing, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 64 * KIB);

	check_ranges_around(&channel.source);
	check_ranges_around(&channel.sink);
	channel_transfer(&channel, 64 * KIB);
	channel_close(&channel);
}

TEST_CASE(registration_of_what_is_no_range_is_refused, ANYWHERE)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	void *starts[] = { NULL, channel.sink.data };
	size_t sizes[] = { KIB, SIZE_MAX };
	void *mhandle;

	for (int i = 0; i < LENGTH(starts); i++) {
		CHECK_INT(net_reg_mr(&channel.link.rx, starts[i], sizes[i], MEMORY_HOST, &mhandle),
			  ==, RESULT_INVALID_ARGUMENT);
		CHECK_INT(log_take_warnings("no range of memory"), ==, 1);
	}
	channel_transfer(&channel, KIB);
	channel_close(&channel);
}

TEST_CASE(group_of_a_size_not_offered_is_refused, ANYWHERE)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	int counts[] = { -1, 0, properties_of(&channel.link.rx.net, 0).max_recvs + 1 };
	struct slice slices[MAX_GROUP + 1];
	void *request;

	for (int i = 0; i < LENGTH(slices); i++)
		slices[i] = buffer_slice(&channel.sink, i, 1);
	for (int i = 0; i < LENGTH(counts); i++) {
		CHECK_INT(net_irecv(&channel.link.rx, counts[i], slices, &request), ==,
			  RESULT_INVALID_ARGUMENT);
		CHECK_INT(log_take_warnings(""), ==, 1);
	}
	channel_transfer(&channel, KIB);
	channel_close(&channel);
}

TEST_CASE(memory_of_a_kind_not_offered_is_refused, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	int offered = properties_of(&link.rx.net, 0).memories;
	int kinds[] = { 0, 0x10, offered & MEMORY_GPU ? MEMORY_DMABUF : MEMORY_GPU };
	char memory[64];
	void *mhandle;

	for (int i = 0; i < LENGTH(kinds); i++) {
		CHECK(net_reg_mr(&link.rx, memory, sizeof(memory), kinds[i], &mhandle) != 0);
		CHECK_INT(log_take_warnings("memory"), ==, 1);
	}
	link_close(&link);
}

static const struct {
	const char *name, *value;
} bad_settings[] = {
	{ "WEFT_PROTOCOL", "%s%n" }, { "WEFT_MAX_RAILS", "0" },
	{ "WEFT_MAX_RAILS", "9" },   { "WEFT_EAGER_MAX", "-1" },
	{ "WEFT_EAGER_MAX", "12x" }, { "WEFT_STRIPE_MIN", "99999999999999999999" },
	{ "WEFT_DMABUF", "maybe" },  { "WEFT_MAX_LANES", "0" },
};

static void init_with_bad_setting(const struct peer *parent)
{
	struct net net = net_load(NEWEST_VERSION);
	int index;

	peer_read(parent, &index, sizeof(index));
	setting(bad_settings[index].name, bad_settings[index].value);
	setting("WEFT_FALLBACK", "1");
	CHECK(net_init(&net) != 0);
	CHECK_INT(log_take_warnings(bad_settings[index].name), ==, 1);
	net_close(&net);
}

TEST_CASE(bad_setting_fails_init_with_a_warning_that_names_it, ANYWHERE)
{
	for (int i = 0; i < LENGTH(bad_settings); i++) {
		struct peer run = peer_start(init_with_bad_setting);

		peer_write(&run, &i, sizeof(i));
		peer_join(&run);
	}
}

TEST_CASE(call_on_the_wrong_end_is_refused, ANYWHERE)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	struct slice source = buffer_whole(&channel.source), sink = buffer_whole(&channel.sink);
	void *request;

	CHECK_INT(net_isend(&channel.link.rx, &sink, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings("receiving end"), ==, 1);
	CHECK_INT(net_irecv(&channel.link.tx, 1, &source, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(net_iflush(&channel.link.tx, 1, &source, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings("sending end"), ==, 2);
	channel_transfer(&channel, KIB);
	channel_close(&channel);
}

TEST_CASE(handle_of_another_comm_of_the_same_communicator_is_refused, ANYWHERE)
{
	struct net net = net_open(NEWEST_VERSION);
	struct channel channel =
		channel_on(link_connect(&net, &net), MEMORY_HOST, MEMORY_HOST, KIB);
	struct slice source = buffer_whole(&channel.source);
	const struct end *rx = &channel.link.rx;
	void *request;

	CHECK_INT(net_irecv(rx, 1, &source, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(net_iflush(rx, 1, &source, &request), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings("not registered on this connection"), ==, 1);
	CHECK_INT(net_dereg_mr(rx, source.mhandle), ==, RESULT_INVALID_ARGUMENT);
	CHECK_INT(log_take_warnings("another connection"), ==, 1);
	channel_transfer(&channel, KIB);
	channel_release(&channel);
	link_disconnect(&channel.link);
	net_close(&net);
}

TEST_CASE(second_accept_on_a_listener_is_refused, ANYWHERE)
{
	struct net net = net_open(NEWEST_VERSION);
	struct link link = { { net, NULL, true }, { net, NULL, false } };
	char handle[HANDLE_BYTES];
	void *listener, *second;

	CHECK_OK(net_listen(&net, 0, handle, &listener));
	for (; !link.rx.comm; sched_yield()) {
		if (!link.tx.comm)
			CHECK_OK(net_connect(&net, 0, handle, &link.tx.comm));
		CHECK_OK(net_accept(&net, listener, &link.rx.comm));
	}
	for (int i = 0; i < 2; i++)
		CHECK_INT(net_accept(&net, listener, &second), ==, RESULT_INVALID_USAGE);
	CHECK_INT(log_take_warnings("accept was called again"), ==, 1);
	CHECK_OK(net_close_listen(&net, listener));
	link_check(link);
	link_disconnect(&link);
	net_close(&net);
}
