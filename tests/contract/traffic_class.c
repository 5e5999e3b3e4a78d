/* NCCL's traffic class, which comes with init from v11 on, and with connect in v10. */
#include "support/suite.h"

/* How many endpoints of this kind a communicator opens for a connection to itself. */
static int64_t count_endpoints(int version, int traffic_class, enum spy_value kind)
{
	struct net net = net_load(version);
	int64_t before = spy_get(kind);

	net.traffic_class = traffic_class;
	CHECK_OK(net_init(&net));

	struct link link = link_connect(&net, &net);
	link_check(link);
	link_disconnect(&link);
	net_close(&net);
	return spy_get(kind) - before;
}

static void check_classes(int version)
{
	static const enum spy_value classes[] = { SPY_LOW_LATENCY_ENDPOINTS, SPY_BULK_ENDPOINTS,
						  SPY_SCAVENGER_ENDPOINTS };

	count_endpoints(version, NO_TRAFFIC_CLASS, classes[0]); /* The first init also probes. */
	for (int i = 0; i < LENGTH(classes); i++) {
		int64_t usual = count_endpoints(version, NO_TRAFFIC_CLASS, classes[i]);

		CHECK_INT(count_endpoints(version, 1 + i, classes[i]), >=, usual + setup.rails);
		CHECK_INT(count_endpoints(version, 200, classes[i]), ==, usual);
	}
}

TEST_CASE(traffic_class_of_a_communicator_reaches_its_endpoints, ANYWHERE)
{
	check_classes(NEWEST_VERSION);
}

TEST_CASE(traffic_class_of_a_connection_reaches_its_endpoints_in_v10, ANYWHERE)
{
	check_classes(10);
}
