/* weft tune: a site's table for the tuner, from runs of nccl-tests. */
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/tune/baseline.h"
#include "cli/tune/flaws.h"
#include "cli/tune/merge.h"
#include "cli/tune/report.h"
#include "cli/tune/saved.h"
#include "cli/tune/sweep.h"
#include "cli/tune/table_file.h"

struct tuning {
	struct tune_options options;
	struct runs runs;
	char *folder; /* of the runs that were launched */
	struct baseline *baseline;
	struct tune_report report;
};

static int collect_runs(struct tuning *tuning)
{
	const struct tune_options *options = &tuning->options;

	if (!options->report_only && table_file_check(options->output, options->force))
		return -1;
	for (int i = 0; i < options->saved_count; i++)
		if (saved_read(&tuning->runs, options->saved[i]))
			return -1;
	if (!options->command)
		return tuning->runs.count ? 0 : fail("there are no files in %s", options->saved[0]);
	tuning->folder = sweep_make_folder(options);
	return tuning->folder ? sweep_run(options, tuning->folder, &tuning->runs) : -1;
}

static int write_table(struct tuning *tuning)
{
	const struct tune_options *options = &tuning->options;
	struct tune_report *report = &tuning->report;

	tuning->baseline = baseline_find(&tuning->runs, options->instance);
	if (!tuning->baseline)
		return -1;
	report->instances = tuning->baseline->instances;
	report->keeps_built_in = tuning->baseline->tables.count;

	struct tables *tables =
		merge_gains(&tuning->baseline->tables, &report->jobs, &report->findings);

	if (!tables)
		return -1;

	char *comment = tune_report_comment(report);
	int result = table_file_write(options->output, options->force, comment, report->instances,
				      tables);

	report->table = result ? NULL : options->output;
	free(comment);
	free(tables);
	return result;
}

static int judge_runs(struct tuning *tuning)
{
	struct tune_report *report = &tuning->report;

	flaws_report(&tuning->runs, &report->findings);
	compare_runs(&tuning->runs, tuning->options.min_gain, &report->jobs, &report->findings);
	if (!report->jobs.count || (!tuning->options.report_only && write_table(tuning)))
		return -1;
	return tune_findings_warn(&report->findings) ? -1 : 0;
}

/* Outputs cost a cluster's time, and explain what went wrong. So they go only after a success. */
static void settle_outputs(struct tuning *tuning, bool has_succeeded)
{
	struct tune_findings *findings = &tuning->report.findings;

	if (!tuning->folder || !rmdir(tuning->folder))
		return;
	if (tuning->options.keep || !has_succeeded) {
		tuning->report.outputs = tuning->folder;
		return;
	}
	sweep_remove_folder(tuning->folder);
	for (size_t i = 0; i < findings->count; i++)
		if (findings->items[i].file &&
		    !strncmp(findings->items[i].file, tuning->folder, strlen(tuning->folder)))
			findings->items[i].file = NULL;
}

static int tune(struct tuning *tuning)
{
	if (collect_runs(tuning)) {
		settle_outputs(tuning, false);
		if (tuning->report.outputs)
			complain("the outputs so far are in %s", tuning->report.outputs);
		return -1;
	}

	int result = judge_runs(tuning);

	settle_outputs(tuning, !result);
	if (tuning->options.json)
		tune_report_print_json(&tuning->report);
	else
		tune_report_print(&tuning->report);
	return result;
}

int tune_command(int argc, char **argv)
{
	struct tuning tuning = { .report.instances = "" };

	if (tune_options_parse(&tuning.options, argc, argv))
		return usage_error("weft tune");
	if (tuning.options.wants_help) {
		tune_options_print_help();
		return EXIT_SUCCESS;
	}
	tuning.report.min_gain = tuning.options.min_gain;

	int result = tune(&tuning);

	jobs_free(&tuning.report.jobs);
	tune_findings_free(&tuning.report.findings);
	runs_free(&tuning.runs);
	free(tuning.baseline);
	free(tuning.folder);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}
