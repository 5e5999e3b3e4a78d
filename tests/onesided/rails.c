/* With failover a group outlives a NIC, and every add counts once. A slow NIC is routed round. */
#include <stdlib.h>

#include "onesided/exchange.h"

#define PATH_DOWN "*the path from*is down*"
#define SLOW "*the path from*runs at about*"

/* The only rank whose NIC fails. It is origin and target, and publishes through that NIC too. */
enum { VICTIM = 1 };

struct scene {
	struct proxy *proxy;
	struct exchange indexed, with_resets;
};

static struct proxy *connect_team(void)
{
	setting("WEFT_SIGNALS", "loopback");
	CHECK_OK(setenv("SOFTEFA_TIMEOUT_MS", "100", false));
	team_start(3);
	return proxy_open(RMA_15);
}

static struct scene open_on(struct proxy *proxy)
{
	struct scene scene = { .proxy = proxy };

	scene.indexed = exchange_open(proxy, (struct exchange_plan){ .puts = 3 });
	scene.with_resets = exchange_open(
		proxy, (struct exchange_plan){ .puts = 2, .resets = true, .gets = true });
	return scene;
}

/* Each round checks that every word is exact, so an add that came twice or late would show. */
static void run_rounds(struct scene *scene, int rounds)
{
	for (int i = 0; i < rounds; i++) {
		exchange_rounds(&scene->indexed, 1);
		exchange_rounds(&scene->with_resets, 1);
	}
}

static struct scene start(void)
{
	struct scene scene = open_on(connect_team());

	run_rounds(&scene, 1);
	return scene;
}

static void inject(const char *rule, int rail)
{
	if (team_rank() == VICTIM)
		rig_inject("%s:nic=%d", rule, rail);
}

/* The warning waits until another path has answered, so it may trail the traffic. */
static void run_until_a_path_is_reported_down(struct scene *scene)
{
	for (bool is_reported = false; !is_reported;) {
		run_rounds(scene, 1);
		*team_number(0) += log_take_warnings_like(PATH_DOWN);
		proxy_meet(scene->proxy);
		is_reported = *team_number(0) > 0;
		proxy_meet(scene->proxy);
	}
}

/* Only rank 0 returns. */
static void finish(const struct scene *scene)
{
	exchange_close(&scene->indexed);
	exchange_close(&scene->with_resets);
	proxy_meet(scene->proxy);
	proxy_close(scene->proxy);
	log_take_warnings_like(PATH_DOWN);
	team_finish();
}

/* Writes that the NIC has held back are delivered when it recovers, and must do no harm. */
static void outlive(const char *rule, int rail)
{
	struct scene scene = start();

	inject(rule, rail);
	run_rounds(&scene, setup_has(WITH_TIME) ? 100 : 1);
	run_until_a_path_is_reported_down(&scene);
	inject("up", rail);
	proxy_linger(scene.proxy);
	run_rounds(&scene, 1);
	finish(&scene);
}

TEST_CASE(group_outlives_the_link_that_carries_its_control_messages, WITH_FAILOVER)
{
	outlive("down", 0);
}

TEST_CASE(group_outlives_a_nic_that_hangs, WITH_FAILOVER)
{
	outlive("hang", setup.rails - 1);
}

TEST_CASE(group_outlives_a_nic_that_refuses_every_post, WITH_FAILOVER)
{
	outlive("post_send", 1);
}

TEST_CASE(signal_counts_once_though_its_rail_loses_every_acknowledgement, WITH_FAILOVER)
{
	outlive("lost_ack", 0);
}

TEST_CASE(signal_counts_once_though_its_write_lands_and_never_surfaces, WITH_FAILOVER)
{
	struct scene scene = start();

	inject("lost_immediate:count=6", 1);
	run_rounds(&scene, 3);
	CHECK(team_rank() != VICTIM || rig_count("faults_fired"));
	finish(&scene);
}

TEST_CASE(windows_come_and_go_while_all_rails_but_one_are_dead, WITH_FAILOVER)
{
	struct proxy *proxy = connect_team();

	proxy_meet(proxy);
	for (int rail = 0; rail < setup.rails - 1; rail++)
		inject("down", rail);

	struct scene scene = open_on(proxy);

	run_rounds(&scene, 1);
	run_until_a_path_is_reported_down(&scene);
	finish(&scene);
}

TEST_CASE(without_failover_a_dead_link_fails_every_rank_and_names_the_switch,
	  ON_EFA_DIRECT | WITHOUT_FAILOVER)
{
	struct proxy *proxy = connect_team();
	struct window data = window_open(proxy, setup_memory(), 256 * KIB, 0);

	/* A NIC that has never answered gets other advice. */
	if (team_rank() == 0)
		proxy_post(proxy, put_of(VICTIM, &data, &data, 0, data.buffer.size));
	proxy_meet(proxy);
	inject("down", 1);
	proxy->may_fail = true;
	proxy_meet(proxy);
	if (team_rank() == 0)
		proxy_post(proxy, put_of(VICTIM, &data, &data, 0, data.buffer.size));
	CHECK_INT(proxy_await_error(proxy), ==, RESULT_REMOTE);
	CHECK_INT(log_take_warnings(team_rank() ? "failed" : "WEFT_FAILOVER=1"), ==, 1);
	window_close(proxy, &data);
	proxy_close(proxy);
	team_finish();
}

enum { WEAK_RAIL = 1, STRIPED = 512 << 10 };

static void put_a_few(struct proxy *proxy, const struct window *data, int count)
{
	for (int i = 0; i < count; i++) {
		proxy_post(proxy, put_of(VICTIM, data, data, 0, STRIPED));
		PROXY_AWAIT(proxy, proxy->open < 2);
	}
}

/* The weak rail's, of the next puts, in percent. */
static int64_t measure_share(struct proxy *proxy, const struct window *data)
{
	int64_t own = rig_nic_count(WEAK_RAIL, "tx_bytes"), all = rig_count("tx_bytes");

	put_a_few(proxy, data, 12);
	return 100 * (rig_nic_count(WEAK_RAIL, "tx_bytes") - own) / (rig_count("tx_bytes") - all);
}

static void route_round(struct proxy *proxy, const struct window *data)
{
	rig_inject("weak:host=%d:nic=%d", VICTIM, WEAK_RAIL);
	while (!log_take_warnings_like(SLOW))
		put_a_few(proxy, data, 1);
	CHECK_INT(measure_share(proxy, data), <=, 100 / setup.rails / 3);

	rig_inject("strong:host=%d", VICTIM);
	while (!log_has_info("as fast as the others again"))
		put_a_few(proxy, data, 1);
	put_a_few(proxy, data, 2);
	CHECK_INT(measure_share(proxy, data), >=, 100 / setup.rails * 2 / 3);
}

TEST_CASE(puts_avoid_a_slow_nic_and_return_to_it, ON_EFA_DIRECT | WITH_RAILS)
{
	setting_number("SOFTEFA_LINK_MBPS", 320 / setup.rails);
	team_start(2);

	struct proxy *proxy = proxy_open(RMA_15);
	struct window data = window_open(proxy, setup_memory(), STRIPED, 0);

	if (team_rank() == 0)
		route_round(proxy, &data);
	proxy_meet(proxy);
	window_close(proxy, &data);
	proxy_close(proxy);
	team_finish();
}
