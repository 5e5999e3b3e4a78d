/* The stats file's tables are fixed in size, and a job may outgrow them. */
#include "host/stats_file.h"

#include "unit/unit.h"

static struct weft_stats *open_file(void)
{
	static const struct host without_devices;

	stats_file_open(&without_devices);
	return stats_file_get();
}

UNIT_TEST(communicator_that_finds_no_room_is_counted_until_it_ends)
{
	struct weft_stats *stats = open_file();
	struct weft_stats_communicator *listed[WEFT_STATS_COMMUNICATORS];

	for (int i = 0; i < WEFT_STATS_COMMUNICATORS; i++)
		listed[i] = stats_file_add_communicator(100 + i, 2, 2);

	struct weft_stats_communicator *unlisted = stats_file_add_communicator(1, 2, 2);

	EXPECT(!unlisted && stats->unlisted_communicators == 1);
	stats_file_remove_communicator(listed[3]);
	EXPECT(!stats->communicators[3].ranks);
	listed[3] = stats_file_add_communicator(103, 8, 1);
	EXPECT(stats->communicators[3].ranks == 8 && !stats->communicators[3].spans_hosts);
	stats_file_remove_communicator(unlisted);
	EXPECT(!stats->unlisted_communicators);
	for (int i = 0; i < WEFT_STATS_COMMUNICATORS; i++) {
		EXPECT(stats->communicators[i].id == 100u + i);
		stats_file_remove_communicator(listed[i]);
	}
}

UNIT_TEST(condition_that_finds_no_room_is_shown_once_another_has_ended)
{
	static const struct weft_stats_condition over, early = { .since = 1 },
						       late = { .since = 2 };
	struct weft_stats *stats = open_file();
	struct weft_stats_condition *places[WEFT_STATS_CONDITIONS] = { 0 }, *last = NULL;

	stats_file_set_condition(stats, &last, &over);
	EXPECT(!last);
	for (int i = 0; i < WEFT_STATS_CONDITIONS; i++)
		stats_file_set_condition(stats, &places[i], &early);
	stats_file_set_condition(stats, &last, &late);
	EXPECT(!last);
	for (int i = 0; i < WEFT_STATS_CONDITIONS; i++)
		EXPECT(stats->conditions[i].since == early.since);
	stats_file_set_condition(stats, &places[1], &over);
	stats_file_set_condition(stats, &last, &late);
	EXPECT(!places[1] && stats->conditions[1].since == late.since);
	stats_file_set_condition(stats, &last, &over);
	for (int i = 0; i < WEFT_STATS_CONDITIONS; i++) {
		stats_file_set_condition(stats, &places[i], &over);
		EXPECT(!stats->conditions[i].since);
	}
}
