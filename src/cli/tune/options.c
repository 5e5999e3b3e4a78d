#include "cli/tune/options.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/complain.h"
#include "cli/tune/compare.h"
#include "cli/tune/launch.h"

enum { MAX_REPEAT = 100, MAX_TIMEOUT = 86400 };

enum {
	OPTION_OUTPUT = 256,
	OPTION_FORCE,
	OPTION_REPORT_ONLY,
	OPTION_MIN_GAIN,
	OPTION_REPEAT,
	OPTION_TIMEOUT,
	OPTION_KEEP,
	OPTION_INSTANCE,
	OPTION_JSON
};

void tune_options_print_help(void)
{
	puts("Usage: weft tune [OPTION...] -- LAUNCHER... all_reduce_perf [ARGUMENT...]\n"
	     "       weft tune [OPTION...] FILE_OR_FOLDER...\n"
	     "\n"
	     "Writes a table for WEFT_TUNER_FILE. It runs nccl-tests with the default and with "
	     "each\n"
	     "method that NCCL and weft allow on the hosts, or reads saved outputs, or both. The "
	     "table\n"
	     "differs from the default only where a method gains by more than the noise. The "
	     "hosts\n"
	     "must see the current folder, or that in which the outputs are kept.\n"
	     "\n"
	     "  --output FILE       the table to write (default: site.tuner)\n"
	     "  --force             replace that file if it exists\n"
	     "  --report-only       show the gains, and write no table\n"
	     "  --min-gain PERCENT  the least saving of time that counts (default: 3)\n"
	     "  --repeat N          timed runs of each method, from 3 to 100 (default: 5)\n"
	     "  --timeout SECONDS   end a run that takes longer, as a hang (default: 600)\n"
	     "  --keep DIR          keep the outputs in this folder, to be read again\n"
	     "  --instance TYPE     for saved outputs without weft's log: the hosts' type, or "
	     "none\n"
	     "  --json              print the report as JSON\n"
	     "\n"
	     "It exits 0 if the methods were compared without a warning, whether or not any "
	     "gains.\n"
	     "It exits 1 after an error or a warning, such as a run that failed. The table is "
	     "still\n"
	     "written if the other runs allow it.");
}

static int take_percentage(const char *text, double *share)
{
	char *end;
	double percent = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%") != 0) || !(percent >= 0 && percent < 100))
		return fail("--min-gain must be a percentage below 100, such as 2.5, not '%s'",
			    text);
	*share = percent / 100;
	return 0;
}

static int take_text(const char *name, const char **text)
{
	*text = optarg;
	return *optarg ? 0 : fail("%s needs a value", name);
}

static int take_option(struct tune_options *options, int option, char **argv)
{
	switch (option) {
	case 'h':
		options->wants_help = true;
		return 0;
	case OPTION_OUTPUT:
		return take_text("--output", &options->output);
	case OPTION_FORCE:
		options->force = true;
		return 0;
	case OPTION_REPORT_ONLY:
		options->report_only = true;
		return 0;
	case OPTION_MIN_GAIN:
		return take_percentage(optarg, &options->min_gain);
	case OPTION_REPEAT:
		return take_int("--repeat", optarg, MIN_RUNS, MAX_REPEAT, &options->repeat);
	case OPTION_TIMEOUT:
		return take_int("--timeout", optarg, 1, MAX_TIMEOUT, &options->timeout);
	case OPTION_KEEP:
		return take_text("--keep", &options->keep);
	case OPTION_INSTANCE:
		/* A family alone would match no host, and so would lose the built-in tables. */
		if (!strchr(optarg, '.') && strcasecmp(optarg, "none") != 0)
			return fail("--instance must be a whole type such as p5.48xlarge, or none, "
				    "not '%s'",
				    optarg);
		return take_text("--instance", &options->instance);
	case OPTION_JSON:
		options->json = true;
		return 0;
	default:
		complain_of_option(option, argv);
		return -1;
	}
}

static int check_options(const struct tune_options *options)
{
	if (options->report_only && (options->output || options->force))
		return fail("--report-only writes no table: leave out --output and --force");
	if (!options->command) {
		if (options->keep || options->repeat || options->timeout)
			return fail("--keep, --repeat and --timeout need a command after --");
		return options->saved_count ? 0 : fail("give a command after --, or saved outputs");
	}
	if (!*options->command)
		return fail("give a command after --");
	if (launch_collective(options->command) == UNTUNABLE_COLLECTIVE)
		return fail("NCCL asks a tuner only about all_reduce, all_gather, reduce_scatter, "
			    "broadcast and reduce");
	return 0;
}

int tune_options_parse(struct tune_options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "output", required_argument, NULL, OPTION_OUTPUT },
		{ "force", no_argument, NULL, OPTION_FORCE },
		{ "report-only", no_argument, NULL, OPTION_REPORT_ONLY },
		{ "min-gain", required_argument, NULL, OPTION_MIN_GAIN },
		{ "repeat", required_argument, NULL, OPTION_REPEAT },
		{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
		{ "keep", required_argument, NULL, OPTION_KEEP },
		{ "instance", required_argument, NULL, OPTION_INSTANCE },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int own = 1; /* words before the "--" */

	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	*options = (struct tune_options){ .min_gain = 0.03,
					  .command = own < argc ? argv + own + 1 : NULL };
	for (int option; (option = getopt_long(own, argv, ":h", known, NULL)) != -1;)
		if (take_option(options, option, argv))
			return -1;
	options->saved = argv + optind;
	options->saved_count = own - optind;
	if (!options->wants_help && check_options(options))
		return -1;
	options->output = options->output ?: "site.tuner";
	options->repeat = options->repeat ?: 5;
	options->timeout = options->timeout ?: 600;
	return 0;
}
