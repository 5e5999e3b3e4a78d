/* What weft tune prints. */
#ifndef WEFT_CLI_TUNE_REPORT_H
#define WEFT_CLI_TUNE_REPORT_H

#include "cli/tune/compare.h"

struct tune_report {
	struct jobs jobs;
	struct tune_findings findings;
	double min_gain;
	const char *instances; /* whom the table is for; empty for all hosts */
	bool keeps_built_in;
	const char *table;   /* NULL unless it has been written */
	const char *outputs; /* their folder; NULL unless they are kept */
};

void tune_report_print(const struct tune_report *report);
void tune_report_print_json(const struct tune_report *report);

/* For the head of the table, and for free(). */
char *tune_report_comment(const struct tune_report *report);

#endif
