/* Lists of NICs, and answers to options, that no host at hand gives. */
#include <netinet/in.h>
#include <stdlib.h>

#include "simulation/directed.h"

static void carry_messages(void)
{
	pair_begin(1, NEWEST_VERSION, 40);
	expect_success();
	pair_end();
}

static void expect_init(int result, const char *warning)
{
	struct rank rank;

	rank_open(&rank, NEWEST_VERSION);
	CHECK_INT(net_init(&rank.net), ==, result);
	CHECK_INT(log_take_warnings(warning), ==, 2);
	provider_reset();
	CHECK_INT(machine.blocks, ==, 0);
}

static void discover_with(enum family family, int nics, void (*edit_list)(struct fi_info *list))
{
	personality_set(family);
	personality.rails[0] = 1;
	personality.rails[1] = nics - 1;
	weather.edit_list = edit_list;
	run_discover();
}

static void list_every_interface(struct fi_info *list)
{
	static struct sockaddr_in6 link_local = { .sin6_addr.s6_addr = { 0xfe, 0x80 } };
	static struct sockaddr_in6 global = { .sin6_addr.s6_addr = { 0x20, 0x01 } };
	static const struct {
		const char *name, *provider;
		uint32_t format;
		void *address;
	} entries[] = {
		{ "sim1", "tcp", FI_SOCKADDR_IN6, &link_local },
		{ "lo", "tcp", FI_SOCKADDR_IN, NULL },
		{ "docker0", "tcp", FI_SOCKADDR_IN, NULL },
		{ "sim1", "tcp", FI_SOCKADDR_IN6, &global },
		{ "sim3", "tcp", FI_SOCKADDR_IN6, NULL },
		{ "sim1", "tcp", FI_SOCKADDR_IN, NULL },
		{ "sim1", "tcp", FI_SOCKADDR_IN, NULL },
		{ "sim4", "tcp;ofi_rxm", FI_SOCKADDR_IN, NULL },
		{ "sim2", "tcp", FI_SOCKADDR_IN, NULL },
	};

	for (int i = 0; list; list = list->next, i++) {
		list->domain_attr->name = (char *)entries[i].name;
		list->fabric_attr->prov_name = (char *)entries[i].provider;
		list->addr_format = entries[i].format;
		list->src_addr = entries[i].address;
	}
}

TEST_CASE(tcp_uses_each_interface_of_the_best_kind_once, 0)
{
	discover_with(TCP_WRITE, 9, list_every_interface);
	CHECK_INT(audit_rails(), ==, 2);
	CHECK(log_has_info("device 0 (sim1)") && log_has_info("device 1 (sim2)"));
	carry_messages();
}

TEST_CASE(tcp_passes_over_the_interfaces_that_the_user_excludes, 0)
{
	CHECK_OK(setenv("OFI_NCCL_EXCLUDE_TCP_IF", "lo,docker0,sim2", 1));
	discover_with(TCP_WRITE, 9, list_every_interface);
	CHECK(log_has_info("device 0 (sim1)") && !log_has_info("device 1"));
}

static void describe_nics_badly(struct fi_info *list)
{
	list->nic->device_attr = NULL;
	list->nic->link_attr = NULL;
	list->nic->bus_attr = NULL;
	list = list->next;
	list->nic->device_attr->name = NULL;
	list->nic->link_attr->speed = 0;
	list->nic->bus_attr->bus_type = FI_BUS_UNSPEC;
	list->next->nic = NULL;
	list->next->next->fabric_attr->name = (char *)"efa";
}

TEST_CASE(nics_that_say_little_work_and_another_fabric_is_left_out, 0)
{
	discover_with(EFA_DIRECT, 4, describe_nics_badly);
	CHECK_INT(audit_rails(), ==, 3);
	CHECK(log_has_info("2 rails, 20 Gb/s"));
	carry_messages();
}

static void shorten_keys(struct fi_info *list)
{
	list->domain_attr->mr_key_size = 4;
	list->next->domain_attr->mr_key_size = 0;
}

TEST_CASE(keys_of_any_width_work, 0)
{
	discover_with(TCP_WRITE, 2, shorten_keys);
	carry_messages();
}

TEST_CASE(turning_unsolicited_receives_off_is_told_to_the_peer, 0)
{
	CHECK_OK(setenv("FI_EFA_USE_UNSOLICITED_WRITE_RECV", "0", 1));
	host_is(EFA_DIRECT);
	carry_messages();
	CHECK(pair.latest[WIRE_HELLO].greeting.flags & GREETING_IMMEDIATE_TAKES_RECEIVE);
}

TEST_CASE(verbs_that_tells_no_length_runs_the_tagged_protocol, 0)
{
	personality_set(VERBS);
	personality.version = FI_VERSION(1, 17);
	personality.protocol = "write";
	personality_publish();
	expect_init(RESULT_INVALID_USAGE, "WEFT_PROTOCOL=write cannot work");
	personality.protocol = "auto";
	run_discover();
	CHECK(!audit_protocol_is_write());
	carry_messages();
}

TEST_CASE(provider_without_immediates_runs_the_tagged_protocol, 0)
{
	personality_set(VERBS);
	personality.immediate_bytes = 0;
	run_discover();
	CHECK(!audit_protocol_is_write());
	carry_messages();
}

TEST_CASE(efa_that_knows_no_option_gets_tagged_messages_and_host_memory, 0)
{
	personality_set(EFA_WRITE);
	personality.protocol = "auto";
	weather.errors[CALL_GET_OPTION] = weather.errors[CALL_SET_OPTION] = -FI_ENOPROTOOPT;
	run_discover();
	CHECK(!audit_protocol_is_write() && !audit_gpu_is_offered());
	carry_messages();
}

static bool asks_for_growing_vectors(enum family family, uint32_t version)
{
	personality_set(family);
	personality.version = version;
	run_discover();
	carry_messages();
	return provider_expected_addresses() == SIZE_MAX;
}

TEST_CASE(first_release_of_efa_direct_gets_growing_address_vectors, 0)
{
	CHECK(asks_for_growing_vectors(EFA_DIRECT, FI_VERSION(2, 1)));
}

TEST_CASE(fabric_efa_that_locks_insertions_gets_growing_address_vectors, 0)
{
	CHECK(asks_for_growing_vectors(EFA_TAGGED, FI_VERSION(2, 3)));
}

TEST_CASE(fabric_efa_that_inserts_beside_polls_sizes_its_own_address_vectors, 0)
{
	CHECK(!asks_for_growing_vectors(EFA_TAGGED, FI_VERSION(2, 2)));
}

TEST_CASE(unknown_release_sizes_its_own_address_vectors, 0)
{
	CHECK(!asks_for_growing_vectors(EFA_DIRECT, FI_VERSION(2, 7)));
}

TEST_CASE(other_provider_sizes_its_own_address_vectors, 0)
{
	CHECK(!asks_for_growing_vectors(VERBS, FI_VERSION(2, 6)));
}

TEST_CASE(failed_discovery_says_why_and_can_be_repeated, 0)
{
	personality_set(VERBS);
	personality_publish();
	weather.errors[CALL_GETINFO] = -FI_EIO;
	expect_init(RESULT_SYSTEM, "cannot list its NICs");
	weather.errors[CALL_GETINFO] = 0;
	run_discover();
	carry_messages();
}

TEST_CASE(absence_of_nics_is_found_and_told_once, 0)
{
	struct rank rank;

	personality_set(VERBS);
	personality_publish();
	CHECK_OK(setenv("FI_PROVIDER", "^verbs", 1));
	rank_open(&rank, NEWEST_VERSION);
	CHECK_INT(log_take_warnings("no usable NIC"), ==, 1);
	CHECK_INT(net_init(&rank.net), ==, RESULT_SYSTEM);
	provider_reset();
	CHECK_INT(machine.blocks, ==, 0);
}

static void expect_listen_failure(const char *warning)
{
	unsigned char handle[HANDLE_BYTES];
	struct rank rank;
	void *listener;

	rank_open(&rank, NEWEST_VERSION);
	CHECK_INT(net_listen(&rank.net, 0, handle, &listener), ==, RESULT_SYSTEM);
	CHECK_INT(log_take_warnings(warning), ==, 1);
	rank_close(&rank);
	run_end();
}

TEST_CASE(lane_that_cannot_open_says_why_and_leaves_nothing, 0)
{
	static const struct {
		enum call call;
		int error;
		const char *warning;
	} faults[] = {
		{ CALL_SET_OPTION, -FI_EINVAL, "cannot open an endpoint" },
		{ CALL_INSERT, -FI_EINVAL, "cannot open an endpoint" },
		{ CALL_REGISTER, -FI_ENOMEM, "cannot register" },
		{ CALL_RECEIVE, -FI_EINVAL, "posting a receive" },
	};

	host_is(EFA_DIRECT);
	for (int i = 0; i < LENGTH(faults); i++) {
		run_begin(1, 1);
		weather.errors[faults[i].call] = faults[i].error;
		expect_listen_failure(faults[i].warning);
	}
	run_begin(1, 1);
	personality.max_completions = 32;
	expect_listen_failure("cannot open a completion queue");
}
