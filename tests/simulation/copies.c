/* With failover, an eager message reaches GPU memory though the NIC that took it cannot copy it. */
#include "simulation/directed.h"
#include "simulation/outages.h"

static void host_sends_eagerly(void)
{
	personality_set(EFA_DIRECT);
	personality.fails_over = true;
	personality.eager_max = 8192;
	run_discover();
}

/* The receiver holds the message, and has yet to post its receive. */
static void deliver_eagerly(void)
{
	connect_pair();
	pair.flow.receiver.memory = MEMORY_GPU;
	for (int turn = 0; turn < 100; turn++) {
		side_step(side_named(SENDER));
		network_run_all();
		run_tick();
	}
	CHECK(pair.latest[WIRE_EAGER].length);
}

static void await_message(void)
{
	pair.flow.may_fail = false;
	while (!pair.flow.receiver.finished)
		pair_step();
}

TEST_CASE(copy_that_finds_no_room_on_its_nic_goes_through_another, 0)
{
	uint64_t longest = 0;

	host_sends_eagerly();
	for (int rail = 0; rail < personality.rails[RECEIVER]; rail++) {
		deliver_eagerly();

		uint64_t began = machine.now;

		weather.jammed_nics = 1 << personality_nic(RECEIVER, rail);
		await_message();
		longest = machine.now - began > longest ? machine.now - began : longest;
		weather.jammed_nics = 0;
		expect_success();
		pair_end();
	}
	/* The NIC that took it is given half a second. */
	CHECK_INT(longest, >=, MILLISECONDS(500));
	CHECK_INT(longest, <=, SECONDS(2));
}

TEST_CASE(copy_that_no_nic_completes_is_named, 0)
{
	host_sends_eagerly();
	deliver_eagerly();
	for (int rail = 0; rail < personality.rails[RECEIVER]; rail++)
		CHECK(outage_begin((struct outage){ OUTAGE_HANG, personality_nic(RECEIVER, rail),
						    ANY_NIC, UINT64_MAX }));
	expect_failure(side_named(RECEIVER), RESULT_SYSTEM, "none of this host's NICs completes");
	CHECK_INT(machine.now, >=, SECONDS(personality.peer_timeout));
	pair_end();
}
