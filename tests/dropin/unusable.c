/* A job whose NICs are unusable must stop, and not go on over sockets. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dropin/pretence.h"
#include "support/suite.h"

static void check_job_stops(int version, const char *cause)
{
	struct net net = net_open(version);
	struct properties properties = properties_of(&net, 0);
	char handle[HANDLE_BYTES] = "";
	void *comm;

	/* With either, NCCL might prefer it to shared memory, and one node would fail too. */
	CHECK(!properties.pci_path && properties.memories == MEMORY_HOST);
	log_take_warnings(cause);
	CHECK(net_connect(&net, 0, handle, &comm));
	CHECK_INT(log_take_warnings(cause), ==, 1);
	CHECK(net_listen(&net, 0, handle, &comm));
	CHECK_INT(log_take_warnings("WEFT_FALLBACK=1"), ==, 1);
	CHECK(!getenv("NCCL_BUFFSIZE") && !getenv("NCCL_PROTO"));
	net_close(&net);
}

static void check_init_fails(const char *cause, int warnings)
{
	for (int i = 0; i < 3; i++) {
		struct net net = net_load(NEWEST_VERSION);

		CHECK(net_init(&net));
		net_close(&net);
	}
	CHECK_INT(log_take_warnings(cause), ==, warnings);
}

static void hide_nics_from_libfabric(void)
{
	CHECK_OK(unsetenv("FI_PROVIDER"));
	setting("FI_EFA_IFACE", "none");
}

TEST_CASE(granted_nic_that_libfabric_lacks_stops_the_job_in_every_version, ON_RIG)
{
	hide_nics_from_libfabric();
	for (int version = 6; version <= NEWEST_VERSION; version++)
		check_job_stops(version, "this job has /dev/infiniband/uverbs");
	CHECK_INT(pretence.topology_scans, ==, 1);
}

static int refuse_opening(struct spy_call call)
{
	return call.kind == CALL_OPEN ? -EIO : 0;
}

TEST_CASE(granted_nic_that_does_not_open_stops_the_job, ON_RIG)
{
	CHECK_OK(unsetenv("FI_PROVIDER"));
	spy_intercept(refuse_opening);
	check_job_stops(NEWEST_VERSION, "cannot open rdmap");
}

TEST_CASE(granted_nic_with_the_wrong_permissions_stops_the_job, ON_RIG)
{
	hide_nics_from_libfabric();
	pretence.node_error = EACCES;
	check_job_stops(NEWEST_VERSION, "may not open it");
}

TEST_CASE(bad_setting_stops_a_job_that_has_a_nic, ON_RIG)
{
	CHECK_OK(unsetenv("FI_PROVIDER"));
	setting("OFI_NCCL_PROTOCOL", "RDAM");
	check_job_stops(NEWEST_VERSION, "set it to RDMA or SENDRECV");
}

TEST_CASE(misspelt_provider_stops_a_job_that_has_a_nic, ON_RIG)
{
	setting("FI_PROVIDER", "eaf");
	check_job_stops(NEWEST_VERSION, "FI_PROVIDER=\"eaf\"");
}

static void check_absent_card(int is_slingshot)
{
	hide_nics_from_libfabric();
	setting("FI_PROVIDER", is_slingshot ? "cxi" : "efa");
	setting("FI_CXI_DEVICE_NAME", "none");
	setting("HWLOC_SYNTHETIC", "pu:1");
	pretence.node_error = ENOENT;
	check_init_fails("a card that this host does not have", 1);
}

TEST_CASE(asking_for_a_card_that_is_absent_lets_nccl_go_on_after_one_warning, ON_TCP)
{
	in_fresh_process(check_absent_card, false);
	in_fresh_process(check_absent_card, true);
}

TEST_CASE(asking_for_a_card_that_is_withheld_lets_nccl_go_on_after_one_warning, ON_RIG)
{
	setting("FI_EFA_IFACE", "none");
	pretence.node_error = ENOENT;
	check_init_fails("--device /dev/infiniband", 1);
}

TEST_CASE(asking_for_a_card_that_has_no_driver_stops_the_job, ON_RIG)
{
	setting("FI_EFA_IFACE", "none");
	pretence.lacks_driver = true;
	check_job_stops(NEWEST_VERSION, "load the efa kernel module");
}

static int lack_memory(struct spy_call call)
{
	return call.kind == CALL_OPEN ? -ENOMEM : 0;
}

TEST_CASE(nic_that_lacks_memory_at_the_start_names_the_locked_memory_limit, ON_RIG)
{
	CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 32 * KIB, 32 * KIB }));
	spy_intercept(lack_memory);
	check_job_stops(NEWEST_VERSION, "locked-memory limit is 32 KiB");
}

TEST_CASE(fallback_lets_nccl_go_on_after_one_warning, ON_RIG)
{
	hide_nics_from_libfabric();
	setting("WEFT_FALLBACK", "ON");
	check_init_fails("this job has /dev/infiniband/uverbs", 1);
}

static int refuse_host_memory(struct spy_call call)
{
	return call.kind == CALL_REGISTER ? -ENOMEM : 0;
}

TEST_CASE(fallback_covers_a_nic_that_cannot_lock_memory, ON_RIG)
{
	setting("WEFT_FALLBACK", "1");
	spy_intercept(refuse_host_memory);
	check_init_fails("cannot register", 3);
	CHECK(!getenv("NCCL_BUFFSIZE") && !getenv("NCCL_PROTO"));
}

TEST_CASE(fallback_leaves_a_working_nic_in_use, ANYWHERE)
{
	setting("WEFT_FALLBACK", "1");

	struct link link = link_open(NEWEST_VERSION);

	link_check(link);
	link_close(&link);
}

TEST_CASE(excluding_the_provider_lets_nccl_go_on, ON_RIG)
{
	setting("FI_PROVIDER", "^efa");
	check_init_fails("FI_PROVIDER=\"^efa\"", 1);
}

static void check_card_is_not_granted(int error)
{
	hide_nics_from_libfabric();
	pretence.node_error = error;
	check_init_fails("--device /dev/infiniband", 1);
	CHECK_INT(pretence.topology_scans, ==, 1);
}

TEST_CASE(card_that_is_visible_but_not_granted_gets_one_warning, ON_RIG)
{
	in_fresh_process(check_card_is_not_granted, ENOENT);
	in_fresh_process(check_card_is_not_granted, EPERM);
}

static void check_slingshot_node(int error)
{
	hide_nics_from_libfabric();
	setting("FI_CXI_DEVICE_NAME", "none");
	setting("HWLOC_SYNTHETIC", "pu:1");
	pretence.node_error = error;
	if (error == ENOENT)
		check_init_fails("", 0);
	else
		check_job_stops(NEWEST_VERSION,
				error ? "/dev/cxi0, but may not open it" : "SLINGSHOT_VNIS");
}

TEST_CASE(slingshot_nic_stops_the_job_only_if_it_was_granted, ON_TCP)
{
	char class[] = "/tmp/weft-XXXXXX", nic[sizeof(class) + sizeof("/cxi0")];

	CHECK(mkdtemp(class));
	snprintf(nic, sizeof(nic), "%s/cxi0", class);
	CHECK_OK(mkdir(nic, 0700));
	pretence.cxi_class = class;
	in_fresh_process(check_slingshot_node, 0);
	in_fresh_process(check_slingshot_node, EACCES);
	in_fresh_process(check_slingshot_node, ENOENT);
	CHECK_OK(rmdir(nic));
	CHECK_OK(rmdir(class));
}

TEST_CASE(host_without_hardware_gets_no_warning, ON_TCP)
{
	hide_nics_from_libfabric();
	pretence.node_error = ENOENT;
	setting("HWLOC_SYNTHETIC", "pu:1");
	setting("WEFT_EXIT_ON_ERROR", "1");
	check_init_fails("", 0);
	CHECK_INT(pretence.topology_scans, ==, 1);
}

/* NCCL stops without the network that NCCL_NET names, and gives no reason itself. */
TEST_CASE(host_without_a_nic_is_a_warning_if_the_job_asks_for_weft, ON_TCP)
{
	CHECK_OK(unsetenv("FI_PROVIDER"));
	setting("NCCL_NET", "weft");
	check_init_fails("no EFA or Slingshot NIC was found", 1);
}
