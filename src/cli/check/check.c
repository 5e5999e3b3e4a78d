/* weft check: its command line, and the order of its steps. */
#include <errno.h>
#include <string.h>

#include "base/macros.h"
#include "cli/arguments.h"
#include "cli/check/blame.h"
#include "cli/check/grading.h"
#include "cli/check/intake.h"
#include "cli/check/odd.h"
#include "cli/check/page.h"
#include "cli/check/pairing.h"
#include "cli/check/print.h"
#include "cli/check/remarks.h"
#include "cli/check/round.h"
#include "cli/commands.h"
#include "cli/doctor/meeting.h"

/* The timeout lets each of 32 dead rails use up its patience. */
enum { DEFAULT_TIMEOUT = 300, DEFAULT_PATIENCE = 5, MAX_PATIENCE = 3600 };

/* A doctor whose partner never comes must give up well before its own deadline. */
enum { WAITS_PER_TIMEOUT = 5, MAX_WAIT = 600 };

/* Leaves room above --port for hosts that share their addresses. */
enum { MAX_FIRST_PORT = 65000 };

enum { OPTION_HTML = 256, OPTION_JSON, OPTION_NCCL, OPTION_PATIENCE, OPTION_PORT };

struct options {
	struct fleet_options fleet;
	struct round_options round;
	const char *page;
	bool as_json, wants_help;
};

static void print_help(void)
{
	puts("Usage: weft check [OPTION...]\n"
	     "\n"
	     "Tests a cluster before a job, and names the hosts to drain. It runs the doctor on\n"
	     "every host, compares versions and settings, and tries every rail across the wire\n"
	     "in at most 7 rounds of pairs. Run it on idle hosts, in the job's environment. It\n"
	     "exits 1 on any error or warning.\n"
	     "\n"
	     "  --html FILE         also write a page with a heat map of hosts and rails\n"
	     "  --json              print the report as JSON\n"
	     "  --nccl FILE         the job's libnccl.so.2, if it is not on the loader path\n"
	     "  --patience SECONDS  give a rail up after so long without progress (5)\n"
	     "  --port N            the TCP port on which the hosts meet each other (7472)");
	fleet_print_help(DEFAULT_TIMEOUT);
}

static int take_option(struct options *options, int option, char **argv)
{
	switch (option) {
	case OPTION_HTML:
		options->page = optarg;
		return optarg[0] ? 0 : fail("--html needs a file");
	case OPTION_NCCL:
		options->round.nccl = optarg;
		return optarg[0] ? 0 : fail("--nccl needs a file");
	case OPTION_PATIENCE:
		return take_int("--patience", optarg, 1, MAX_PATIENCE, &options->round.patience);
	case OPTION_PORT:
		return take_int("--port", optarg, 1, MAX_FIRST_PORT, &options->round.port);
	case OPTION_JSON:
		options->as_json = true;
		return 0;
	case 'h':
		options->wants_help = true;
		return 0;
	case ':':
	case '?':
		complain_of_option(option, argv);
		return -1;
	default:
		return fleet_take_option(&options->fleet, option);
	}
}

static int parse(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "html", required_argument, NULL, OPTION_HTML },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "nccl", required_argument, NULL, OPTION_NCCL },
		{ "patience", required_argument, NULL, OPTION_PATIENCE },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "help", no_argument, NULL, 'h' },
		FLEET_LONG_OPTIONS,
		{ 0 },
	};

	*options =
		(struct options){ .round = { .port = DOCTOR_PORT, .patience = DEFAULT_PATIENCE } };
	for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
		if (take_option(options, option, argv))
			return -1;
	if (optind < argc)
		return fail("unexpected argument %s: name hosts with --hosts", argv[optind]);

	int wait = (options->fleet.timeout ?: DEFAULT_TIMEOUT) / WAITS_PER_TIMEOUT;

	options->round.wait = MAX(1, MIN(wait, MAX_WAIT));
	return fleet_check_options(&options->fleet);
}

static void examine(struct site *site, struct fleet *fleet, const struct round_options *options)
{
	struct words arguments = { 0 };

	round_doctor_arguments(&arguments, options);
	fleet_run_all(fleet, words_list(&arguments), "Checking each host", intake_take_answer,
		      site);
	words_free(&arguments);
	odd_find(site);
	site_form_groups(site);
	for (int round = 0; round < MAX_ROUNDS; round++) {
		for (size_t i = 0; i < site->group_count; i++)
			pairing_plan(&site->groups[i], round);
		round_run(site, fleet, round, options);
		for (size_t i = 0; round + 1 >= SURVEY_ROUNDS && i < site->group_count; i++)
			grading_update(&site->groups[i]);
	}
	blame_assign(site);
	remarks_conclude(site);
}

/* Without a site, it only finds out whether the file can be written, and keeps an earlier page. */
static int save_page(const char *path, const struct site *site)
{
	FILE *out = fopen(path, site ? "we" : "ae");

	if (!out)
		return fail("cannot write %s: %s", path, strerror(errno));
	if (site)
		page_write(out, site);

	bool has_failed = ferror(out);

	return fclose(out) || has_failed ? fail("cannot write %s: %s", path, strerror(errno)) : 0;
}

static int check_fleet(struct fleet *fleet, const struct options *options)
{
	struct site site;

	if (options->page && save_page(options->page, NULL))
		return EXIT_FAILURE;
	site_init(&site, fleet);
	examine(&site, fleet, &options->round);

	bool has_failed =
		(options->page && save_page(options->page, &site)) || remarks_count_problems(&site);

	if (options->as_json)
		site_print_json(&site);
	else
		site_print_text(&site);
	remarks_free(&site);
	site_free(&site);
	return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

int check_command(int argc, char **argv)
{
	struct options options;

	if (parse(&options, argc, argv))
		return usage_error("weft check");
	if (options.wants_help) {
		print_help();
		return EXIT_SUCCESS;
	}

	struct fleet *fleet = fleet_open(&options.fleet, DEFAULT_TIMEOUT);
	int status = fleet ? check_fleet(fleet, &options) : EXIT_FAILURE;

	fleet_close(fleet);
	return status;
}
