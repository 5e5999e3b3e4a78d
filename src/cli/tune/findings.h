/* What the report says beside the gains. */
#ifndef WEFT_CLI_TUNE_FINDINGS_H
#define WEFT_CLI_TUNE_FINDINGS_H

#include <stdbool.h>
#include <stddef.h>

enum tune_severity { TUNE_NOTE, TUNE_WARNING };

struct tune_finding {
	const char *id;
	enum tune_severity severity;
	const char *file; /* the output that shows it, or NULL */
	char *seen;
	const char *fix; /* or NULL */
};

struct tune_findings {
	struct tune_finding *items;
	size_t count;
};

/* The format gives `seen`. The other texts must outlive the findings. */
void tune_findings_add(struct tune_findings *findings, struct tune_finding finding,
		       const char *format, ...) __attribute__((format(printf, 3, 4)));
bool tune_findings_warn(const struct tune_findings *findings);
void tune_findings_free(struct tune_findings *findings);

#endif
