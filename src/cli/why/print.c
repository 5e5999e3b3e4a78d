#include "cli/why/print.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "cli/texts.h"

enum { LISTED_IN_TEXT = 8, LISTED_IN_JSON = 1024 };

static const char *const states[] = {
	[STATE_HEALTHY] = "healthy", [STATE_SLOW] = "slow",       [STATE_IDLE] = "idle",
	[STATE_WAITING] = "waiting", [STATE_STALLED] = "stalled",
};

static const struct {
	const char *id, *fix;
} causes[] = {
	[CAUSE_STOPPED] = { "stopped",
			    "on its host, resume it with kill -CONT, detach the debugger, or thaw "
			    "its "
			    "container. The job then goes on. For one in the kernel, read dmesg." },
	[CAUSE_DEAD_RANK] = { "dead-rank", "read the end of its log, and dmesg on its host, which "
					   "shows a kill for "
					   "lack of memory. Then restart the job." },
	[CAUSE_DEAD_HOST] = { "dead-host", "restart the job without that host." },
	[CAUSE_DEAD_NIC] = { "dead-nic", "read dmesg on that host, and drain it. With "
					 "WEFT_FAILOVER=1 a job outlives "
					 "a dead NIC." },
	[CAUSE_DEAD_PATH] = { "dead-path", "read dmesg on these hosts. 'weft check' on them and "
					   "two others finds "
					   "the NIC that is at fault." },
	[CAUSE_DIFFERENT_COLLECTIVES] = { "different-collectives",
					  "look in your program for a branch that only some ranks "
					  "take, or "
					  "a tensor whose size differs between them." },
	[CAUSE_DIFFERENT_SETTINGS] = { "different-settings",
				       "give all ranks the same value, and restart the job." },
	[CAUSE_NOT_ENTERED] = { "not-entered", "on its host, see what it does instead, with "
					       "'py-spy dump --pid PID' or "
					       "\"gdb -p PID -batch -ex 'thread apply all bt'\", "
					       "and read its log." },
	[CAUSE_UNSEEN] = { "unseen", "ask all of the job's hosts, as the job's user or as root, "
				     "and inside its "
				     "containers." },
	[CAUSE_UNCLEAR] = { "unclear", "compare the ranks' stacks, as with 'py-spy dump --pid "
				       "PID', and look for "
				       "Xid errors in dmesg on their hosts." },
	[CAUSE_SLOW_NIC] = { "slow-nic", "check its PCIe link and dmesg on that host, and drain "
					 "the host before the "
					 "next job." },
	[CAUSE_SLOW_PATH] = { "slow-path", "'weft check' on these hosts and two others finds the "
					   "NIC that is at fault." },
	[CAUSE_STRAGGLER] = { "straggler", "see whether it has more work than the others, or a "
					   "slower GPU, CPU or "
					   "input." },
};

const char *finding_of_node(const struct node *node)
{
	if (node->problem || !strcmp(node->version, PACKAGE_VERSION))
		return node->problem;
	return text_format("its weft is version %s, and this one is " PACKAGE_VERSION,
			   *node->version ? node->version : "unknown");
}

bool answer_is_good(const struct answer *answer)
{
	for (size_t i = 0; i < answer->cluster->node_count; i++)
		if (finding_of_node(&answer->cluster->nodes[i]))
			return false;
	for (size_t i = 0; i < answer->count; i++)
		if (answer->diagnoses[i].state != STATE_HEALTHY)
			return false;
	return answer->count;
}

static const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

static const char *capitalized(const char *text)
{
	return text_format("%c%s", toupper((unsigned char)text[0]), text + 1);
}

static const char *summarize(const struct verdict *verdict)
{
	const struct suspect *first = verdict->suspects;
	size_t count = verdict->suspect_count;

	if (!count)
		return "No rank is seen to be held up.";
	if (verdict->doubt && count > 1)
		return text_format("The evidence fits %zu suspects: %s.", count, verdict->doubt);
	if (verdict->doubt)
		return text_format("The suspect is %s, which %s. That is not certain: %s.",
				   suspect_name(first), first->reason, verdict->doubt);
	return text_format("%s %s.%s", capitalized(suspect_name(first)), first->reason,
			   count > 1 ? text_format(" %zu ranks are to blame in all.", count) : "");
}

static void print_heading(const struct job *job, const struct diagnosis *diagnosis)
{
	static const enum colour colours[] = { [STATE_HEALTHY] = COLOUR_GOOD,
					       [STATE_SLOW] = COLOUR_WARNING,
					       [STATE_IDLE] = COLOUR_WARNING,
					       [STATE_WAITING] = COLOUR_WARNING,
					       [STATE_STALLED] = COLOUR_BAD };

	printf("%s%s (%s), with %zu rank%s on %zu host%s, is %s%s%s", *job->name ? "Job " : "A job",
	       job->name, job->ranks[0]->program, job->count, plural(job->count), job->node_count,
	       plural(job->node_count), terminal_colour(colours[diagnosis->state]),
	       states[diagnosis->state], terminal_colour(COLOUR_PLAIN));
	if (diagnosis->state >= STATE_WAITING && job->longest_wait >= 1)
		printf(", after %.0f s without progress", job->longest_wait);
	puts(".");
}

static void print_verdict(const struct verdict *verdict)
{
	size_t count = verdict->suspect_count;

	printf("%s%s%s\n", terminal_colour(COLOUR_STRONG), summarize(verdict),
	       terminal_colour(COLOUR_PLAIN));
	for (size_t i = 0; count > 1 && i < MIN(count, LISTED_IN_TEXT); i++)
		printf("  - %s %s.\n", suspect_name(&verdict->suspects[i]),
		       verdict->suspects[i].reason);
	if (count > LISTED_IN_TEXT)
		printf("  - and %zu more, which --json lists.\n", count - LISTED_IN_TEXT);
	for (size_t i = 0; i < verdict->evidence_count; i++)
		printf("  %-10s%s\n", i ? "" : "Evidence:", verdict->evidence[i]);
	printf("  %-10s%s\n", "Fix:", causes[verdict->cause].fix);
}

static void print_findings(const struct cluster *cluster)
{
	size_t count = 0;

	for (const struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
	     node++) {
		if (!finding_of_node(node))
			continue;
		if (!count)
			puts("\nReports that are missing or incomplete:");
		if (count++ < LISTED_IN_TEXT)
			printf("  %s: %s.\n", node->name, finding_of_node(node));
	}
	if (count > LISTED_IN_TEXT)
		printf("  and %zu more, which --json lists.\n", count - LISTED_IN_TEXT);
}

void print_answer_as_text(const struct answer *answer)
{
	for (size_t i = 0; i < answer->count; i++) {
		const struct diagnosis *diagnosis = &answer->diagnoses[i];

		if (i)
			putchar('\n');
		print_heading(&answer->jobs[i], diagnosis);
		if (diagnosis->verdict.cause)
			print_verdict(&diagnosis->verdict);
		for (size_t j = 0; j < diagnosis->note_count; j++)
			printf("  %-10s%s\n", j ? "" : "Note:", diagnosis->notes[j]);
	}
	if (!answer->count)
		printf("No job that uses weft was found on %zu host%s. It may use another plugin, "
		       "or be "
		       "another user's, which only root sees.\n",
		       answer->cluster->node_count, plural(answer->cluster->node_count));
	print_findings(answer->cluster);
}

static void write_texts(struct json *json, const char *key, const char *const *texts, size_t count)
{
	json_begin_array(json, key);
	for (size_t i = 0; i < count; i++)
		json_string(json, NULL, texts[i]);
	json_end_array(json);
}

static void write_verdict(struct json *json, const struct verdict *verdict)
{
	json_string(json, "cause", causes[verdict->cause].id);
	json_boolean(json, "certain", !verdict->doubt);
	json_string(json, "summary", summarize(verdict));
	json_integer(json, "suspect_count", (int64_t)verdict->suspect_count);
	json_begin_array(json, "suspects");
	for (size_t i = 0; i < MIN(verdict->suspect_count, LISTED_IN_JSON); i++) {
		const struct suspect *suspect = &verdict->suspects[i];

		json_begin_object(json, NULL);
		json_optional_integer(json, "rank", suspect->rank);
		json_optional_string(json, "host", suspect->host);
		json_optional_integer(json, "pid", suspect->pid);
		json_optional_string(json, "nic", suspect->nic);
		json_string(json, "reason", suspect->reason);
		json_end_object(json);
	}
	json_end_array(json);
	write_texts(json, "evidence", verdict->evidence, verdict->evidence_count);
	json_string(json, "fix", causes[verdict->cause].fix);
}

static void write_job(struct json *json, const struct job *job, const struct diagnosis *diagnosis)
{
	json_begin_object(json, NULL);
	json_optional_string(json, "job", job->name);
	json_string(json, "program", job->ranks[0]->program);
	json_integer(json, "ranks", (int64_t)job->size);
	json_integer(json, "ranks_seen", (int64_t)job->count);
	json_integer(json, "hosts", (int64_t)job->node_count);
	json_string(json, "state", states[diagnosis->state]);
	json_number(json, "longest_wait_seconds", job->longest_wait);
	write_verdict(json, &diagnosis->verdict);
	write_texts(json, "notes", diagnosis->notes, diagnosis->note_count);
	json_boolean(json, "used_ras", diagnosis->has_used_ras);
	json_end_object(json);
}

void print_answer_as_json(const struct answer *answer)
{
	const struct cluster *cluster = answer->cluster;
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_boolean(&json, "healthy", answer_is_good(answer));
	json_integer(&json, "hosts", (int64_t)cluster->node_count);
	json_begin_array(&json, "jobs");
	for (size_t i = 0; i < answer->count; i++)
		write_job(&json, &answer->jobs[i], &answer->diagnoses[i]);
	json_end_array(&json);
	json_begin_array(&json, "findings");
	for (const struct node *node = cluster->nodes; node < cluster->nodes + cluster->node_count;
	     node++) {
		if (!finding_of_node(node))
			continue;
		json_begin_object(&json, NULL);
		json_string(&json, "host", node->name);
		json_string(&json, "seen", finding_of_node(node));
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}
