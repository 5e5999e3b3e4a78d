/* A NIC that runs at a tenth of its rate is also found where no put is long enough to stripe. */
#include "onesided/proxy.h"

enum { RAIL = 1, TARGET = 1, TOKEN = 7 * KIB, BURST_BYTES = 2 * MIB };
enum { BURSTS_PER_MEASURE = 3, MOST_MEASURES = 30 };

struct bursts {
	struct proxy *proxy;
	struct window window;
};

/* Of the next bursts, as a percentage of an even share. */
static int64_t measure_share(const struct bursts *bursts)
{
	int64_t own = rig_nic_count(RAIL, "tx_bytes"), all = rig_count("tx_bytes");

	for (int burst = 0; burst < BURSTS_PER_MEASURE; burst++) {
		for (size_t at = 0; at + TOKEN <= BURST_BYTES; at += TOKEN) {
			struct rma_call put =
				put_of(TARGET, &bursts->window, &bursts->window, at, TOKEN);

			put.aggregate = true;
			proxy_post(bursts->proxy, put);
		}
		proxy_drain(bursts->proxy);
	}
	return 100 * setup.rails * (rig_nic_count(RAIL, "tx_bytes") - own) /
	       (rig_count("tx_bytes") - all);
}

static void await_share(const struct bursts *bursts, int64_t least, int64_t most)
{
	int64_t share = 0;

	for (int i = 0; i < MOST_MEASURES; i++) {
		share = measure_share(bursts);
		if (share >= least && share <= most)
			return;
	}
	FAIL("the rail still carries %d%% of an even share", (int)share);
}

TEST_CASE(bursts_of_tokens_avoid_a_slow_nic_and_return_to_it, ON_EFA_DIRECT | WITH_RAILS)
{
	setting("SOFTEFA_LINK_MBPS", "400");
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct bursts bursts = { proxy, window_open(proxy, setup_memory(), BURST_BYTES, 0) };

	if (team_rank() != TARGET) {
		rig_inject("weak:host=%d:nic=%d", TARGET, RAIL);
		await_share(&bursts, 1, 33);
		rig_inject("strong:host=%d", TARGET);
		await_share(&bursts, 90, 110);
		log_take_warnings("runs at about");
	}
	proxy_meet(proxy);
	window_close(proxy, &bursts.window);
	proxy_close(proxy);
	team_finish();
}
