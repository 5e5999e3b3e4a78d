#include "cli/why/gather.h"

#include "cli/json_reader.h"
#include "cli/texts.h"
#include "cli/why/ras.h"

enum { RAS_ATTEMPTS = 3 };

struct gathering {
	struct cluster *cluster;
	const struct fleet *fleet;
};

static void take_answer(void *context, const struct fleet_answer *answer)
{
	const struct gathering *gathering = context;
	const char *name = fleet_name(gathering->fleet, answer->host);
	struct json_object *report = json_find_report(answer->output, answer->length);
	struct node *node = cluster_add_report(gathering->cluster, name, name, report);

	if (!node->has_answered && answer->status)
		node->problem = text_keep(answer->ending);
	node->in_fleet = answer->host;
	json_object_put(report);
}

void gather_from_fleet(struct cluster *cluster, struct fleet *fleet)
{
	static const char *const arguments[] = { "stats", "--json", NULL };

	fleet_run_all(fleet, arguments, "asking the hosts", take_answer,
		      &(struct gathering){ cluster, fleet });
}

struct ras_request {
	const struct job *job;
	struct verdict *findings;
	bool is_applied, should_repeat;
};

static void take_ras(void *context, const struct fleet_answer *answer)
{
	struct ras_request *request = context;

	request->is_applied = !answer->status && ras_apply(request->job, answer->output,
							   answer->length, request->findings);
	request->should_repeat = !answer->status && !request->is_applied;
}

/* Best of all one on a host that has no other job, whose RAS could answer in its place. */
static const struct rank *choose_informant(const struct job *job, bool *is_alone)
{
	const struct rank *chosen = NULL;

	for (size_t i = 0, count; i < job->count && !*is_alone; i += count) {
		count = job_ranks_on_node(job, i);
		if (!*job->ranks[i]->ras_address)
			continue;
		chosen = job->ranks[i];
		*is_alone = count == chosen->node->rank_count;
	}
	return chosen;
}

bool gather_ras(const struct job *job, struct fleet *fleet, struct verdict *findings)
{
	bool is_alone = false;
	const struct rank *rank = choose_informant(job, &is_alone);
	struct ras_request request = { job, findings, .should_repeat = rank };

	for (int i = 0; i < (is_alone ? 1 : RAS_ATTEMPTS) && request.should_repeat; i++) {
		const char *const arguments[] = { "why", "--ras", text_format("%d", rank->pid),
						  NULL };
		const struct fleet_task task = { .host = rank->node->in_fleet,
						 .arguments = arguments };

		fleet_run(fleet, &task, 1, "asking NCCL's RAS", take_ras, &request);
	}
	return request.is_applied;
}
