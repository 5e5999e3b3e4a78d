#include "cli/tune/findings.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/complain.h"

void tune_findings_add(struct tune_findings *findings, struct tune_finding finding,
		       const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&finding.seen, format, arguments) < 0)
		exit_without_memory();
	va_end(arguments);
	text_mask_controls(finding.seen);
	findings->items = must(reallocarray(findings->items, findings->count + 1, sizeof(finding)));
	findings->items[findings->count++] = finding;
}

bool tune_findings_warn(const struct tune_findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->items[i].severity == TUNE_WARNING)
			return true;
	return false;
}

void tune_findings_free(struct tune_findings *findings)
{
	for (size_t i = 0; i < findings->count; i++)
		free(findings->items[i].seen);
	free(findings->items);
}
