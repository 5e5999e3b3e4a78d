/* weft stats: the counters of running jobs. */
#include <getopt.h>
#include <limits.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/parse.h"
#include "cli/commands.h"
#include "cli/stats/export.h"
#include "cli/stats/exporter.h"
#include "cli/stats/prometheus.h"
#include "cli/stats/view.h"
#include "cli/terminal.h"

#define CLEAR_SCREEN "\033[H\033[J"
#define SHORTEST_INTERVAL 0.1

enum { MAX_PIDS = 1024, LONGEST_INTERVAL = 3600 };

struct options {
	void (*export)(const struct survey *survey);
	double interval; /* these two are 0 unless given */
	uint64_t count;
	struct tcp_address address; /* its host is empty without --listen */
	int pids[MAX_PIDS];
	size_t pid_count;
	bool wants_help;
};

/* A process that was asked for by name must be there. */
static int status_of(const struct survey *survey, const struct options *options)
{
	int status = EXIT_SUCCESS;

	fflush(stdout);
	for (size_t i = 0; options->pid_count && i < survey->count; i++) {
		const struct process *process = &survey->processes[i];

		if (process->problem) {
			complain("process %d: %s", process->pid, process->problem);
			status = EXIT_FAILURE;
		}
	}
	return status;
}

static void export_prometheus(const struct survey *survey)
{
	prometheus_write(stdout, survey);
}

static int export_once(const struct options *options)
{
	struct survey survey;

	if (survey_take(&survey, options->pids, options->pid_count))
		return EXIT_FAILURE;
	options->export(&survey);

	int status = status_of(&survey, options);

	survey_free(&survey);
	return status;
}

/* Shows as many lines as fit, and leaves nothing on the terminal for Ctrl-C to undo. */
static int redraw(const struct survey *survey, const struct survey *earlier)
{
	struct winsize window = { 0 };
	char *frame = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&frame, &size);

	if (out)
		view_print(out, survey, earlier);
	if (!out || fclose(out)) {
		free(frame);
		return fail("out of memory");
	}
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);

	const char *end = frame;

	for (int rows = window.ws_row > 2 ? window.ws_row - 2 : INT_MAX; rows && *end; rows--)
		end = strchr(end, '\n') + 1;
	printf(CLEAR_SCREEN WRAP_OFF "%.*s%s" WRAP_ON, (int)(end - frame), frame,
	       *end ? "... name a PID to see the rest, or pipe this to a pager\n" : "");
	free(frame);
	return 0;
}

static bool has_readable(const struct survey *survey)
{
	for (size_t i = 0; i < survey->count; i++)
		if (survey->processes[i].stats)
			return true;
	return false;
}

/* Replaces the survey with a new one. */
static int show_next(struct survey *survey, const struct options *options, bool is_live)
{
	double interval = options->interval > 0 ? options->interval : 1;
	struct timespec pause = clock_timespec((uint64_t)(interval * SECOND));
	struct survey earlier = *survey;

	nanosleep(&pause, NULL);

	int result = survey_take(survey, options->pids, options->pid_count);

	if (!result && is_live)
		result = redraw(survey, &earlier);
	else if (!result)
		view_print(stdout, survey, &earlier);
	survey_free(&earlier);
	return result ? result : fflush(stdout);
}

static int watch(const struct options *options)
{
	static char whole_frames[1 << 16];
	bool is_live = !options->count && terminal_is_smart(stdout);
	uint64_t count = is_live ? UINT64_MAX : options->count ? options->count : 1;
	struct survey survey;

	setvbuf(stdout, whole_frames, _IOFBF, sizeof(whole_frames));

	int result = survey_take(&survey, options->pids, options->pid_count);

	for (uint64_t i = 0; i < count && !result; i++) {
		if (options->pid_count && !has_readable(&survey))
			break;
		if (i && !is_live)
			putchar('\n');
		result = show_next(&survey, options, is_live);
	}

	int status = result ? EXIT_FAILURE : status_of(&survey, options);

	survey_free(&survey);
	return status;
}

static void print_help(void)
{
	puts("Usage: weft stats [OPTION...] [PID...]\n"
	     "\n"
	     "Shows the processes on this host that use weft: the throughput, errors, retries and\n"
	     "failovers of each rail, and the peers that they wait for. On a terminal the view is\n"
	     "redrawn until Ctrl-C. It exits 1 if a process that was named cannot be shown.\n"
	     "\n"
	     "  --interval SECONDS  time between views, which rates are taken over (default: 1)\n"
	     "  --count N           print so many views, one below the other (off a terminal: 1)\n"
	     "  --json              print the counters once, as JSON\n"
	     "  --prometheus        print the counters once, for node_exporter's text files\n"
	     "  --listen ADDRESS    serve /metrics to Prometheus: PORT on loopback, or HOST:PORT");
}

enum { OPTION_INTERVAL = 256, OPTION_COUNT, OPTION_JSON, OPTION_PROMETHEUS, OPTION_LISTEN };

static int take_address(struct tcp_address *address, const char *text)
{
	if (address->host[0])
		return fail("give --listen only once");
	if (tcp_parse_address(text, true, address))
		return -1;
	if (!address->host[0])
		strcpy(address->host, "127.0.0.1");
	return 0;
}

static int take_option(struct options *options, int option, char **argv)
{
	char *end;

	switch (option) {
	case 'h':
		options->wants_help = true;
		return 0;
	case OPTION_INTERVAL:
		options->interval = strtod(optarg, &end);
		if (*end || !(options->interval >= SHORTEST_INTERVAL &&
			      options->interval <= LONGEST_INTERVAL))
			return fail(
				"--interval must be a number of seconds from %g to %d, not '%s'",
				SHORTEST_INTERVAL, LONGEST_INTERVAL, optarg);
		return 0;
	case OPTION_COUNT:
		if (!parse_number(optarg, &options->count) || !options->count)
			return fail("--count must be a whole number above 0, not '%s'", optarg);
		return 0;
	case OPTION_JSON:
	case OPTION_PROMETHEUS:
		if (options->export)
			return fail("give only one of --json and --prometheus");
		options->export = option == OPTION_JSON ? export_json : export_prometheus;
		return 0;
	case OPTION_LISTEN:
		return take_address(&options->address, optarg);
	default:
		complain_of_option(option, argv);
		return -1;
	}
}

static int parse_options(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "interval", required_argument, NULL, OPTION_INTERVAL },
		{ "count", required_argument, NULL, OPTION_COUNT },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
		{ "listen", required_argument, NULL, OPTION_LISTEN },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	uint64_t pid;

	for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
		if (take_option(options, option, argv))
			return -1;
	if (options->address.host[0] &&
	    (options->export || options->count || options->interval > 0))
		return fail("--listen prints nothing: leave out the other options");
	if (options->export && (options->count || options->interval > 0))
		return fail("--json and --prometheus print once: leave out --count and --interval");
	if (argc - optind > MAX_PIDS)
		return fail("name at most %d processes, or none to see all", MAX_PIDS);
	for (int i = optind; i < argc; i++) {
		if (!parse_number(argv[i], &pid) || !pid || pid > INT_MAX)
			return fail("'%s' is not a process id", argv[i]);
		options->pids[options->pid_count++] = (int)pid;
	}
	return 0;
}

int stats_command(int argc, char **argv)
{
	struct options options = { 0 };

	if (parse_options(&options, argc, argv))
		return usage_error("weft stats");
	if (options.wants_help) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (options.address.host[0])
		return exporter_run(&options.address, options.pids, options.pid_count)
			       ? EXIT_FAILURE
			       : EXIT_SUCCESS;
	return options.export ? export_once(&options) : watch(&options);
}
