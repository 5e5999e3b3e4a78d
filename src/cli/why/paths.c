#include "cli/why/paths.h"

#include "cli/array.h"

enum { WITNESSES = 4 };

struct trouble {
	unsigned int states; /* as a mask */
	enum cause of_nic, of_path;
	const char *nic_reason, *host_reason, *end_reason;
};

/* One end of a troubled path. Each report of such a path gives two. */
struct end {
	const struct rank *rank, *other;
	const char *nic;
};

/* The ends that are one NIC, or one host. */
struct hub {
	const struct end *first;
	size_t paths;
	bool has_two_partners; /* on different hosts, or is known to have failed by itself */
};

struct ends {
	struct end *all;
	size_t count, paths;
};

static void add_path(struct ends *ends, const struct rank *rank, const struct condition *condition)
{
	bool is_own = condition->state == WEFT_STATS_OWN_NIC_FAILED;

	ends->paths++;
	*APPEND(ends->all, ends->count) =
		(struct end){ rank, is_own ? NULL : condition->peer, condition->nic };
	if (!is_own)
		*APPEND(ends->all, ends->count) =
			(struct end){ condition->peer, rank, condition->peer_nic };
}

static int compare_hosts(const struct end *one, const struct end *other)
{
	return ORDER((uintptr_t)one->rank->node, (uintptr_t)other->rank->node);
}

static int compare_nics(const struct end *one, const struct end *other)
{
	return compare_hosts(one, other) ?: strcmp(one->nic, other->nic);
}

static int compare_ends(const void *one, const void *other)
{
	return compare_nics(one, other)
		       ?: ORDER(((const struct end *)one)->rank->rank,
				((const struct end *)other)->rank->rank);
}

static struct ends find_ends(const struct job *job, struct verdict *verdict, unsigned int states)
{
	struct ends ends = { 0 };

	job_for_each(rank, job) {
		rank_for_each_condition(condition, rank) {
			if (!(states >> condition->state & 1) ||
			    (!condition->peer && condition->state != WEFT_STATS_OWN_NIC_FAILED))
				continue;
			if (ends.paths < WITNESSES)
				verdict_add_condition(verdict, job, rank, condition);
			add_path(&ends, rank, condition);
		}
	}
	if (ends.count)
		qsort(ends.all, ends.count, sizeof(*ends.all), compare_ends);
	return ends;
}

static int compare_hubs(const void *one, const void *other)
{
	const struct hub *first = one, *second = other;

	return ORDER(second->paths, first->paths) ?: ORDER(first->first, second->first);
}

/* The busiest first, for free(). */
static struct hub *find_hubs(const struct ends *ends,
			     int (*compare)(const struct end *, const struct end *), size_t *count)
{
	struct hub *hubs = must(calloc(ends->count, sizeof(*hubs))), *hub = NULL;

	*count = 0;
	for (const struct end *end = ends->all; end < ends->all + ends->count; end++) {
		if (!hub || compare(hub->first, end)) {
			hub = &hubs[(*count)++];
			hub->first = end;
		}
		hub->paths++;
		hub->has_two_partners |= !end->other || !hub->first->other ||
					 end->other->node != hub->first->other->node;
	}
	qsort(hubs, *count, sizeof(*hubs), compare_hubs);
	return hubs;
}

/* With one partner alone, either of the two could be at fault. */
static bool explains_all(const struct hub *hub, const struct ends *ends)
{
	return hub->paths >= ends->paths && hub->has_two_partners;
}

static struct suspect suspect_of_nic(const struct hub *hub, const char *reason)
{
	struct suspect suspect = suspect_of_rank(hub->first->rank, reason);

	suspect.nic = hub->first->nic;
	return suspect;
}

static bool blame(const struct job *job, struct verdict *verdict, const struct trouble *trouble)
{
	struct ends ends = find_ends(job, verdict, trouble->states);
	size_t nic_count, host_count;

	if (!ends.count)
		return false;

	struct hub *nics = find_hubs(&ends, compare_nics, &nic_count);
	struct hub *hosts = find_hubs(&ends, compare_hosts, &host_count);

	if (explains_all(nics, &ends)) {
		verdict_blame(verdict, trouble->of_nic, suspect_of_nic(nics, trouble->nic_reason));
	} else if (explains_all(hosts, &ends)) {
		verdict_blame(verdict, trouble->of_nic,
			      (struct suspect){ -1, -1, hosts->first->rank->node->name, "",
						trouble->host_reason });
	} else {
		for (size_t i = 0; i < nic_count; i++)
			verdict_blame(verdict, trouble->of_path,
				      suspect_of_nic(&nics[i], trouble->end_reason));
		verdict_doubt(verdict, nic_count == 2
					       ? "either NIC may be at fault, or the network "
						 "between them"
					       : "no one NIC is on all of these paths");
	}
	free(nics);
	free(hosts);
	free(ends.all);
	return true;
}

bool paths_blame_broken(const struct job *job, struct verdict *verdict)
{
	static const struct trouble broken = {
		1 << WEFT_STATS_OWN_NIC_FAILED | 1 << WEFT_STATS_PATH_FAILED |
			1 << WEFT_STATS_PATH_SILENT,
		CAUSE_DEAD_NIC,
		CAUSE_DEAD_PATH,
		"is dead",
		"runs, but several of its NICs are dead",
		"is at one end of a dead path",
	};

	return blame(job, verdict, &broken);
}

bool paths_blame_down(const struct job *job, struct verdict *verdict)
{
	static const struct trouble down = {
		1 << WEFT_STATS_PATH_DOWN,
		CAUSE_DEAD_NIC,
		CAUSE_DEAD_PATH,
		"is dead, and the other rails carry its traffic",
		"has several dead NICs, whose traffic the other rails carry",
		"is at one end of a dead path, whose traffic the other rails carry",
	};

	return blame(job, verdict, &down);
}

bool paths_blame_slow(const struct job *job, struct verdict *verdict)
{
	static const struct trouble slow = {
		1 << WEFT_STATS_PATH_SLOW, CAUSE_SLOW_NIC,
		CAUSE_SLOW_PATH,           "is slow",
		"has several slow NICs",   "is at one end of a slow path",
	};

	return blame(job, verdict, &slow);
}
