/*
 * Ranks that would hang in any collective are told so when they connect. A difference that harms
 * only some jobs is kept.
 */
#include <dlfcn.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "dropin/pretence.h"
#include "nccl/tuner.h"
#include "support/suite.h"

enum side { CONNECTS, LISTENS };

static const char *const hosts[] = { "host-a", "host-b" };

static struct difference {
	const char *name, *values[2]; /* "" is unset */
	const char *term, *shown[2];  /* no term if the two agree */
	int version;
	bool is_kept;
	void (*prepare)(enum side side); /* after init */
} given;

static struct net open_as(enum side side)
{
	pretence.host_name = hosts[side];
	setting(given.name, given.values[side]);

	struct net net = net_open(given.version ? given.version : NEWEST_VERSION);

	if (given.prepare)
		given.prepare(side);
	return net;
}

static void check_outcome(enum side side, int result)
{
	char text[256];

	CHECK_INT(result, ==, given.term && !given.is_kept ? RESULT_INVALID_USAGE : 0);
	CHECK_INT(log_has_info("which makes some collectives hang"), ==, given.is_kept);
	if (given.is_kept) {
		snprintf(text, sizeof(text), "%s is %s", given.term, given.shown[side]);
		CHECK(log_has_info(text));
	}
	if (!given.term || given.is_kept)
		return;
	snprintf(text, sizeof(text),
		 "*%s (process *) cannot work with %s (process *): *%s is %s here and %s there*",
		 hosts[side], hosts[!side], given.term, given.shown[side], given.shown[!side]);
	CHECK_INT(log_take_warnings_like(text), ==, 1);
}

static void listen_once(const struct peer *parent)
{
	struct net net = open_as(LISTENS);
	char handle[HANDLE_BYTES];
	void *listener, *comm;
	int result;

	CHECK_OK(net_listen(&net, 0, handle, &listener));
	peer_write(parent, handle, sizeof(handle));
	while (!(result = net_accept(&net, listener, &comm)) && !comm)
		sched_yield();
	check_outcome(LISTENS, result);
	peer_meet(parent); /* As NCCL, it makes no further call that would help the other side. */
	case_end_with_leftovers();
}

static void connect_once(int unused)
{
	struct peer peer = peer_start(listen_once);
	struct net net = open_as(CONNECTS);
	char handle[HANDLE_BYTES];
	void *comm;
	int result;

	peer_read(&peer, handle, sizeof(handle));
	while (!(result = net_connect(&net, 0, handle, &comm)) && !comm)
		sched_yield();
	check_outcome(CONNECTS, result);
	peer_meet(&peer);
	peer_join(&peer);
}

static void check(struct difference difference)
{
	given = difference;
	in_fresh_process(connect_once, 0);
}

#define CHECK_PAIR(...) check((struct difference){ .name = __VA_ARGS__ })

TEST_CASE(other_sizes_are_shown_on_both_sides_with_both_hosts, ANYWHERE)
{
	CHECK_PAIR("NCCL_BUFFSIZE", { "1048576", "0x200000" }, "NCCL_BUFFSIZE",
		   { "1048576", "2097152" }, .version = 8);
}

TEST_CASE(difference_that_only_some_collectives_feel_is_kept, ON_TCP)
{
	CHECK_PAIR("NCCL_ALGO", { "", "allreduce:tree" }, "NCCL_ALGO",
		   { "unset", "allreduce:tree" }, .is_kept = true);
	CHECK_PAIR("NCCL_P2P_NET_CHUNKSIZE", { "", "65536" }, "NCCL_P2P_NET_CHUNKSIZE",
		   { "131072", "65536" }, .is_kept = true);
	CHECK_PAIR("OFI_NCCL_NET_LATENCY", { "5", "" }, "WEFT_LATENCY", { "5", "0" },
		   .is_kept = true);
}

TEST_CASE(p5_connects_to_p5en, ON_EFA_DIRECT)
{
	CHECK_PAIR("WEFT_INSTANCE", { "p5.48xlarge", "p5en.48xlarge" }, "WEFT_LATENCY",
		   { "75", "35" }, .is_kept = true);
}

TEST_CASE(other_protocols_are_refused, ON_TCP)
{
	CHECK_PAIR("NCCL_PROTO", { "", "Simple" }, "NCCL_PROTO", { "unset", "simple" },
		   .version = 0);
	CHECK_PAIR("WEFT_PROTOCOL", { "write", "tagged" }, "protocol", { "write", "tagged" },
		   .version = 0);
}

/* As when two releases of rdma-core answer the ordering probe differently. */
TEST_CASE(protocol_that_only_one_host_was_kept_to_is_refused, ON_EFA_DIRECT | WITH_ORDER_PROBE)
{
	CHECK_PAIR("SOFTEFA_CAPS", { "read,write", "read,write,inorder128" }, "NCCL_PROTO",
		   { "simple", "unset" }, .version = 0);
}

TEST_CASE(defaults_of_another_instance_type_are_refused, ON_RIG)
{
	CHECK_PAIR("WEFT_INSTANCE", { "p5.48xlarge", "p5.4xlarge" }, "NCCL_BUFFSIZE",
		   { "8388608", "4194304" }, .version = 0);
}

TEST_CASE(another_table_of_the_tuner_is_kept, ON_RIG)
{
	setting("WEFT_INSTANCE", "p5.48xlarge");
	CHECK_PAIR("OFI_NCCL_TUNER_TYPE", { "", "Internal" }, "WEFT_MAX_RAILS)", { "", "unused" },
		   .is_kept = true);
}

static void destroy_of_two_communicators(int count)
{
	const struct nccl_tuner_v2 *tuner = dlsym(net_load_library(), "ncclTunerPlugin_v2");
	void *contexts[2];

	for (int i = 0; i < LENGTH(contexts); i++)
		CHECK_OK(tuner->init(1, 1, log_capture, &contexts[i]));
	for (int i = 0; i < count; i++)
		CHECK_OK(tuner->finalize(contexts[i]));
}

static void destroy_all_on_one_side(enum side side)
{
	destroy_of_two_communicators(side == CONNECTS ? 2 : 1);
}

static void destroy_all(enum side side)
{
	destroy_of_two_communicators(2);
}

TEST_CASE(tuner_that_nccl_2_21_dropped_on_one_side_only_is_kept, ON_RIG | IN_WRITE)
{
	CHECK_PAIR("WEFT_INSTANCE", { "p5.48xlarge", "p5.48xlarge" }, "WEFT_MAX_RAILS)",
		   { "dropped", "" }, .version = 8, .is_kept = true,
		   .prepare = destroy_all_on_one_side);
	CHECK_PAIR("WEFT_INSTANCE", { "p5.48xlarge", "p5.48xlarge" }, .version = 8,
		   .prepare = destroy_all);
	CHECK_PAIR("WEFT_TUNER", { "0", "0" }, .version = 8, .prepare = destroy_all_on_one_side);
}

/* As when only one of two ranks is the child of a process that had loaded weft. */
TEST_CASE(protocol_that_weft_sets_agrees_with_the_same_from_elsewhere, ON_RIG | IN_TAGGED)
{
	setting("WEFT_INSTANCE", "p5.48xlarge");
	CHECK_PAIR("NCCL_PROTO", { "", "simple" }, .term = NULL);
}

TEST_CASE(one_value_in_two_spellings_agrees, ON_TCP)
{
	CHECK_PAIR("NCCL_BUFFSIZE", { "", "0x400000" }, .term = NULL);
	CHECK_PAIR("NCCL_PROTO", { "SIMPLE", "simple" }, .term = NULL);
	CHECK_PAIR("NCCL_PROTO", { "Simple", "^LL128,ll" }, .term = NULL);
}

TEST_CASE(comparison_can_be_turned_off, ON_TCP)
{
	setting("WEFT_COMPARE", "0");
	CHECK_PAIR("NCCL_PROTO", { "LL", "Simple" }, .term = NULL);
}

/* NCCL reads the protocol for each communicator, but a size only once. */
TEST_CASE(each_communicator_is_compared_by_what_nccl_reads_for_it, ON_TCP)
{
	struct net first = net_open(NEWEST_VERSION);

	setting("NCCL_BUFFSIZE", "1048576");

	struct net second = net_open(NEWEST_VERSION);
	struct link link = link_connect(&first, &second);

	link_disconnect(&link);
	setting("NCCL_PROTO", "LL");

	struct net third = net_open(NEWEST_VERSION);
	struct handshake handshake = handshake_begin(&first, &third);
	void *comm;

	while (!net_accept(&third, handshake.listener, &comm))
		CHECK(!handshake_connect(&handshake));
	CHECK_INT(log_take_warnings("NCCL_PROTO is ll here and unset there"), ==, 1);
	handshake_drop_handle(&handshake);
	case_end_with_leftovers();
}

TEST_CASE(listener_that_waits_long_names_a_kept_difference, ON_TCP)
{
	char handle[HANDLE_BYTES];
	void *listener;

	setting("WEFT_PATIENCE", "1");

	struct net sender = net_open(NEWEST_VERSION);

	setting("NCCL_ALGO", "ring");

	struct net receiver = net_open(NEWEST_VERSION);
	struct link link = link_connect(&sender, &receiver);

	CHECK_OK(net_listen(&receiver, 0, handle, &listener));
	while (!log_take_warnings_like("*for a peer to connect*NCCL_ALGO is ring here*"))
		usleep(1000);
	CHECK_OK(net_close_listen(&receiver, listener));
	link_disconnect(&link);
	net_close(&receiver);
	net_close(&sender);
	log_take_warnings("has waited");
}

/* What NCCL would take for the whole of a chunk is only its first part. */
TEST_CASE(message_that_a_kept_difference_cuts_short_is_an_error, ANYWHERE)
{
	struct net sender = net_open(NEWEST_VERSION);

	setting("NCCL_ALGO", "ring");

	struct net receiver = net_open(NEWEST_VERSION);

	for (size_t size = 100; size < MIB; size *= 1000) {
		struct channel channel = channel_on(link_connect(&sender, &receiver), MEMORY_HOST,
						    MEMORY_HOST, size);
		struct request send = channel_send(&channel, size),
			       recv = channel_recv(&channel, size / 2);

		for (bool sent = false, received = false; !sent || !received; sched_yield()) {
			sent = sent || request_step(&send);
			received = received || request_step(&recv);
		}
		CHECK(recv.error);
		/* Unless the provider cannot truncate, and fails the receive by itself. */
		CHECK_INT(log_take_warnings_like("*cut their data differently*NCCL_ALGO is*") +
				  log_take_warnings("could not truncate"),
			  ==, 1);
		channel_release(&channel);
		link_disconnect(&channel.link);
		log_take_warnings("failed");
	}
	net_close(&sender);
	net_close(&receiver);
}
