#include "sweep/ledger.h"

#include <stdlib.h>

#include "base/macros.h"
#undef LENGTH /* The harness has its own. */
#include "host/host.h"
#include "host/stats_file.h"
#include "support/check.h"
#include "sweep/fault.h"
#include "transport/conn/request.h"
#include "transport/rma/group.h"

enum { MAX_CONTEXTS = 4096, BLOCKS_OF_HOST = 2 /* its rails and its devices */ };

struct post {
	const void *endpoint, *context;
	enum { COMPLETED, REFUSED, IN_FLIGHT } state;
};

static const char *const names[HOLDINGS] = {
	"heap blocks",       "mapped bytes",    "fi_info lists",         "hwloc topologies",
	"retained contexts", "pushed contexts", "changed capture modes",
};

static long held[HOLDINGS];
static struct post posts[MAX_CONTEXTS];
static int post_count;

void ledger_add(enum holding what, long amount)
{
	if (acting)
		held[what] += amount;
}

void ledger_note_fork(void)
{
	held[HELD_MAPPED_BYTES] = 0;
}

static struct post *find(const void *context)
{
	for (int i = 0; i < post_count; i++)
		if (posts[i].context == context)
			return &posts[i];
	return NULL;
}

static bool is_in_flight(const void *context)
{
	const struct post *post = find(context);

	return post && post->state == IN_FLIGHT;
}

void ledger_note_post(const void *endpoint, const void *context, bool accepted)
{
	struct post *post = find(context);

	if (is_in_flight(context))
		FAIL("a context was posted while the provider still had it");
	if (!post) {
		CHECK_INT(post_count, <, MAX_CONTEXTS);
		post = &posts[post_count++];
	}
	*post = (struct post){ endpoint, context, accepted ? IN_FLIGHT : REFUSED };
}

void ledger_note_completion(const void *context)
{
	struct post *post = find(context);

	if (post)
		post->state = COMPLETED;
}

void ledger_forget_posts(const void *endpoint)
{
	for (int i = post_count - 1; i >= 0; i--)
		if (posts[i].endpoint == endpoint)
			posts[i] = posts[--post_count];
}

bool ledger_knows(const void *context)
{
	return find(context);
}

bool ledger_was_refused(const void *context)
{
	const struct post *post = find(context);

	return post && post->state == REFUSED;
}

int ledger_posts_on(const void *endpoint)
{
	int count = 0;

	for (int i = 0; i < post_count; i++)
		count += posts[i].endpoint == endpoint;
	return count;
}

static bool is_listed(struct list *list, const struct operation *operation)
{
	list_for_each(node, list)
		if (node == &operation->link)
			return true;
	return false;
}

static bool is_being_copied(const struct lane *lane, const struct operation *rx)
{
	for (uint32_t i = 0; i < lane->conn.requests.touched; i++)
		if (((const struct request *)pool_entry(&lane->conn.requests, i))->rx == rx)
			return true;
	return false;
}

static void check_operations(struct lane *lane, const struct pool *pool, const char *name)
{
	uint32_t owners = 0;

	for (uint32_t i = 0; i < pool->touched; i++) {
		const struct operation *operation = pool_entry(pool, i);

		owners += is_in_flight(&operation->context) + is_listed(&lane->retries, operation) +
			  is_listed(&lane->conn.unmatched_hellos, operation) +
			  is_being_copied(lane, operation);
	}
	if (owners != pool->used)
		FAIL("%u %s are out of their pool, with %u owners", pool->used, name, owners);
}

static void check_requests(const struct lane *lane)
{
	uint32_t awaiting_completion = 0;

	for (uint32_t i = 0; i < lane->conn.requests.touched; i++)
		awaiting_completion +=
			((const struct request *)pool_entry(&lane->conn.requests, i))->operations !=
			0;
	CHECK_INT(lane->conn.requests.used, ==, awaiting_completion + lane->conn.quarantined);
}

static void check_lane(struct lane *lane, bool has_comms)
{
	check_operations(lane, &lane->operations, "operations");
	if (!has_comms)
		check_requests(lane);
	for (int i = 0; i < lane->iface_count; i++) {
		check_operations(lane, &lane->ifaces[i].tx_buffers, "tx buffers");
		/* A lane that has failed posts no more receives. */
		if (has_comms || lane->failure.cause)
			continue;
		check_operations(lane, &lane->ifaces[i].rx_buffers, "rx buffers");
		check_operations(lane, &lane->ifaces[i].immediate_receives,
				 "receives for immediates");
	}
}

void ledger_check_pools(bool has_comms)
{
	const struct host *host = host_get();

	if (host)
		list_for_each(node, &host->devices[0].lanes)
			check_lane(owner_of(node, struct lane, api.sharing.in_device), has_comms);
}

/* Failover keeps a read that has failed until it repeats it. */
static bool is_held_by_group(struct group *group, const struct operation *operation)
{
	return operation->kind == OPERATION_RMA &&
	       (is_listed(&group->staged[operation->route->rail], operation) ||
		operation->has_failed);
}

void ledger_check_group(void *opened)
{
	struct group *group = opened;
	uint32_t owners = 0;

	if (group->lane->closed)
		return;
	check_lane(group->lane, true);
	for (uint32_t i = 0; i < group->operations.touched; i++) {
		const struct operation *operation = pool_entry(&group->operations, i);

		owners += is_in_flight(&operation->context) + is_held_by_group(group, operation);
	}
	CHECK_INT(owners, ==, group->operations.used);
}

void ledger_check_empty(void)
{
	const struct host *host = host_get();
	long lasting[HOLDINGS] = { 0 };

	if (host) {
		CHECK_INT(host->devices[0].attempts.used, ==, 0);
		lasting[HELD_BLOCKS] = BLOCKS_OF_HOST + (host->devices[0].attempts.entries != NULL);
		/* One copy of the environment, however many variables were set. */
		lasting[HELD_BLOCKS] +=
			getenv("NCCL_PROTO") || getenv("NCCL_BUFFSIZE") || getenv("NCCL_TOPO_FILE");
		lasting[HELD_BLOCKS] += host->nccl_topology != NULL;
		lasting[HELD_INFO_LISTS] = 1;
		if (stats_file_get())
			lasting[HELD_MAPPED_BYTES] =
				(long)(sizeof(struct weft_stats) +
				       host->device_count * sizeof(struct weft_stats_device));
	}
	for (int i = 0; i < HOLDINGS; i++)
		if (held[i] != lasting[i])
			FAIL("%s left over: %ld", names[i], held[i] - lasting[i]);
}
