#include "cli/tune/baseline.h"

#include <stdio.h>
#include <string.h>

#include "cli/complain.h"
#include "cli/tune/flaws.h"
#include "platform/instance.h"
#include "tuner/builtin.h"
#include "tuner/table_text.h"
#include "tuner/tuning.h"

static uint32_t load_builtin(struct tables *tables, const char *instance, bool without_channels)
{
	struct table_text text = { "aws.tuner", builtin_tables, strlen(builtin_tables) };

	tables_parse(tables, text, (struct table_filter){ instance, without_channels });
	return tuning_hash_of(tables);
}

/* Types with the same built-in tables can share a job, so they must share the site's too. */
static void add_kindred_types(char instances[INSTANCES_SIZE])
{
	static const char mark[] = "\ninstances ";
	char kindred[INSTANCES_SIZE];

	for (const char *line = builtin_tables; (line = strstr(line, mark));) {
		line += strlen(mark);
		snprintf(kindred, sizeof(kindred), "%.*s", (int)strcspn(line, "\n"), line);
		if (!instances_have(kindred, instances))
			continue;
		for (char *rest = kindred, *name; (name = strsep(&rest, " "));)
			instances_add(instances, name, strlen(name));
	}
}

static int add_types(struct baseline *baseline, const struct run *run)
{
	char names[INSTANCES_SIZE], *rest = names;
	bool is_akin = !*baseline->instances || !*run->instances;

	memcpy(names, run->instances, sizeof(names));
	for (const char *name; (name = strsep(&rest, " "));) {
		is_akin |= instances_have(baseline->instances, name);
		instances_add(baseline->instances, name, strlen(name));
	}
	add_kindred_types(baseline->instances);
	return is_akin ? 0
		       : fail("%s is from another type of host (%s) than the outputs before it. "
			      "Fix: tune each type by itself",
			      run->file, run->instances);
}

/* Finds a run that shows where the default's tables come from, and the types of all. */
static int survey(struct baseline *baseline, const struct runs *runs, const struct run **witness)
{
	for (size_t i = 0; i < runs->count; i++) {
		const struct run *run = runs->items[i];

		if (flaw_of(run) || run->source == SOURCE_FILE ||
		    run->source == SOURCE_TURNED_OFF || !run->source)
			continue;
		if (*witness &&
		    (run->source != (*witness)->source || run->hash != (*witness)->hash))
			return fail("%s and %s ran with different built-in tables. Fix: tune each "
				    "type of host, and each release of weft, by itself",
				    (*witness)->file, run->file);
		*witness = run;
	}
	/* Off EFA, hosts of any make can share a job, and all must then choose alike. */
	if (*witness && (*witness)->source == SOURCE_NOT_EFA)
		return 0;
	for (size_t i = 0; i < runs->count; i++)
		if (!flaw_of(runs->items[i]) && add_types(baseline, runs->items[i]))
			return -1;
	return 0;
}

static int take_option(struct baseline *baseline, const char *instance)
{
	if (!instance)
		return fail("the outputs do not say which built-in tables the hosts have, and the "
			    "new table must keep those. Fix: give --instance with the hosts' type, "
			    "such as p5.48xlarge, or with none if they have no EFA");
	*baseline->instances = '\0';
	if (!strcasecmp(instance, "none"))
		return 0;
	instance = instance_without_prefix(instance);
	instances_add(baseline->instances, instance, strlen(instance));
	add_kindred_types(baseline->instances);
	load_builtin(&baseline->tables, instance, false);
	return 0;
}

static int take_witness(struct baseline *baseline, const struct run *witness)
{
	char type[INSTANCES_SIZE];

	if (witness->source != SOURCE_BUILT_IN)
		return 0;
	snprintf(type, sizeof(type), "%.*s", (int)strcspn(witness->instances, " "),
		 witness->instances);

	/* Hosts drop the tables of channels if the user has chosen their number. */
	uint32_t without_channels = load_builtin(&baseline->tables, type, true);

	if (witness->hash == load_builtin(&baseline->tables, type, false) ||
	    witness->hash == without_channels)
		return 0;
	return fail("the plugin in %s has other built-in tables than this command. Fix: use the "
		    "weft command of the hosts' release",
		    witness->file);
}

struct baseline *baseline_find(const struct runs *runs, const char *instance)
{
	struct baseline *baseline = must(calloc(1, sizeof(*baseline)));
	const struct run *witness = NULL;

	if (!survey(baseline, runs, &witness) &&
	    !(witness ? take_witness(baseline, witness) : take_option(baseline, instance)))
		return baseline;
	free(baseline);
	return NULL;
}

const struct table *baseline_methods(const struct tables *tables, int collective, uint32_t ranks,
				     uint32_t nodes)
{
	for (uint32_t i = 0; i < tables->count; i++) {
		const struct table *table = &tables->tables[i];

		if (question_equals(table->question,
				    (struct question){ TOPIC_METHOD, collective, 0 }) &&
		    table->ranks_per_node == ranks / nodes &&
		    nodes >= table_least_nodes(tables, table) &&
		    nodes <= table_most_nodes(tables, table))
			return table;
	}
	return NULL;
}
