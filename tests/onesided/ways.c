/* Signals are exact in each way of reaching the GPU, and every rank may have another. */
#include "onesided/exchange.h"
#include "support/mappings.h"

enum { RANKS = 3, ROUNDS = 4 };

static struct proxy *open_with(bool by_dmabuf, bool by_gdrcopy)
{
	mappings_offer(by_dmabuf, by_gdrcopy);
	return proxy_open(RMA_15);
}

static void finish(struct proxy *proxy, const char *way)
{
	char words[64];

	snprintf(words, sizeof(words), "reach the GPU by %s.", way);
	CHECK(log_has_info(words));
	proxy_close(proxy);
	mappings_check_none();
	team_finish();
}

/* With no gets, a NIC reads only to prove a mapping, or to add to a word by loopback. */
static int64_t reads_for_signals(struct proxy *proxy)
{
	struct exchange indexed = exchange_open(proxy, (struct exchange_plan){ .puts = 3 });
	struct exchange with_resets =
		exchange_open(proxy, (struct exchange_plan){ .puts = 3, .resets = true });
	int64_t before = rig_count("reads");

	exchange_rounds(&indexed, ROUNDS);
	exchange_rounds(&with_resets, ROUNDS);
	exchange_close(&indexed);
	exchange_close(&with_resets);
	return rig_count("reads") - before;
}

static void check_way(struct proxy *proxy, const char *way, bool is_mapped)
{
	CHECK_INT(reads_for_signals(proxy), ==, is_mapped ? 0 : RANKS * ROUNDS);
	finish(proxy, way);
}

TEST_CASE(signals_are_exact_through_a_mapped_dmabuf, IN_WRITE | WITH_GPU)
{
	team_start(RANKS);
	check_way(open_with(true, false), "dmabuf", true);
}

TEST_CASE(signals_are_exact_through_gdrcopy, IN_WRITE | WITH_GPU)
{
	team_start(RANKS);
	check_way(open_with(false, true), "gdrcopy", true);
}

TEST_CASE(signals_are_exact_by_loopback_where_every_mapping_lies, IN_WRITE | WITH_GPU)
{
	setting("SOFTCUDA_MMAP", "lies");
	setting("SOFTGDR_FAULT", "lies");
	team_start(RANKS);
	check_way(open_with(true, true), "loopback", false);
}

TEST_CASE(ranks_in_three_ways_work_together, IN_WRITE | WITH_GPU)
{
	static const char *const ways[RANKS] = { "dmabuf", "gdrcopy", "loopback" };
	int rank = team_start(RANKS);

	if (rank >= 1)
		setting("SOFTCUDA_MMAP", "lies");
	if (rank == 2)
		setting("SOFTGDR_FAULT", "open");
	check_way(open_with(true, true), ways[rank], rank != 2);
}

TEST_CASE(window_that_cannot_be_mapped_goes_by_loopback_beside_one_that_is, IN_WRITE | WITH_GPU)
{
	team_start(RANKS);

	struct proxy *proxy = open_with(true, false);
	struct exchange mapped = exchange_open(proxy, (struct exchange_plan){ .resets = true });

	setting("SOFTCUDA_MMAP", "fails");
	CHECK_INT(reads_for_signals(proxy), ==, RANKS * ROUNDS);
	CHECK(log_has_info("so its signals go by loopback"));

	int64_t reads = rig_count("reads");

	exchange_rounds(&mapped, ROUNDS);
	CHECK_INT(rig_count("reads"), ==, reads);
	exchange_close(&mapped);
	finish(proxy, "dmabuf");
}

/* After an abort, NCCL closes a group whose windows are still registered. */
TEST_CASE(group_that_closes_with_its_windows_leaves_no_mapping_or_pin, IN_WRITE | WITH_GPU)
{
	int rank = team_start(2);
	struct proxy *proxy = open_with(rank == 0, true);
	struct window window = window_open(proxy, MEMORY_GPU, 4 * KIB, 0);

	CHECK_INT(mappings_gdrcopy_objects() > 0, ==, rank == 1);
	proxy_meet(proxy);
	proxy_close(proxy);
	buffer_free(&window.buffer);
	mappings_check_none();
	team_finish();
}
