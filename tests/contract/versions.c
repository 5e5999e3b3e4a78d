/* The tables and properties of each interface version. */
#include <stdio.h>
#include <string.h>

#include "support/suite.h"

TEST_CASE(every_table_is_named_and_offers_no_offload, ANYWHERE)
{
	for (int version = OLDEST_VERSION; version <= NEWEST_VERSION; version++) {
		const struct abi_table *table = net_load(version).table;

		CHECK(!strcmp(table->name, "weft"));
		CHECK(table->reg_mr_dmabuf);
		CHECK(version < 7 || (!table->get_device_mr && !table->irecv_consumed));
		CHECK(version < 9 || !table->make_virtual_device);
		CHECK(version < 11 || (table->finalize && !table->set_net_attr));
	}
}

static void check_common_properties(const struct properties *ours, const struct properties *newest)
{
	CHECK(ours->name[0] && !strcmp(ours->name, newest->name));
	CHECK(ours->pci_path == newest->pci_path || !strcmp(ours->pci_path, newest->pci_path));
	CHECK(ours->guid == newest->guid && ours->port == newest->port);
	CHECK(ours->memories & MEMORY_HOST && ours->memories == newest->memories);
	CHECK(ours->speed > 0 && ours->speed == newest->speed);
	CHECK(ours->latency >= 0 && ours->latency == newest->latency);
	CHECK_INT(ours->max_comms, >=, 1024);
	CHECK(!ours->reg_is_global && !ours->device_type && !ours->device_version);
}

static void check_properties(const struct net *net, int device, const struct properties *newest)
{
	struct properties ours = properties_of(net, device);

	check_common_properties(&ours, newest);
	CHECK_INT(ours.max_recvs, ==, net->version >= 9 && setup_has(IN_WRITE) ? MAX_GROUP : 1);
	if (net->version < 9)
		return;
	CHECK(ours.force_flush == 0 || ours.force_flush == 1);
	CHECK(ours.member_count == 1 && ours.first_member == device);
	CHECK(ours.max_p2p_bytes >= 1024 * MIB && ours.max_p2p_bytes <= MIB * MIB);
	CHECK(net->version < 11 || ours.max_multi_request == 1);
	CHECK(ours.rail >= -1 && ours.plane >= -1);
}

TEST_CASE(properties_fill_exactly_the_struct_of_their_version, ANYWHERE)
{
	struct net newest = net_open(NEWEST_VERSION);
	int devices;

	CHECK_OK(newest.table->devices(&devices));
	for (int version = OLDEST_VERSION; version <= NEWEST_VERSION; version++) {
		struct net net = net_open(version);

		for (int device = 0; device < devices; device++) {
			struct properties reference = properties_of(&newest, device);

			check_properties(&net, device, &reference);
		}
		net_close(&net);
	}
	net_close(&newest);
}

TEST_CASE(init_reports_the_protocol_and_rails_that_the_nics_allow, ANYWHERE)
{
	struct net net = net_open(NEWEST_VERSION);
	char expected[64];

	snprintf(expected, sizeof(expected), "protocol %s, %d rail",
		 setup_has(IN_WRITE) ? "write" : "tagged", setup.rails);
	CHECK(log_has_info(expected));
	CHECK(!setup_has(ON_TCP) || log_has_info("provider tcp"));
	CHECK(!setup_has(ON_EFA_DIRECT) || log_has_info("provider efa, fabric efa-direct,"));
	CHECK(!setup_has(ON_EFA_FULL) || log_has_info("provider efa, fabric efa,"));
	net_close(&net);
}

static void move_data_in(int version)
{
	struct link link = link_open(version);
	struct channel channel = channel_on(link, MEMORY_HOST, setup_memory(), MIB);
	struct traffic traffic = { .seed = version, .receives = 12, .max_size = 64 * KIB };
	struct request recv = channel_transfer(&channel, MIB), flush = request_flush(&recv);

	request_wait(&flush);
	traffic.group = properties_of(&link.rx.net, 0).max_recvs;
	traffic_run(&link, traffic);
	channel_close(&channel);
}

#define DATA_MOVES_IN(version)                        \
	TEST_CASE(data_moves_in_v##version, ANYWHERE) \
	{                                             \
		move_data_in(version);                \
	}

DATA_MOVES_IN(6)
DATA_MOVES_IN(7)
DATA_MOVES_IN(8)
DATA_MOVES_IN(9)
DATA_MOVES_IN(10)
DATA_MOVES_IN(11)
DATA_MOVES_IN(12)

TEST_CASE(receive_marked_optional_still_completes_on_arrival, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 64 * KIB);

	channel.link.rx.net.optional_completion = true;

	struct request recv = channel_recv(&channel, 64 * KIB);
	struct request send = channel_send(&channel, 32 * KIB);

	CHECK(!request_finishes_soon(&recv));
	channel_finish(&channel, &send, &recv);
	channel_close(&channel);
}
