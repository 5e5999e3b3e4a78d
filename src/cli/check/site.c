#include "cli/check/site.h"

#include "cli/array.h"
#include "cli/fleet/host_list.h"
#include "cli/texts.h"

const char *const grade_names[] = { "good", "untested", "unsure", "slow", "dead" };

void site_init(struct site *site, const struct fleet *fleet)
{
	*site = (struct site){ .count = fleet_size(fleet) };
	site->hosts = must(calloc(site->count, sizeof(*site->hosts)));
	for (size_t i = 0; i < site->count; i++)
		site->hosts[i].name = text_keep(fleet_name(fleet, i));
}

static struct site_group *group_for(struct site *site, const struct site_host *host)
{
	for (size_t i = 0; i < site->group_count; i++)
		if (site->groups[i].hosts[0]->kind == host->kind &&
		    site->groups[i].rail_count == host->rail_count)
			return &site->groups[i];

	struct site_group *group = APPEND(site->groups, site->group_count);

	group->rail_count = host->rail_count;
	group->norms = must(calloc(host->rail_count + 1, sizeof(*group->norms)));
	return group;
}

void site_form_groups(struct site *site)
{
	for (struct site_host *host = site->hosts; host < site->hosts + site->count; host++) {
		if (!host->can_pair)
			continue;

		struct site_group *group = group_for(site, host);

		*APPEND(group->hosts, group->count) = host;
		for (const struct site_host *other = site->hosts; other < host; other++)
			host->port_offset += other->network == host->network;
	}
	for (struct site_group *group = site->groups; group < site->groups + site->group_count;
	     group++)
		for (size_t i = 0; i < group->count; i++)
			group->hosts[i]->group = group;
}

static void free_pair(struct site_host *host, int round)
{
	struct pair *pair = host->pairs[round];

	if (!pair)
		return;
	pair_partner(pair, host)->pairs[round] = NULL;
	free(pair);
}

void site_free(struct site *site)
{
	for (struct site_host *host = site->hosts; host < site->hosts + site->count; host++) {
		for (int round = 0; round < MAX_ROUNDS; round++)
			free_pair(host, round);
		free(host->addresses);
		free(host->nics);
	}
	for (size_t i = 0; i < site->group_count; i++) {
		free(site->groups[i].hosts);
		free(site->groups[i].norms);
	}
	free(site->groups);
	free(site->facts);
	free(site->hosts);
}

char *site_exclusion(const struct site *site, size_t *count)
{
	const char **names = must(calloc(site->count, sizeof(*names)));

	*count = 0;
	for (size_t i = 0; i < site->count; i++)
		if (site->hosts[i].should_drain)
			names[(*count)++] = site->hosts[i].name;

	char *list = host_list_fold(names, *count);

	free(names);
	return list;
}

void site_count_grades(const struct site *site, size_t counts[GRADE_DEAD + 1])
{
	memset(counts, 0, (GRADE_DEAD + 1) * sizeof(*counts));
	for (const struct site_host *host = site->hosts; host < site->hosts + site->count; host++)
		for (int rail = 0; rail < host->rail_count; rail++)
			counts[host->nics[rail].grade]++;
}

int site_usual_mbps(const struct site_host *host, int rail)
{
	return host->group ? host->group->norms[rail].usual_mbps : 0;
}
