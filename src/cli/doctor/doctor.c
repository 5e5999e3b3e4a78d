/* weft doctor: its command line, and the order of its checks. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/parse.h"
#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/doctor/local.h"
#include "cli/doctor/meeting.h"
#include "cli/doctor/nccl.h"
#include "cli/doctor/peer.h"
#include "cli/doctor/print.h"
#include "cli/doctor/rails.h"
#include "cli/doctor/report.h"
#include "cli/doctor/stage.h"

enum { DEFAULT_TIMEOUT = 5, DEFAULT_WAIT = 60, MAX_TIMEOUT = 3600 };

/* A stage gets this many timeouts, since starting CUDA or closing a sick NIC takes long. */
enum { TIMEOUTS_PER_STAGE = 24 };

enum {
	OPTION_LISTEN = 256,
	OPTION_PORT,
	OPTION_NCCL,
	OPTION_TIMEOUT,
	OPTION_WAIT,
	OPTION_PAIR,
	OPTION_RAILS,
	OPTION_JSON
};

struct options {
	struct meeting meeting;
	const char *nccl;
	int timeout;
	int rail_limit; /* one more than the last chosen rail */
	bool chosen_rails[MAX_TRIED_RAILS];
	bool as_json, wants_help;
};

static void print_help(void)
{
	puts("Usage: weft doctor [OPTION...]\n"
	     "       weft doctor --listen [ADDRESS] [OPTION...]\n"
	     "       weft doctor HOST [OPTION...]\n"
	     "\n"
	     "Checks whether a job on this host would use weft at full speed, and prints each\n"
	     "finding with its fix. Run it in the job's container and environment. With a\n"
	     "peer, it also compares the two hosts and tries each rail across the wire. It\n"
	     "exits 1 on any error or warning.\n"
	     "\n"
	     "  --listen           serve one check from another host, on ADDRESS or on all\n"
	     "  --port N           the listener's TCP port (7472); 0 takes a free one\n"
	     "  --nccl FILE        the job's libnccl.so.2, if it is not on the loader path\n"
	     "  --timeout SECONDS  give a rail up after so long without progress (5)\n"
	     "  --wait SECONDS     wait so long for the peer (60; a listener: without limit)\n"
	     "  --pair NAME        for weft check: only try rails, with the peer of that NAME\n"
	     "  --rails LIST       with --pair: the numbers of those rails, such as 0,3\n"
	     "  --json             print the report as JSON");
}

static int take_rails(struct options *options, char *list)
{
	for (const char *word; (word = strsep(&list, ","));) {
		int rail;

		if (take_int("--rails", word, 0, MAX_TRIED_RAILS - 1, &rail))
			return -1;
		options->chosen_rails[rail] = true;
		options->rail_limit = MAX(options->rail_limit, rail + 1);
	}
	return 0;
}

static int take_option(struct options *options, int option, char **argv)
{
	switch (option) {
	case OPTION_PORT:
		return take_int("--port", optarg, 0, MAX_PORT, &options->meeting.address.port);
	case OPTION_TIMEOUT:
		return take_int("--timeout", optarg, 1, MAX_TIMEOUT, &options->timeout);
	case OPTION_WAIT:
		return take_int("--wait", optarg, 1, MAX_TIMEOUT, &options->meeting.wait);
	case OPTION_PAIR:
		return optarg[0] && parse_text(optarg, options->meeting.pair,
					       sizeof(options->meeting.pair))
			       ? 0
			       : fail("--pair needs a name of at most %d characters",
				      MAX_PAIR_NAME);
	case OPTION_RAILS:
		return take_rails(options, optarg);
	case OPTION_NCCL:
		options->nccl = optarg;
		return optarg[0] ? 0 : fail("--nccl needs a file");
	case OPTION_LISTEN:
		options->meeting.listens = true;
		return 0;
	case OPTION_JSON:
		options->as_json = true;
		return 0;
	case 'h':
		options->wants_help = true;
		return 0;
	default:
		complain_of_option(option, argv);
		return -1;
	}
}

static int take_host(struct tcp_address *address, const char *text)
{
	const char *colon = strchr(text, ':');

	if (colon && colon == strrchr(text, ':'))
		return fail("'%s' is no host: give the port with --port", text);
	if (!parse_text(text, address->host, sizeof(address->host)) || !address->host[0])
		return fail("'%.64s' is no host", text);
	return 0;
}

static bool has_peer(const struct options *options)
{
	return options->meeting.listens || options->meeting.address.host[0];
}

static int parse(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "listen", no_argument, NULL, OPTION_LISTEN },
		{ "port", required_argument, NULL, OPTION_PORT },
		{ "nccl", required_argument, NULL, OPTION_NCCL },
		{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
		{ "wait", required_argument, NULL, OPTION_WAIT },
		{ "pair", required_argument, NULL, OPTION_PAIR },
		{ "rails", required_argument, NULL, OPTION_RAILS },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};

	*options =
		(struct options){ .meeting.address.port = DOCTOR_PORT, .timeout = DEFAULT_TIMEOUT };
	for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
		if (take_option(options, option, argv))
			return -1;
	if (optind + 1 < argc)
		return fail("unexpected argument %s", argv[optind + 1]);
	if (optind < argc && take_host(&options->meeting.address, argv[optind]))
		return -1;
	if (!options->meeting.pair[0] != !options->rail_limit)
		return fail("give --pair and --rails together");
	if (!has_peer(options) && (options->meeting.wait || options->rail_limit))
		return fail("--wait and --pair need a peer: give a host, or --listen");
	if (!options->meeting.listens && !options->meeting.wait)
		options->meeting.wait = DEFAULT_WAIT;
	return 0;
}

static void check_with_peer(int fd, int timeout)
{
	int patience = TIMEOUTS_PER_STAGE * timeout;
	/* The peer may have a stage to wait out, and then a timeout on each of its rails. */
	const struct channel patient = { fd, 4 * patience };
	const struct wire_plan plan = {
		{ fd, patience / 2 }, peer_compare(&patient), timeout, NULL
	};

	if (plan.rail_count)
		stage_run(rails_check_wire, &plan, patience);
	close(fd);
}

/* weft check has examined and compared the two hosts already. */
static void check_as_pair(int fd, const struct options *options)
{
	int patience = TIMEOUTS_PER_STAGE * options->timeout;
	/* Shorter than a stage, so that only the end that hangs is taken for dead. */
	int wait = MIN(patience / 2, 2 * options->timeout + (options->meeting.wait ?: patience));
	const struct wire_plan plan = {
		{ fd, wait }, options->rail_limit, options->timeout, options->chosen_rails
	};

	if (fd < 0)
		return;
	stage_run(rails_check_wire, &plan, patience);
	close(fd);
}

/* The hosts meet first, so that both check themselves at once, and neither refuses the other. */
static void examine(const struct options *options)
{
	int fd = has_peer(options) ? meeting_hold(&options->meeting, options->timeout) : -1;
	int patience = TIMEOUTS_PER_STAGE * options->timeout;

	stage_run(nccl_identify, options->nccl, patience);
	nccl_read_configuration();
	if (options->meeting.pair[0]) {
		check_as_pair(fd, options);
		return;
	}
	stage_run(nccl_check, NULL, patience);
	stage_run(local_check, &options->timeout, patience);
	if (fd >= 0)
		check_with_peer(fd, options->timeout);
}

int doctor_command(int argc, char **argv)
{
	struct options options;

	if (parse(&options, argc, argv))
		return usage_error("weft doctor");
	if (options.wants_help) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (report_create())
		return EXIT_FAILURE;
	examine(&options);
	if (options.as_json)
		print_report_as_json();
	else
		print_report_as_text();
	return report->problems ? EXIT_FAILURE : EXIT_SUCCESS;
}
