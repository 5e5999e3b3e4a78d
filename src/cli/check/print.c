#include "cli/check/print.h"

#include <stdlib.h>
#include <string.h>

#include "cli/check/remarks.h"
#include "cli/fleet/words.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "cli/texts.h"

enum { MAX_SHOWN_OF_A_KIND = 10 };

static const enum colour colours[] = {
	[SEVERITY_NOTE] = COLOUR_STRONG,
	[SEVERITY_WARNING] = COLOUR_WARNING,
	[SEVERITY_ERROR] = COLOUR_BAD,
};

static const char *count_of(size_t count, const char *noun)
{
	return text_format("%zu %s%s", count, noun, count == 1 ? "" : "s");
}

const char *site_summary(const struct site *site)
{
	size_t counts[GRADE_DEAD + 1], rails = 0;
	const char *grades = "";

	site_count_grades(site, counts);
	for (int grade = 0; grade <= GRADE_DEAD; grade++) {
		if (counts[grade])
			grades = text_format("%s%s %zu %s", grades, rails ? "," : ":",
					     counts[grade], grade_names[grade]);
		rails += counts[grade];
	}
	return text_format("%zu of %s answered, and ran %s of pairs. They have %s%s.",
			   site->answered, count_of(site->count, "host"),
			   count_of(site->rounds, "round"), count_of(rails, "rail"), grades);
}

static void print_remark(const struct remark *remark)
{
	char *hosts = remark_fold_hosts(remark);

	printf("%s%s%s [%s] %s: %s\n", terminal_colour(colours[remark->severity]),
	       remark_severities[remark->severity], terminal_colour(COLOUR_PLAIN), remark->id,
	       hosts, remark->seen);
	free(hosts);
}

/* Remarks in a row that have one id and one fix share its line. */
static void print_remarks(const struct site *site)
{
	for (size_t first = 0, end; first < site->remark_count; first = end) {
		const struct remark *head = site->remarks[first];

		putchar('\n');
		for (end = first;
		     end < site->remark_count && !strcmp(site->remarks[end]->id, head->id) &&
		     !strcmp(site->remarks[end]->fix, head->fix);
		     end++)
			if (end - first < MAX_SHOWN_OF_A_KIND)
				print_remark(site->remarks[end]);
		if (end - first > MAX_SHOWN_OF_A_KIND)
			printf("  ... and %zu more, which --json and --html list.\n",
			       end - first - MAX_SHOWN_OF_A_KIND);
		printf("  Fix: %s\n", head->fix);
	}
}

void site_print_text(const struct site *site)
{
	size_t problems = remarks_count_problems(site), drained;
	char *exclusion = site_exclusion(site, &drained);

	puts(site_summary(site));
	print_remarks(site);
	printf("\n%s%s found.%s", terminal_colour(problems ? COLOUR_BAD : COLOUR_GOOD),
	       problems ? count_of(problems, "problem") : "No problem",
	       terminal_colour(COLOUR_PLAIN));
	if (drained) {
		printf(" Drain %s:\n  sbatch --exclude", count_of(drained, "host"));
		words_print_quoted(stdout, (const char *[]){ exclusion, NULL });
	} else if (problems) {
		printf(" No host is singled out to drain.");
	}
	putchar('\n');
	free(exclusion);
}

static void write_remark(struct json *json, const struct remark *remark)
{
	json_begin_object(json, NULL);
	json_string(json, "id", remark->id);
	json_string(json, "severity", remark_severities[remark->severity]);
	json_begin_array(json, "hosts");
	for (size_t i = 0; i < remark->host_count; i++)
		json_string(json, NULL, remark->hosts[i]->name);
	json_end_array(json);
	json_string(json, "nic", remark->nic);
	json_boolean(json, "drain", remark->drains);
	json_string(json, "seen", remark->seen);
	json_string(json, "fix", remark->fix);
	json_end_object(json);
}

static void write_host(struct json *json, const struct site_host *host)
{
	json_begin_object(json, NULL);
	json_string(json, "name", host->name);
	json_boolean(json, "answered", host->has_answered);
	json_boolean(json, "drain", host->should_drain);
	json_begin_array(json, "partners");
	for (int round = 0; round < MAX_ROUNDS; round++)
		if (host->pairs[round])
			json_string(json, NULL, pair_partner(host->pairs[round], host)->name);
	json_end_array(json);
	json_begin_array(json, "rails");
	for (int rail = 0; rail < host->rail_count; rail++) {
		json_begin_object(json, NULL);
		json_string(json, "name", host->nics[rail].name);
		json_string(json, "state", grade_names[host->nics[rail].grade]);
		json_integer(json, "wire_mbps", host->nics[rail].best_mbps);
		json_integer(json, "usual_mbps", site_usual_mbps(host, rail));
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void site_print_json(const struct site *site)
{
	struct json json = { 0 };
	size_t drained;
	char *exclusion = site_exclusion(site, &drained);

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_boolean(&json, "healthy", !remarks_count_problems(site));
	json_string(&json, "exclude", exclusion);
	json_integer(&json, "rounds", site->rounds);
	json_begin_array(&json, "findings");
	for (size_t i = 0; i < site->remark_count; i++)
		write_remark(&json, site->remarks[i]);
	json_end_array(&json);
	json_begin_array(&json, "hosts");
	for (size_t i = 0; i < site->count; i++)
		write_host(&json, &site->hosts[i]);
	json_end_array(&json);
	json_end_object(&json);
	free(exclusion);
}
