/* What a communicator costs in memory, and that the provider's tables grow when they must. */
#include "support/footprint.h"
#include "support/suite.h"

/* One address vector of the provider's usual size would take 3.5 MiB by itself. */
TEST_CASE(communicator_takes_little_memory_on_each_rail, ON_EFA_DIRECT)
{
	struct link first = link_open(NEWEST_VERSION), links[4];

	link_check(first); /* This one also pays for the domains. */

	struct footprint before = footprint_now();
	int64_t registered = rig_count("live_mr_bytes");

	for (int i = 0; i < LENGTH(links); i++) {
		links[i] = link_open(NEWEST_VERSION);
		link_check(links[i]);
	}

	struct footprint after = footprint_now();
	int ifaces = 2 * LENGTH(links) * setup.rails;

	registered = rig_count("live_mr_bytes") - registered;
	/* What is allocated, whether or not it has been touched yet; and what is resident. */
	CHECK_INT((after.heap - before.heap + registered) / ifaces, <, 4 * MIB);
	CHECK_INT((after.resident - before.resident) / ifaces, <, 3 * MIB);
	for (int i = 0; i < LENGTH(links); i++)
		link_close(&links[i]);
	link_close(&first);
}

/* Each peer adds an address to every vector, where it stays. The first one must stay usable. */
static void meet_peers(int count)
{
	struct link first = link_open(NEWEST_VERSION);

	for (int i = 0; i < count; i++) {
		struct net other = net_open(NEWEST_VERSION);
		struct link link = link_connect(&first.tx.net, &other);

		link_check(link);
		link_disconnect(&link);
		net_close(&other);
	}
	link_check(first);
	link_close(&first);
}

TEST_CASE(address_vector_grows_past_its_first_64_entries, ON_RIG)
{
	meet_peers(70);
}

/* The provider then moves its table of blocks. */
TEST_CASE(address_vector_grows_past_1024_entries, ON_RIG | WITH_TIME)
{
	meet_peers(1100);
}
