/* A group from NCCL's listen to its closeColl. */
#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/pages.h"
#include "base/random.h"
#include "base/text.h"
#include "transport/api/collective.h"
#include "transport/api/handle.h"
#include "transport/api/lane_life.h"
#include "transport/api/one_sided.h"
#include "transport/api/revoke.h"
#include "transport/api/wait.h"
#include "transport/api/window.h"
#include "transport/conn/handshake.h"
#include "transport/conn/handshake_tx.h"
#include "transport/conn/lifecycle.h"
#include "transport/failover/rma_replay.h"
#include "transport/progress/progress.h"
#include "transport/rma/direct.h"
#include "transport/rma/link.h"
#include "transport/rma/publish.h"

enum {
	OPERATIONS_PER_RAIL = 1024,
	/* Where a target that falls behind holds its peers back by itself, credit need not. */
	LEAST_UNCHECKED_CREDIT = 8,
};

static enum status refuse_without_memory(const struct group *group)
{
	log_warn("cannot start one-sided operations on %s: out of memory.",
		 group->lane->device->name);
	return STATUS_SYSTEM;
}

static size_t operations_size(const struct group *group)
{
	return (size_t)group->operations.capacity * group->operations.entry_size;
}

static size_t mailbox_size(const struct group *group)
{
	return (size_t)(group->ranks + 1) * group->credit * sizeof(struct wire_record);
}

static enum status open_operations(struct group *group)
{
	uint32_t capacity = OPERATIONS_PER_RAIL * (uint32_t)group->lane->iface_count;

	pool_init(&group->operations, pages_map((size_t)capacity * RMA_OPERATION_SIZE),
		  RMA_OPERATION_SIZE, capacity);

	const struct region_request request = { group->operations.memory, operations_size(group),
						ACCESS_STAGING, .dmabuf = NO_DMABUF };

	return request.start ? region_acquire(&group->lane->device->regions, &request,
					      owner_of_group(group)->region_owner,
					      &group->operations_region)
			     : refuse_without_memory(group);
}

static void attach(struct group *group, struct lane *lane)
{
	*group = (struct group){
		.lane = lane,
		.policy = lane->failover ? &rma_replay_policy : &rma_direct_policy,
		.link_ops = lane->failover ? &failover_link_ops : &link_ops,
		.salt = (random_bits() >> 34 | 1) << 32,
		.culprit = NO_CULPRIT,
	};
	for (int rail = 0; rail < MAX_RAILS; rail++)
		list_init(&group->staged[rail]);
	list_init(&group->free_requests);
	list_init(&group->request_blocks);
	list_init(&group->due_words);
	list_init(&group->free_words);
	list_init(&group->unblocked);
	list_init(&group->joins);
	lane->rma = group;
	lane->reads_length_from_completion = false;
	lane->credit = 0; /* It is all for the links. */
}

static enum status create_link(struct group *group, const struct wire_handle *handle,
			       struct link **link)
{
	struct peer *peer;
	enum status status = handle_find_peer(group->lane, handle, &peer);

	if (status)
		return status;
	*link = link_of(connection_create(group->lane, peer, group->link_ops));
	return *link ? STATUS_OK : STATUS_SYSTEM;
}

enum status group_open(struct device *device, uint64_t region_owner, void *handle,
		       struct group **opened)
{
	struct lane *lane;
	enum status status = lane_open(device, TRAFFIC_DEFAULT, 0, &lane);

	*opened = NULL;
	if (status)
		return status;

	struct group_owner *owner = calloc(1, sizeof(*owner));

	if (!owner) {
		log_warn("cannot start one-sided operations on %s: out of memory.", device->name);
		lane_destroy(lane);
		return STATUS_SYSTEM;
	}

	struct group *group = &owner->group;

	pthread_mutex_init(&owner->collective, NULL);
	owner->region_owner = region_owner;
	lane_lock(lane);
	attach(group, lane);
	handle_write(lane, 0, handle);
	status = create_link(group, handle, &group->loopback);
	if (!status)
		handle_write(lane, group->loopback->connection.token, handle);
	lane_unlock(lane);
	if (!status)
		status = open_operations(group);
	if (status)
		group_close(group);
	else
		*opened = group;
	return status;
}

/* All links together must not overrun a completion queue, whichever rail their writes take. */
static uint32_t choose_credit(const struct lane *lane, uint32_t links)
{
	const struct provider *provider = lane->provider;
	uint32_t credit = MIN((uint32_t)lane->max_credit / links, WIRE_MAX_CREDIT);

	if (!provider->is_efa_direct || provider->immediate_takes_receive)
		credit = MAX(credit, LEAST_UNCHECKED_CREDIT);
	return credit ? 1u << (31 - __builtin_clz(credit)) : 0;
}

static enum status check_arguments(const struct group *group, void *const *handles, int ranks,
				   int rank)
{
	const struct lane *lane = group->lane;
	enum status status = STATUS_OK;

	if (!handles || rank < 0 || rank >= ranks || group->links) {
		log_warn("cannot connect rank %d of a group of %d: %s.", rank, ranks,
			 group->links ? "it has connected before" : "there is no such handle");
		return STATUS_ARGUMENT;
	}
	if (ranks > WIRE_MAX_RANKS || !choose_credit(lane, (uint32_t)ranks + 1)) {
		log_warn("cannot connect a group of %d ranks for one-sided operations: %s has room "
			 "for %d. Fix: connect only the ranks of one rail, or set WEFT_RMA=0.",
			 ranks, lane->device->name,
			 choose_credit(lane, WIRE_MAX_RANKS + 1) ? WIRE_MAX_RANKS
								 : lane->max_credit - 1);
		return STATUS_USAGE;
	}
	for (int i = 0; i < ranks && !status; i++)
		status = handle_check(lane->device, handles[i]);
	if (!status && ((const struct wire_handle *)handles[rank])->lane != lane->id) {
		log_warn("cannot connect a group: the handle of rank %d is not its own.", rank);
		return STATUS_ARGUMENT;
	}
	return status;
}

static enum status enlist(struct group *group, struct link *link, uint32_t rank)
{
	assert(group->credit);
	link->rank = rank;
	link->connection.params.stream = group->rank;
	link->target.arrivals = calloc(group->credit, sizeof(*link->target.arrivals));
	group->links[rank] = link;
	return link->target.arrivals ? STATUS_OK : refuse_without_memory(group);
}

static enum status send_joins(struct group *group, void *const *handles)
{
	group->links = calloc(group->ranks + 1, sizeof(struct link *));

	enum status status = group->links ? enlist(group, group->loopback, group->ranks)
					  : refuse_without_memory(group);

	/* Each starts with another rank, so that they do not all send to the same one at once. */
	for (uint32_t i = 0; i < group->ranks && !status && !group->failure.cause; i++) {
		uint32_t rank = (group->rank + i) % group->ranks;
		const struct wire_handle *handle = handles[rank];
		struct link *link;

		status = create_link(group, handle, &link);
		if (status)
			break;
		status = enlist(group, link, rank);
		handshake_address(&link->connection, handle->listener);
		handshake_send(&link->connection, WIRE_JOIN);
	}
	return status;
}

static enum status agree(struct link *link, const struct wire_greeting *greeting)
{
	struct connection *connection = &link->connection;
	enum status status = handshake_agree(connection, greeting);

	if (!status && connection->params.bars_immediates) {
		log_warn("%s cannot do one-sided operations with %s, as their NICs treat immediate "
			 "data differently. Fix: use one instance type, or set WEFT_RMA=0.",
			 text_of_host().text, connection->peer->name);
		return STATUS_USAGE;
	}
	connection->is_established = connection->peer->has_connected = !status;
	return status;
}

/* A greeting that names no rank, or not that rank's lane, is a stranger's. */
static enum status take_join(struct group *group, const struct wire_greeting *greeting)
{
	struct link *link = greeting->stream < group->ranks ? group->links[greeting->stream] : NULL;

	if (!link || link->connection.is_established ||
	    link->connection.peer->node.key != greeting->lane)
		return STATUS_OK;

	enum status status = agree(link, greeting);

	if (status || link->rank != group->rank)
		return status;
	status = agree(group->loopback, greeting);
	handshake_address(&group->loopback->connection, group->loopback->connection.token);
	return status;
}

/* Fails the group for a cause that is already in the log. */
static enum status give_up(struct group *group, enum status status)
{
	group->is_reported |= !group->failure.cause;
	group_fail(group, NULL, failure_of_status(status));
	return status;
}

/* Its own JOIN must have left first, since a greeting changes the token that it goes to. */
static bool has_joined(struct link *link)
{
	struct group *group = link->group;

	list_for_each_safe(node, &group->joins) {
		struct join *join = owner_of(node, struct join, in_group);
		uint32_t rank = join->greeting.stream;

		if (group->failure.cause ||
		    (rank < group->ranks &&
		     handshake_is_pending(&group->links[rank]->connection, WIRE_JOIN)))
			break;

		enum status status = take_join(group, &join->greeting);

		list_remove(node);
		free(join);
		if (status)
			give_up(group, status);
	}
	return link->connection.is_established;
}

/* The size of a rank's mailbox tells its credit. */
static void learn_credit(struct group *group, struct link *link)
{
	uint64_t credit = group->mailbox->parts[link->rank].size /
			  ((group->ranks + 1) * sizeof(struct wire_record));
	uint32_t own_rank = link == group->loopback ? link->rank : group->rank;

	if (!credit || credit > WIRE_MAX_CREDIT || credit & (credit - 1) ||
	    credit > group->sequence_mask)
		link_fail_violation(link, "a mailbox of the wrong size");
	link->origin.credit = (uint32_t)credit;
	link->origin.first_place = own_rank << group->rank_shift;
	link->origin.first_record = own_rank * link->origin.credit;
}

static enum status open_mailbox(struct group *group, struct window **mailbox)
{
	const struct region_request request = { pages_map(mailbox_size(group)), mailbox_size(group),
						ACCESS_WINDOW, .dmabuf = NO_DMABUF };
	enum status status = request.start ? window_open(group, &request, false, mailbox)
					   : refuse_without_memory(group);

	if (status)
		pages_unmap(request.start, request.length);
	return status;
}

/*
 * A rank announces its mailbox only once it has every other's addresses. So by the end of that
 * exchange, each NIC knows all that may write to it, which EFA requires.
 */
static enum status meet(struct group *group, void *const *handles)
{
	struct window *mailbox = NULL;
	enum status status = send_joins(group, handles);

	if (status)
		return give_up(group, status);
	if (!collective_wait(group, has_joined))
		return group_report(group, "");
	lane_unlock(group->lane);
	status = open_mailbox(group, &mailbox);
	lane_lock(group->lane);
	group->mailbox = mailbox;
	status = collective_exchange(group, status, mailbox);
	if (status)
		return give_up(group, status);
	assert(mailbox);            /* The exchange fails if any rank has. */
	mailbox->is_closing = true; /* So nothing but a record names it. */
	mailbox->size = 0;
	for (uint32_t rank = 0; rank <= group->ranks; rank++)
		learn_credit(group, group->links[rank]);
	if (group->failure.cause)
		return group_report(group, "");
	group->is_connected = true;
	links_watch_successors(group);
	return STATUS_OK;
}

enum status group_connect(struct group *group, void *const *handles, int ranks, int rank,
			  const volatile uint32_t *aborted)
{
	lane_lock(group->lane);

	enum status status = check_arguments(group, handles, ranks, rank);

	if (status) {
		give_up(group, status);
	} else {
		owner_of_group(group)->aborted = aborted;
		group->ranks = (uint32_t)ranks;
		group->rank = (uint32_t)rank;
		group->credit = choose_credit(group->lane, group->ranks + 1);
		group->rank_shift = wire_sequence_bits(group->ranks);
		group->sequence_mask = (1u << group->rank_shift) - 1;
		status = meet(group, handles);
	}
	lane_unlock(group->lane);
	return status;
}

void group_forget_abort_flag(struct group *group)
{
	lane_lock(group->lane);
	owner_of_group(group)->aborted = NULL;
	lane_unlock(group->lane);
}

static bool has_unfinished_requests(const struct group *group)
{
	for (uint32_t rank = 0; group->is_connected && rank < group->ranks; rank++)
		if (!list_is_empty(&group->links[rank]->origin.requests))
			return true;
	return false;
}

/*
 * A CLOSE could overtake this rank's last WINDOW or signal, and a peer would then miss it. If a
 * request does not finish, the peers are told of a fault, since they may be waiting for it.
 */
static bool finish_work(struct group *group)
{
	uint64_t deadline = group_deadline(group);

	while (!group->failure.cause && !group_is_aborted(group) &&
	       (has_unfinished_requests(group) || lane_has_unsent_control(group->lane)) &&
	       wait_a_little(group->lane, deadline))
		;
	if (group_is_aborted(group) || has_unfinished_requests(group))
		group_fail(group, NULL, (struct failure){ .cause = CAUSE_ABORTED });
	return !group->failure.cause;
}

void group_leave(struct group *group)
{
	lane_lock(group->lane);
	group->is_leaving |= finish_work(group);
	lane_unlock(group->lane);
	revoke_lane(group->lane);
}

static void close_window(struct hash_node *node, void *argument)
{
	struct group *group = argument;
	struct window *window = owner_of(node, struct window, node);
	void *mailbox = window == group->mailbox ? window->region->start : NULL;

	window_free(group, window);
	if (!group->lane->is_abandoned)
		pages_unmap(mailbox, mailbox_size(group));
}

void group_close(struct group *group)
{
	struct lane *lane = group->lane;
	struct connection *connection;

	group_leave(group);
	lane_lock(lane);
	lane->rma = NULL;
	publish_destroy(group);
	for (uint32_t cursor = 0; (connection = slots_next(&lane->conn.connections, &cursor));)
		connection_discard(connection);
	lane_unlock(lane);

	hash_visit(&group->windows, close_window, group);
	hash_destroy(&group->windows);
	if (!group->operations_region || group_release_region(group, group->operations_region))
		pages_unmap(group->operations.memory, operations_size(group));
	lane_destroy(lane);

	list_for_each_safe(node, &group->joins)
		free(owner_of(node, struct join, in_group));
	rma_requests_destroy(group);
	free(group->links);
	pthread_mutex_destroy(&owner_of_group(group)->collective);
	free(owner_of_group(group));
}

void group_refuse(struct group *group)
{
	lane_lock(group->lane);
	give_up(group, STATUS_ARGUMENT);
	lane_unlock(group->lane);
}

bool group_has_failed(const struct group *group)
{
	return group->has_failed;
}

enum status group_explain(struct group *group, const char *more)
{
	lane_lock(group->lane);

	enum status status = group_report(group, more);

	lane_unlock(group->lane);
	return status;
}
