#include "cli/check/odd.h"

#include "cli/array.h"
#include "cli/check/remarks.h"
#include "cli/texts.h"

/* The facts of one name and value. */
struct camp {
	const struct site_fact *first;
	size_t count;
};

static int compare_facts(const void *first, const void *second)
{
	const struct site_fact *one = first, *other = second;

	return strcmp(one->name, other->name) ?: strcasecmp(one->value, other->value) ?: ORDER(one->host, other->host);
}

static int compare_camps(const void *first, const void *second)
{
	const struct camp *one = first, *other = second;

	return ORDER(other->count, one->count) ?: ORDER(one->first, other->first);
}

static void remark_on(struct site *site, const struct camp *camp, const struct camp *rival,
		      bool is_tie)
{
	const struct site_fact *fact = camp->first;
	const struct remark remark = {
		.id = is_tie ? "hosts-differ" : "odd-one-out",
		.seen = text_format("%s is %s here, and %s on %zu other host%s.%s", fact->name,
				    fact->value, rival->first->value, rival->count,
				    rival->count == 1 ? "" : "s",
				    is_tie ? " No value is the commonest." : ""),
		.fix = "give all hosts the same image, versions and settings.",
		.severity = SEVERITY_WARNING,
		.rule = is_tie || fact->is_minor ? DRAIN_NEVER : DRAIN_ALWAYS,
	};

	for (size_t i = 0; i < camp->count; i++)
		remarks_add(site, fact[i].host, remark);
}

static void vote(struct site *site, const struct site_fact *facts, size_t count)
{
	struct camp *camps = must(calloc(count, sizeof(*camps)));
	size_t camp_count = 0;

	for (size_t i = 0; i < count; i++) {
		if (!i || strcasecmp(facts[i - 1].value, facts[i].value) != 0)
			camps[camp_count++].first = &facts[i];
		camps[camp_count - 1].count++;
	}
	qsort(camps, camp_count, sizeof(*camps), compare_camps);

	bool is_tie = camp_count > 1 && camps[0].count == camps[1].count;

	for (size_t i = !is_tie; i < camp_count; i++)
		remark_on(site, &camps[i], &camps[i == 0], is_tie);
	free(camps);
}

void odd_find(struct site *site)
{
	if (!site->facts)
		return;
	qsort(site->facts, site->fact_count, sizeof(*site->facts), compare_facts);
	for (size_t first = 0, end; first < site->fact_count; first = end) {
		end = first + 1;
		while (end < site->fact_count && site->facts[end].name == site->facts[first].name)
			end++;
		vote(site, site->facts + first, end - first);
	}
}
