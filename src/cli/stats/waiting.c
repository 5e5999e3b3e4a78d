#include "cli/stats/waiting.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"

#define WINDOW (30 * SECOND)

static int compare_times(const void *one, const void *other)
{
	const struct weft_stats_sample *first = one, *second = other;

	return (first->time > second->time) - (first->time < second->time);
}

/* Of those for that peer, or of all if it is 0. Several communicators may wait at the same time. */
static uint64_t time_covered(const struct weft_stats_sample *samples, size_t count, uint64_t peer,
			     uint64_t begin)
{
	uint64_t covered = 0;

	for (const struct weft_stats_sample *at = samples; at < samples + count; at++) {
		if (peer && at->peer != peer)
			continue;
		covered += MIN(at->length, at->time - begin);
		begin = at->time;
	}
	return covered;
}

static void rank_peer(struct waiting *waiting, struct waited_for peer)
{
	for (int i = 0; i < MOST_WAITED_FOR && waiting->peers[i].id != peer.id; i++) {
		struct waited_for listed = waiting->peers[i];

		if (peer.share > listed.share) {
			waiting->peers[i] = peer;
			peer = listed;
		}
	}
}

struct waiting waiting_measure(const struct weft_stats *stats, uint64_t now)
{
	struct weft_stats_sample samples[WEFT_STATS_SAMPLES];
	uint64_t begin = MAX(now - MIN(now, WINDOW), stats->opened_at);
	struct waiting waiting = { 0 };
	size_t count = 0;

	for (int i = 0; i < WEFT_STATS_SAMPLES; i++)
		if (stats->samples[i].time > begin && stats->samples[i].time <= now)
			samples[count++] = stats->samples[i];
	if (!count)
		return waiting;
	qsort(samples, count, sizeof(samples[0]), compare_times);
	/* With many communicators the file holds less than the whole window. */
	if (count > WEFT_STATS_SAMPLES * 9 / 10)
		begin = samples[0].time - 1;

	double span = (double)(now - begin);

	waiting.share = (double)time_covered(samples, count, 0, begin) / span;
	for (size_t i = 0; i < count; i++) {
		uint64_t peer = samples[i].peer;

		if (peer)
			rank_peer(&waiting,
				  (struct waited_for){
					  peer, (double)time_covered(samples, count, peer, begin) /
							span });
	}
	return waiting;
}
