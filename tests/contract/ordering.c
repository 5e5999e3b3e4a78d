/* LL and LL128 poll flags inside the data: either each 128 bytes land in order, or neither runs. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "support/suite.h"

enum { LINE_WORDS = 16, LL128_MESSAGE = 614400, WORDS = LL128_MESSAGE / sizeof(uint64_t) };

struct poller {
	const char *sink;
	_Atomic uint64_t flag; /* every word of the current message; 0 ends the poller */
	atomic_int partial_views;
};

/* Returns how many lines show the flag. Later messages have larger words. */
static size_t check_flagged_lines(const char *sink, uint64_t flag, uint64_t *flags, uint64_t *data)
{
	size_t flagged = 0;

	gpu_memcpy(flags, sink, LL128_MESSAGE);
	rig_count("writes"); /* Waits out the rig's current copy, which itself keeps no order. */
	gpu_memcpy(data, sink, LL128_MESSAGE);
	for (size_t line = 0; line < WORDS; line += LINE_WORDS) {
		if (flags[line + LINE_WORDS - 1] != flag)
			continue;
		for (size_t word = line; word < line + LINE_WORDS; word++)
			CHECK_INT(data[word], >=, flag);
		flagged++;
	}
	return flagged;
}

static void *poll_flags(void *argument)
{
	uint64_t *flags = check_alloc(1, LL128_MESSAGE), *data = check_alloc(1, LL128_MESSAGE);
	struct poller *poller = argument;

	gpu_enter();
	for (uint64_t flag; (flag = poller->flag);) {
		size_t flagged = check_flagged_lines(poller->sink, flag, flags, data);

		poller->partial_views += flagged > 0 && flagged < WORDS / LINE_WORDS;
	}
	free(flags);
	free(data);
	return NULL;
}

static void send_flagged(struct channel *channel, uint64_t flag, size_t size)
{
	struct request send =
		request_send(&channel->link.tx, buffer_slice(&channel->source, 0, size));
	struct request recv = request_recv(&channel->link.rx, buffer_whole(&channel->sink));
	uint64_t *words = (uint64_t *)channel->source.data;

	for (size_t i = 0; i < WORDS; i++)
		words[i] = flag;
	request_wait_both(&send, &recv);
}

TEST_CASE(ll128_flag_never_shows_before_its_line, ON_EFA_DIRECT | WITH_GPU)
{
	setting("SOFTEFA_SEED", "14");
	setting("SOFTEFA_JITTER_US", "3000");

	struct channel channel =
		channel_on(link_open(NEWEST_VERSION), MEMORY_HOST, MEMORY_GPU, LL128_MESSAGE);
	struct poller poller = { .sink = channel.sink.data, .flag = 1 };
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, poll_flags, &poller));
	for (; poller.flag < 16 || poller.partial_views < 50; poller.flag++)
		send_flagged(&channel, poller.flag, LL128_MESSAGE - poller.flag % 16 * 128);
	poller.flag = 0;
	CHECK_OK(pthread_join(thread, NULL));
	channel_close(&channel);
}

static void check_init_leaves_protocols(const char *expected)
{
	struct net net = net_open(NEWEST_VERSION);
	const char *found = getenv("NCCL_PROTO");

	if (expected ? !found || strcmp(found, expected) != 0 : found != NULL)
		FAIL("NCCL_PROTO is %s", found ? found : "unset");
	net_close(&net);
}

TEST_CASE(nccl_keeps_its_protocols_where_writes_are_ordered, ON_EFA_DIRECT | WITH_GPU)
{
	check_init_leaves_protocols(NULL);
}

TEST_CASE(nccl_keeps_its_protocols_on_tcp_into_host_memory, ON_TCP)
{
	check_init_leaves_protocols(NULL);
}

TEST_CASE(nccl_is_kept_to_simple_with_tagged_messages, ON_RIG | IN_TAGGED)
{
	check_init_leaves_protocols("simple");
}

TEST_CASE(nccl_is_kept_to_simple_where_the_nic_refuses_ordering, IN_WRITE | WITH_ORDER_PROBE)
{
	setting("SOFTEFA_CAPS", "read,write");
	check_init_leaves_protocols("simple");
}

TEST_CASE(nccl_is_kept_to_simple_with_emulated_writes, ON_RIG)
{
	setting("SOFTEFA_CAPS", "read");
	setting("WEFT_PROTOCOL", "write");
	check_init_leaves_protocols("simple");
}

static const struct {
	const char *choice, *left;
	int warnings;
} choices[] = {
	{ "LL128", "simple", 1 },        { "Simple,ll", "simple", 1 },
	{ "^LL128", "simple", 1 },       { "Simple", "Simple", 0 },
	{ "^LL,LL128", "^LL,LL128", 0 }, { "allreduce:Simple", "simple", 1 },
};

static void init_under_users_choice(const struct peer *parent)
{
	int row;

	peer_read(parent, &row, sizeof(row));
	for (int i = 0; i < 2; i++) {
		setting("NCCL_PROTO", choices[row].choice);
		check_init_leaves_protocols(choices[row].left);
	}
	CHECK_INT(log_take_warnings("NCCL_PROTO"), ==, choices[row].warnings);
}

TEST_CASE(users_choice_of_ll_is_overridden_with_one_warning, ON_RIG | IN_TAGGED)
{
	for (int row = 0; row < LENGTH(choices); row++) {
		struct peer run = peer_start(init_under_users_choice);
		peer_write(&run, &row, sizeof(row));
		peer_join(&run);
	}
}
