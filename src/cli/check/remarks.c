#include "cli/check/remarks.h"

#include <search.h>

#include "cli/array.h"
#include "cli/fleet/host_list.h"

const char *const remark_severities[] = {
	[SEVERITY_NOTE] = "note",
	[SEVERITY_WARNING] = "warning",
	[SEVERITY_ERROR] = "error",
};

static int compare_kinds(const struct remark *one, const struct remark *other)
{
	return ORDER(other->severity, one->severity) ?: strcmp(one->id, other->id);
}

static int compare_texts(const void *first, const void *second)
{
	const struct remark *one = first, *other = second;

	return compare_kinds(one, other) ?: strcmp(one->seen, other->seen);
}

static int compare_places(const void *first, const void *second)
{
	const struct remark *one = *(struct remark *const *)first;
	const struct remark *other = *(struct remark *const *)second;

	return compare_kinds(one, other) ?: ORDER(one->arrival, other->arrival);
}

void remarks_add(struct site *site, struct site_host *host, struct remark remark)
{
	struct remark **found = tfind(&remark, &site->remark_index, compare_texts);
	struct remark *kept = found ? *found : must(malloc(sizeof(*kept)));

	if (!found) {
		*kept = remark;
		kept->arrival = site->remark_count;
		*APPEND(site->remarks, site->remark_count) = kept;
		(void)must(tsearch(kept, &site->remark_index, compare_texts));
	}
	if (!kept->host_count || kept->hosts[kept->host_count - 1] != host)
		*APPEND(kept->hosts, kept->host_count) = host;
}

static size_t count_hosts(const struct site *site, size_t first, size_t end)
{
	bool *is_counted = must(calloc(site->count, sizeof(*is_counted)));
	size_t count = 0;

	for (size_t i = first; i < end; i++) {
		for (size_t j = 0; j < site->remarks[i]->host_count; j++) {
			size_t host = site->remarks[i]->hosts[j] - site->hosts;

			count += !is_counted[host];
			is_counted[host] = true;
		}
	}
	free(is_counted);
	return count;
}

/* `affected` counts the hosts that have any remark of this kind. */
static void apply_rule(const struct site *site, struct remark *remark, size_t affected)
{
	remark->drains = remark->rule == DRAIN_ALWAYS ||
			 (remark->rule == DRAIN_UNLESS_ALL && affected < site->answered) ||
			 (remark->rule == DRAIN_UNLESS_MOST && affected <= site->answered / 2);
	for (size_t i = 0; i < remark->host_count; i++)
		remark->hosts[i]->should_drain |= remark->drains;
}

void remarks_conclude(struct site *site)
{
	if (!site->remarks)
		return;
	qsort(site->remarks, site->remark_count, sizeof(struct remark *), compare_places);
	for (size_t first = 0, end = 0; first < site->remark_count; first = end) {
		while (end < site->remark_count &&
		       !compare_kinds(site->remarks[first], site->remarks[end]))
			end++;

		size_t affected = count_hosts(site, first, end);

		for (size_t i = first; i < end; i++)
			apply_rule(site, site->remarks[i], affected);
	}
}

static void free_remark(void *remark)
{
	free(((struct remark *)remark)->hosts);
	free(remark);
}

void remarks_free(struct site *site)
{
	tdestroy(site->remark_index, free_remark);
	free(site->remarks);
}

size_t remarks_count_problems(const struct site *site)
{
	size_t count = 0;

	for (size_t i = 0; i < site->remark_count; i++)
		count += site->remarks[i]->severity != SEVERITY_NOTE;
	return count;
}

char *remark_fold_hosts(const struct remark *remark)
{
	const char **names = must(calloc(remark->host_count, sizeof(*names)));

	for (size_t i = 0; i < remark->host_count; i++)
		names[i] = remark->hosts[i]->name;

	char *list = host_list_fold(names, remark->host_count);

	free(names);
	return list;
}
