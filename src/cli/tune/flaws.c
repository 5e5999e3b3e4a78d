#include "cli/tune/flaws.h"

#include "cli/tune/label.h"
#include "tuner/table_text.h"

static const struct description {
	const char *id;
	enum tune_severity severity;
	const char *seen, *fix;
} descriptions[] = {
	[FLAW_NO_OUTPUT] = { "no-output", TUNE_WARNING, "holds no output of nccl-tests",
			     "save what the test prints, as plain text in UTF-8" },
	[FLAW_COPY] = { "copy", TUNE_NOTE, "is a copy of another, and counts only once", NULL },
	[FLAW_WRONG_VALUES] = { "wrong-values", TUNE_WARNING, "gave wrong values",
				"run weft doctor on the hosts, and do not use this method until "
				"the cause is known" },
	[FLAW_HANG] = { "hang", TUNE_WARNING, "did not finish",
			"raise --timeout if it was only slow, and see that none of its ranks is "
			"left" },
	[FLAW_FAILURE] = { "failure", TUNE_WARNING, "failed or was cut short",
			   "read its output, and try the command by itself" },
	[FLAW_UNTUNABLE] = { "untunable", TUNE_NOTE,
			     "is of a collective for which NCCL asks no tuner", NULL },
	[FLAW_NO_COLLECTIVE] = { "unlabelled", TUNE_WARNING,
				 "does not say which collective it is of",
				 "put that in the file's name, as in allreduce-ring-ll128-1.log" },
	[FLAW_NO_METHOD] = { "unlabelled", TUNE_WARNING,
			     "does not say which of this collective's methods it is of",
			     "put \"default\" or the method in the file's name, as in "
			     "allreduce-ring-ll128-1.log" },
	[FLAW_NO_DEVICES] = { "unlabelled", TUNE_WARNING,
			      "does not say how many ranks and nodes it had",
			      "save the whole output, with its list of devices" },
	[FLAW_UNEVEN] = { "uneven", TUNE_WARNING, "does not fit a table's row",
			  "run at least two ranks, and equally many on each node" },
	[FLAW_NO_TIMES] = { "no-times", TUNE_WARNING,
			    "has no times of collectives that can be read",
			    "run the test without -C 1, and save its output unchanged" },
	[FLAW_UNCHECKED] = { "unchecked", TUNE_WARNING, "did not check its values",
			     "run the test with -c 1" },
	[FLAW_NOT_WEFT] = { "not-weft", TUNE_WARNING, "ran without weft",
			    "give the ranks NCCL_NET_PLUGIN=weft, and weft's folder in "
			    "LD_LIBRARY_PATH" },
	[FLAW_NOT_REACHED] = { "not-reached", TUNE_WARNING,
			       "shows that its variables did not reach the ranks",
			       "name the test's program in the command itself, or have the "
			       "launcher pass on WEFT_TUNER, WEFT_TUNER_FILE, NCCL_DEBUG, "
			       "NCCL_DEBUG_SUBSYS and NCCL_DEBUG_FILE" },
	[FLAW_HOSTS_DIFFER] = { "hosts-differ", TUNE_WARNING, "had ranks with different tables",
				"use hosts of one type, with the same weft and the same settings" },
	[FLAW_OVERRULED] = { "overruled", TUNE_WARNING, "had NCCL_ALGO or NCCL_PROTO set",
			     "take them out of the command, the environment and nccl.conf" },
	[FLAW_SITE_FILE] = { "site-file", TUNE_WARNING, "had a site's file in force",
			     "measure the default without WEFT_TUNER_FILE" },
	[FLAW_NO_CHOICES] = { "no-choices", TUNE_WARNING, "does not show which methods NCCL chose",
			      "use NCCL 2.21 or later, and run the test without symmetric windows "
			      "(-R 2)" },
	[FLAW_RULED_OUT] = { "ruled-out", TUNE_NOTE,
			     "shows that NCCL or weft rules this method out here", NULL },
	[FLAW_OTHER_METHOD] = { "other-method", TUNE_WARNING, "shows that another method ran",
				"pass NCCL_ALGO and NCCL_PROTO on to the ranks, or leave out a "
				"method that NCCL or weft refuses here" },
};

static enum flaw flaw_of_ending(const struct run *run)
{
	if (!run->is_output && !run->has_failed)
		return FLAW_NO_OUTPUT;
	if (run->is_copy)
		return FLAW_COPY;
	if (run->has_wrong_values)
		return FLAW_WRONG_VALUES;
	if (run->has_hung)
		return FLAW_HANG;
	return run->has_failed || !run->has_ended ? FLAW_FAILURE : FLAW_NONE;
}

static enum flaw flaw_of_test(const struct run *run)
{
	if (run->collective < 0)
		return run->collective == UNTUNABLE_COLLECTIVE ? FLAW_UNTUNABLE
							       : FLAW_NO_COLLECTIVE;
	if (run->candidate == UNKNOWN_METHOD || (candidate_is_method(run->candidate) &&
						 !method_serves(run->candidate, run->collective)))
		return FLAW_NO_METHOD;
	if (!run->nodes)
		return FLAW_NO_DEVICES;
	if (run->ranks < 2 || run->ranks % run->nodes || run->nodes > MAX_NODES)
		return FLAW_UNEVEN;
	/* A probe's rows are not needed, and NCCL's log may have torn them all. */
	if (run->times_the_cpu || (!run->timing_count && !run->is_probe))
		return FLAW_NO_TIMES;
	return run->timing_count && !run->was_checked ? FLAW_UNCHECKED : FLAW_NONE;
}

static enum flaw flaw_of_settings(const struct run *run)
{
	bool is_default = run->candidate == DEFAULT;

	if (run->names_network && !run->names_weft)
		return FLAW_NOT_WEFT;
	if (run->hosts_differ)
		return FLAW_HOSTS_DIFFER;
	if (run->is_ours && (!run->source || run->source == SOURCE_TURNED_OFF ||
			     (!is_default && run->source != SOURCE_FILE)))
		return FLAW_NOT_REACHED;
	if ((run->is_ours || !candidate_is_method(run->candidate)) && label_is_overruled(run))
		return FLAW_OVERRULED;
	return is_default && run->source == SOURCE_FILE ? FLAW_SITE_FILE : FLAW_NONE;
}

static enum flaw flaw_of_method(const struct run *run)
{
	bool has_run = !run->choice_count;

	if (run->is_probe && !run->choice_count)
		return FLAW_NO_CHOICES;
	if (!candidate_is_method(run->candidate))
		return FLAW_NONE;
	for (size_t i = 0; i < run->choice_count; i++)
		has_run |= run->choices[i].method == run->candidate;
	if (has_run && label_allows(run, run->candidate))
		return FLAW_NONE;
	return run->is_ours ? FLAW_RULED_OUT : FLAW_OTHER_METHOD;
}

enum flaw flaw_of(const struct run *run)
{
	enum flaw flaw = flaw_of_ending(run) ?: flaw_of_test(run);

	return flaw ?: flaw_of_settings(run) ?: flaw_of_method(run);
}

static void report_flaw(const struct run *run, enum flaw flaw, struct tune_findings *findings)
{
	const struct description *description = &descriptions[flaw];
	struct tune_finding finding = { description->id, description->severity, run->file,
					.fix = description->fix };
	const char *name = candidate_name(run->candidate);
	const char *complaint = flaw == FLAW_FAILURE || flaw == FLAW_HANG ? run->complaint : "";

	if (flaw == FLAW_NO_OUTPUT && !run->is_ours) {
		finding.severity = run->was_named ? TUNE_WARNING : TUNE_NOTE;
		tune_findings_add(findings, finding, "this file %s", description->seen);
		return;
	}
	tune_findings_add(findings, finding, "a run%s%s %s%s%s%s%s", name ? " of " : "", name ?: "",
			  description->seen, *run->ending ? ": " : "", run->ending,
			  *complaint ? ": " : "", complaint);
}

void flaws_report(const struct runs *runs, struct tune_findings *findings)
{
	for (size_t i = 0; i < runs->count; i++) {
		const struct run *run = runs->items[i];
		enum flaw flaw = flaw_of(run);

		if (flaw)
			report_flaw(run, flaw, findings);
		else if (run->broken_rows && !run->is_probe)
			tune_findings_add(findings,
					  (struct tune_finding){ "broken-rows", TUNE_NOTE,
								 .file = run->file },
					  "%u of a run's rows cannot be read, and are left out",
					  run->broken_rows);
	}
}
