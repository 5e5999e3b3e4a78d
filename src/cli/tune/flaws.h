/* The reasons for which a run does not count. */
#ifndef WEFT_CLI_TUNE_FLAWS_H
#define WEFT_CLI_TUNE_FLAWS_H

#include "cli/tune/findings.h"
#include "cli/tune/run.h"

enum flaw {
	FLAW_NONE,
	FLAW_NO_OUTPUT,
	FLAW_COPY,
	FLAW_WRONG_VALUES,
	FLAW_HANG,
	FLAW_FAILURE,
	FLAW_UNTUNABLE,
	FLAW_NO_COLLECTIVE,
	FLAW_NO_METHOD,
	FLAW_NO_DEVICES,
	FLAW_UNEVEN,
	FLAW_NO_TIMES,
	FLAW_UNCHECKED,
	FLAW_NOT_WEFT,
	FLAW_NOT_REACHED,
	FLAW_HOSTS_DIFFER,
	FLAW_OVERRULED,
	FLAW_SITE_FILE,
	FLAW_NO_CHOICES,
	FLAW_RULED_OUT,
	FLAW_OTHER_METHOD,
};

enum flaw flaw_of(const struct run *run);

void flaws_report(const struct runs *runs, struct tune_findings *findings);

#endif
