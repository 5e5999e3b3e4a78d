#include "transport/progress/stats.h"

#include <stdio.h>
#include <string.h>

#include "host/stats_file.h"
#include "transport/progress/conditions.h"
#include "transport/rma/group.h"

/* Lanes share their device's entry, so each adds only its change. Returns whether there was one. */
static bool add_change(uint64_t *shared, uint64_t *published, uint64_t value)
{
	if (value == *published)
		return false;
	__atomic_fetch_add(shared, value - *published, __ATOMIC_RELAXED);
	*published = value;
	return true;
}

static bool publish_iface(const struct iface *iface, uint64_t *shared, uint64_t *published)
{
	const uint64_t values[WEFT_STATS_COUNTERS] = {
		[WEFT_STATS_SENT_BYTES] = iface->control.sent.bytes + iface->bulk.sent.bytes,
		[WEFT_STATS_SENT_MESSAGES] =
			iface->control.sent.messages + iface->bulk.sent.messages,
		[WEFT_STATS_RECEIVED_BYTES] = iface->received.bytes,
		[WEFT_STATS_RECEIVED_MESSAGES] = iface->received.messages,
		[WEFT_STATS_ERRORS] = iface->counts.errors,
		[WEFT_STATS_RETRIES] = iface->counts.retries,
		[WEFT_STATS_FAILOVERS] = iface->counts.failovers,
		[WEFT_STATS_REJOINS] = iface->counts.rejoins,
		[WEFT_STATS_FENCES] = iface->counts.fences,
		[WEFT_STATS_REPLAYS] = iface->counts.replays,
		[WEFT_STATS_SLOWDOWNS] = iface->counts.slowdowns,
		[WEFT_STATS_PUTS] = iface->counts.puts,
		[WEFT_STATS_GETS] = iface->counts.gets,
		[WEFT_STATS_SIGNALS] = iface->counts.signals,
	};
	bool has_carried = false;

	for (int i = 0; i < WEFT_STATS_COUNTERS; i++)
		has_carried |= add_change(&shared[i], &published[i], values[i]) &&
			       i <= WEFT_STATS_RECEIVED_MESSAGES;
	return has_carried;
}

static uint32_t device_index(const struct lane *lane)
{
	return (uint32_t)(lane->device - host_get()->devices);
}

static void publish_counts(struct lane *lane, struct weft_stats_device *device,
			   uint64_t connections, uint64_t requests)
{
	struct lane_stats *published = &lane->progress.stats;
	bool has_carried = false;

	for (int i = 0; i < lane->iface_count; i++)
		has_carried |= publish_iface(&lane->ifaces[i], device->rails[i].counters,
					     published->counters[i]);
	if (has_carried)
		__atomic_store_n(&device->counted_at, lane->now, __ATOMIC_RELAXED);
	add_change(&device->gauges[WEFT_STATS_CONNECTIONS], &published->connections, connections);
	add_change(&device->gauges[WEFT_STATS_REQUESTS], &published->requests, requests);
	__atomic_store_n(&device->gauges[WEFT_STATS_REGISTERED_BYTES],
			 lane->device->regions.registered_bytes, __ATOMIC_RELAXED);
}

static void withdraw_wait(struct lane *lane, struct weft_stats *stats)
{
	struct weft_stats_wait *entry = lane->progress.stats.wait;

	if (!entry)
		return;
	__atomic_store_n(&entry->since, 0, __ATOMIC_SEQ_CST);
	stats_file_release_wait((int)(entry - stats->waits));
	lane->progress.stats.wait = NULL;
}

static void publish_wait(struct lane *lane, struct weft_stats *stats)
{
	const struct wait *wait = &lane->progress.timer.longest_wait;
	struct weft_stats_wait next = { .device = device_index(lane), .rail = wait->route->rail };

	if (!lane->progress.stats.wait) {
		int index = stats_file_claim_wait();

		if (index < 0)
			return;
		lane->progress.stats.wait = &stats->waits[index];
	}
	snprintf(next.what, sizeof(next.what), "%s", wait->what);
	snprintf(next.peer, sizeof(next.peer), "%s", wait->peer->name);

	struct weft_stats_wait *entry = lane->progress.stats.wait;

	/* A wait that lasts is left alone, so that a reader never misses it. */
	next.since = wait->since;
	if (!memcmp(entry, &next, sizeof(next)))
		return;
	next.since = 0;
	__atomic_exchange_n(&entry->since, 0, __ATOMIC_SEQ_CST);
	*entry = next;
	__atomic_store_n(&entry->since, wait->since, __ATOMIC_RELEASE);
}

void stats_publish(struct lane *lane)
{
	struct weft_stats *stats = stats_file_get();

	if (!stats)
		return;
	publish_counts(lane, &stats->devices[device_index(lane)], lane->conn.connections.used,
		       lane->rma ? lane->rma->open_requests
				 : lane->conn.requests.used - lane->conn.quarantined);
	if (lane->progress.timer.longest_wait.peer && !lane->closed)
		publish_wait(lane, stats);
	else
		withdraw_wait(lane, stats);
	if (lane->closed)
		conditions_withdraw(lane, stats);
	else
		conditions_publish(lane, stats, (uint16_t)device_index(lane));
	__atomic_store_n(&stats->updated_at, lane->closed ? clock_ns() : lane->now,
			 __ATOMIC_RELAXED);
}

void stats_withdraw(struct lane *lane)
{
	struct weft_stats *stats = stats_file_get();

	if (!stats)
		return;
	publish_counts(lane, &stats->devices[device_index(lane)], 0, 0);
	withdraw_wait(lane, stats);
	conditions_withdraw(lane, stats);
}
