#include "cli/why/cluster.h"

#include "base/macros.h"
#include "base/parse.h"
#include "cli/array.h"
#include "cli/json_reader.h"
#include "cli/stats/evidence.h"
#include "cli/texts.h"

enum { NIC_NAME = sizeof(((struct weft_stats_condition *)0)->peer_nic) };

static const char *text_of(const struct json_object *object, const char *key)
{
	return text_keep(json_text(object, key));
}

static uint64_t id_of(const struct json_object *object, const char *key)
{
	return strtoull(json_text(object, key), NULL, 16);
}

static uint64_t amount_of(const struct json_object *object, const char *key)
{
	double amount = json_real(object, key, 0);

	return amount > 0 && amount < (double)INT64_MAX ? (uint64_t)amount : 0;
}

/* A state of a later release is left out. */
static void read_condition(struct rank *rank, const struct json_object *object)
{
	enum weft_stats_state state = 0;

	while (state < WEFT_STATS_STATES &&
	       strcmp(evidence_states[state], json_text(object, "state")) != 0)
		state++;
	if (state == WEFT_STATS_STATES)
		return;
	*APPEND(rank->conditions, rank->condition_count) = (struct condition){
		.state = state,
		.seconds = json_real(object, "seconds", 0),
		/* Cut as a peer's is, so that both ends call a NIC the same. */
		.nic = text_format("%.*s", NIC_NAME - 1, json_text(object, "nic")),
		.peer_nic = text_of(object, "peer_nic"),
		.peer_host = text_of(object, "peer_host"),
		.peer_id = id_of(object, "peer_id"),
		.peer_pid = json_count(object, "peer_pid"),
		.peer_rank = json_count(object, "peer_rank"),
	};
}

static void read_membership(struct rank *rank, const struct json_object *object)
{
	const struct json_object *recent = json_field(object, "recent");
	struct membership *membership = APPEND(rank->memberships, rank->membership_count);

	membership->id = id_of(object, "id");
	membership->ranks = json_count(object, "ranks");
	membership->ordinal = json_count(object, "ordinal");
	membership->spans_hosts = json_is_true(object, "spans_hosts");
	membership->receives = json_is_true(object, "receives");
	membership->count = amount_of(object, "collectives");
	membership->recent_count = (int)MIN(json_length(recent), WEFT_STATS_RECENT);
	for (int i = 0; i < membership->recent_count; i++) {
		const struct json_object *collective = json_at(recent, (size_t)i);

		membership->recent[i] = (struct collective){
			text_of(collective, "type"),
			amount_of(collective, "bytes"),
			json_real(collective, "seconds", 0),
			(uint32_t)amount_of(collective, "digest"),
		};
	}
}

static void read_settings(struct rank *rank, struct json_object *settings)
{
	struct json_object_iter entry;

	if (!json_object_is_type(settings, json_type_object))
		return;
	json_object_object_foreachC(settings, entry)
		if (rank->setting_count < WEFT_STATS_SETTINGS)
			*APPEND(rank->settings, rank->setting_count) =
				(struct setting){ text_keep(entry.key),
						  text_of(settings, entry.key) };
}

static void read_lists(struct rank *rank, const struct json_object *process)
{
	const struct json_object *conditions = json_field(process, "conditions");
	const struct json_object *communicators = json_field(process, "communicators");

	for (size_t i = 0; i < MIN(json_length(conditions), WEFT_STATS_CONDITIONS); i++)
		read_condition(rank, json_at(conditions, i));
	for (size_t i = 0; i < MIN(json_length(communicators), WEFT_STATS_COMMUNICATORS); i++)
		read_membership(rank, json_at(communicators, i));
	for (size_t i = 0; i < MOST_WAITED_FOR; i++) {
		const struct json_object *peer = json_at(json_field(process, "waited_for"), i);

		rank->waited_for[i] =
			(struct waited_for){ id_of(peer, "id"), json_real(peer, "share", 0) };
	}
	read_settings(rank, json_field(process, "settings"));
}

static void read_rank(struct rank *rank, const struct json_object *process)
{
	uint64_t number;
	bool has_rank = parse_number(json_text(process, "rank"), &number) && number <= INT32_MAX;

	*rank = (struct rank){
		.id = id_of(process, "id"),
		.rank = has_rank ? (int)number : -1,
		.job_ranks = json_count(process, "job_ranks"),
		.pid = json_count(process, "pid"),
		.own_pid = json_count(process, "own_pid"),
		.program = text_of(process, "program"),
		.job = text_of(process, "job"),
		.launch = text_of(process, "launch"),
		.ras_address = text_of(process, "ras_address"),
		.is_stopped = json_is_true(process, "stopped"),
		.is_connected = json_is_true(process, "connected"),
		.has_unlisted_communicators = json_count(process, "unlisted_communicators") > 0,
		.idle_seconds = json_real(process, "idle_seconds", 0),
		.halted_seconds = json_real(process, "halted_seconds", 0),
		.waiting_share = json_real(process, "waiting_share", 0),
	};
	read_lists(rank, process);
}

static const char *explain_unreadable(const struct json_object *process)
{
	const char *problem = json_text(process, "problem");

	return text_format(
		"process %d%s cannot be followed: %s", json_count(process, "pid"),
		json_is_true(process, "stopped") ? ", which is stopped," : "",
		*problem ? problem
			 : "its plugin or the weft command there is too old. Install this "
			   "release");
}

static void read_report(struct cluster *cluster, struct node *node,
			const struct json_object *report)
{
	const struct json_object *processes = json_field(report, "processes");
	const struct json_object *addresses = json_field(report, "addresses");

	node->has_answered = true;
	node->own_name = text_of(report, "host");
	node->version = text_of(report, "version");
	node->time = json_real(report, "time_ms", 0) / 1000;
	for (size_t i = 0; i < json_length(addresses); i++)
		*APPEND(node->addresses, node->address_count) =
			text_keep(json_object_get_string(json_at(addresses, i)) ?: "");
	for (size_t i = 0; i < json_length(processes); i++) {
		const struct json_object *process = json_at(processes, i);

		if (!id_of(process, "id")) {
			node->problem = explain_unreadable(process);
			continue;
		}
		read_rank(APPEND(cluster->ranks, cluster->rank_count), process);
		node->rank_count++;
	}
}

struct node *cluster_add_failure(struct cluster *cluster, const char *name, const char *problem)
{
	struct node *node = APPEND(cluster->nodes, cluster->node_count);

	node->name = node->own_name = text_keep(name);
	node->problem = problem ? text_keep(problem) : NULL;
	node->version = text_keep("");
	return node;
}

struct node *cluster_add_report(struct cluster *cluster, const char *name, const char *source,
				const struct json_object *report)
{
	bool is_report = json_object_is_type(json_field(report, "processes"), json_type_array) &&
			 *json_text(report, "host");
	const char *known_as = name ?: is_report ? json_text(report, "host") : source;
	struct node *node = cluster_add_failure(
		cluster, known_as,
		is_report ? NULL : "this is not a whole report of weft stats --json");

	if (is_report)
		read_report(cluster, node, report);
	return node;
}

static int compare_ids(const void *one, const void *other)
{
	const struct rank *first = *(struct rank *const *)one,
			  *second = *(struct rank *const *)other;

	return ORDER(first->id, second->id);
}

/* gpu7 and gpu7.example.org are one host. */
static int compare_short_names(const char *one, const char *other)
{
	size_t length = strcspn(one, "."), other_length = strcspn(other, ".");

	return strncasecmp(one, other, MIN(length, other_length)) ?: ORDER(length, other_length);
}

static int compare_nodes(const void *one, const void *other)
{
	const struct node *first = *(struct node *const *)one,
			  *second = *(struct node *const *)other;

	return compare_short_names(first->own_name, second->own_name);
}

static void free_rank(struct rank *rank)
{
	free(rank->settings);
	free(rank->conditions);
	free(rank->memberships);
}

static void index_ranks(struct cluster *cluster)
{
	for (size_t i = 0; i < cluster->rank_count; i++)
		cluster->by_id[i] = &cluster->ranks[i];
	qsort(cluster->by_id, cluster->rank_count, sizeof(struct rank *), compare_ids);
}

/* A host may have been asked under two names, or saved twice. The later report counts. */
static void drop_repeats(struct cluster *cluster)
{
	size_t kept = 0;

	index_ranks(cluster);
	for (size_t i = 1; i < cluster->rank_count; i++) {
		struct rank **earlier = &cluster->by_id[i - 1], *rank = cluster->by_id[i];

		if ((*earlier)->id != rank->id)
			continue;
		if ((*earlier)->node->time > rank->node->time)
			cluster->by_id[i] = *earlier, *earlier = rank;
		(*earlier)->node->rank_count--;
		(*earlier)->node = NULL;
	}
	for (size_t i = 0; i < cluster->rank_count; i++) {
		if (cluster->ranks[i].node)
			cluster->ranks[kept++] = cluster->ranks[i];
		else
			free_rank(&cluster->ranks[i]);
	}
	cluster->rank_count = kept;
	index_ranks(cluster);
}

void cluster_link(struct cluster *cluster)
{
	cluster->by_id = must(calloc(cluster->rank_count + 1, sizeof(struct rank *)));
	cluster->by_name = must(calloc(cluster->node_count + 1, sizeof(struct node *)));
	for (size_t i = 0, rank = 0; i < cluster->node_count; i++) {
		cluster->by_name[i] = &cluster->nodes[i];
		for (size_t j = 0; j < cluster->nodes[i].rank_count; j++)
			cluster->ranks[rank++].node = &cluster->nodes[i];
	}
	qsort(cluster->by_name, cluster->node_count, sizeof(struct node *), compare_nodes);
	drop_repeats(cluster);
	for (struct rank *rank = cluster->ranks; rank < cluster->ranks + cluster->rank_count;
	     rank++)
		for (size_t i = 0; i < rank->condition_count; i++)
			rank->conditions[i].peer =
				cluster_find_rank(cluster, rank->conditions[i].peer_id);
}

struct rank *cluster_find_rank(const struct cluster *cluster, uint64_t id)
{
	const struct rank wanted = { .id = id }, *key = &wanted;
	struct rank **found = bsearch(&key, cluster->by_id, cluster->rank_count,
				      sizeof(struct rank *), compare_ids);

	return found ? *found : NULL;
}

struct node *cluster_find_node(const struct cluster *cluster, const char *own_name)
{
	const struct node wanted = { .own_name = own_name }, *key = &wanted;
	struct node **found = bsearch(&key, cluster->by_name, cluster->node_count,
				      sizeof(struct node *), compare_nodes);

	return found ? *found : NULL;
}

const struct collective *membership_find(const struct membership *membership, uint64_t number)
{
	uint64_t age = membership->count - number;

	return number && number <= membership->count && age < (uint64_t)membership->recent_count
		       ? &membership->recent[age]
		       : NULL;
}

void cluster_free(struct cluster *cluster)
{
	for (size_t i = 0; i < cluster->rank_count; i++)
		free_rank(&cluster->ranks[i]);
	for (size_t i = 0; i < cluster->node_count; i++)
		free(cluster->nodes[i].addresses);
	free(cluster->nodes);
	free(cluster->ranks);
	free(cluster->by_id);
	free(cluster->by_name);
}
