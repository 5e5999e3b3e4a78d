/* A signal shows only after the puts that it covers, and every add counts. */
#include "onesided/exchange.h"

static void check_exchange(struct exchange_plan plan)
{
	team_start(3);

	struct proxy *proxy = proxy_open(RMA_15);

	exchange_check(proxy, plan, setup_has(WITH_TIME) ? 500 : 8);
	proxy_close(proxy);
	team_finish();
}

TEST_CASE(every_byte_is_in_place_when_an_indexed_signal_shows, IN_WRITE)
{
	setting("WEFT_SIGNALS", "loopback");
	check_exchange((struct exchange_plan){ 0 });
}

TEST_CASE(every_byte_is_in_place_when_a_va_signal_shows_after_a_reset, IN_WRITE)
{
	setting("WEFT_SIGNALS", "loopback");
	check_exchange((struct exchange_plan){ .resets = true, .gets = true });
}

TEST_CASE(every_byte_is_in_place_when_a_signal_shows_in_host_memory, IN_WRITE | WITH_GPU)
{
	check_exchange((struct exchange_plan){ .memory = MEMORY_HOST, .gets = true });
}
