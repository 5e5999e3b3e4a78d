/* weft why: which rank holds a job up. */
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "cli/terminal.h"
#include "cli/why/folder.h"
#include "cli/why/gather.h"
#include "cli/why/print.h"
#include "cli/why/ras_client.h"

enum { DEFAULT_TIMEOUT = 20, DEFAULT_PATIENCE = 10, MAX_PATIENCE = 86400 };

enum { OPTION_FROM = 256, OPTION_JOB, OPTION_PATIENCE, OPTION_RAS, OPTION_JSON };

struct options {
	struct fleet_options fleet;
	const char *folder, *job;
	int patience, ras_pid;
	bool names_hosts, as_json, wants_help;
};

static void print_help(void)
{
	puts("Usage: weft why [OPTION...]\n"
	     "       weft why --from DIR [OPTION...]\n"
	     "\n"
	     "Says which rank holds a job up, on which host, how that is known, and what to do.\n"
	     "It asks the hosts of the Slurm allocation, or those that you name, or else this\n"
	     "one. Run it as the job's user or as root. It exits 0 only if it finds a job, every\n"
	     "job is healthy, and every host has answered.\n"
	     "\n"
	     "  --from DIR          read saved outputs of 'weft stats --json', one for each host\n"
	     "  --job NAME          show only this job\n"
	     "  --patience SECONDS  take a wait of this length for a hang (10)\n"
	     "  --json              print the report as JSON\n"
	     "  --ras PID           only print NCCL's own report on that process's job");
	fleet_print_help(DEFAULT_TIMEOUT);
}

static int take_option(struct options *options, int option, char **argv)
{
	switch (option) {
	case OPTION_FROM:
		options->folder = optarg;
		return 0;
	case OPTION_JOB:
		options->job = optarg;
		return 0;
	case OPTION_PATIENCE:
		return take_int("--patience", optarg, 1, MAX_PATIENCE, &options->patience);
	case OPTION_RAS:
		return take_int("--ras", optarg, 1, INT_MAX, &options->ras_pid);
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
		options->names_hosts = true;
		return fleet_take_option(&options->fleet, option);
	}
}

static int parse(struct options *options, int argc, char **argv)
{
	static const struct option known[] = {
		{ "from", required_argument, NULL, OPTION_FROM },
		{ "job", required_argument, NULL, OPTION_JOB },
		{ "patience", required_argument, NULL, OPTION_PATIENCE },
		{ "ras", required_argument, NULL, OPTION_RAS },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, 'h' },
		FLEET_LONG_OPTIONS,
		{ 0 },
	};

	*options = (struct options){ .patience = DEFAULT_PATIENCE };
	for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;)
		if (take_option(options, option, argv))
			return -1;
	if (optind < argc)
		return fail("unexpected argument %s: name hosts with --hosts", argv[optind]);
	if (options->folder && options->names_hosts)
		return fail("--from asks no host: leave out the options that reach hosts");
	if (options->ras_pid && (options->folder || options->names_hosts || options->as_json))
		return fail("--ras asks this host alone, and takes no other option");
	return fleet_check_options(&options->fleet);
}

/*
 * RAS costs a second round, and waits for ranks that are gone. So it is asked only to settle a
 * doubt.
 */
static struct diagnosis examine(struct job *job, struct fleet *fleet)
{
	struct diagnosis diagnosis = diagnose(job);
	struct verdict findings = { 0 };

	bool is_in_doubt = diagnosis.state == STATE_IDLE ||
			   (diagnosis.state == STATE_STALLED && diagnosis.verdict.doubt);

	if (!fleet || !is_in_doubt || !gather_ras(job, fleet, &findings))
		return diagnosis;
	verdict_free(&diagnosis.verdict);
	diagnosis = diagnose(job);
	diagnosis.has_used_ras = true;
	for (size_t i = 0; i < findings.evidence_count; i++)
		verdict_add_evidence(&diagnosis.verdict, "%s", findings.evidence[i]);
	return diagnosis;
}

/* Keeps the worst first, and otherwise the order of arrival. */
static void insert(struct job *jobs, struct diagnosis *diagnoses, size_t count,
		   const struct job *job, const struct diagnosis *diagnosis)
{
	for (; count && diagnoses[count - 1].state < diagnosis->state; count--) {
		jobs[count] = jobs[count - 1];
		diagnoses[count] = diagnoses[count - 1];
	}
	jobs[count] = *job;
	diagnoses[count] = *diagnosis;
}

static int answer(const struct cluster *cluster, struct fleet *fleet, const struct options *options)
{
	size_t found, count = 0;
	struct job *all = job_list_make(cluster, options->patience, &found);
	struct job *jobs = must(calloc(found + 1, sizeof(*jobs)));
	struct diagnosis *diagnoses = must(calloc(found + 1, sizeof(*diagnoses)));

	for (struct job *job = all; job < all + found; job++) {
		if (options->job && strcmp(options->job, job->name) != 0)
			continue;

		const struct diagnosis diagnosis = examine(job, fleet);

		insert(jobs, diagnoses, count++, job, &diagnosis);
	}

	const struct answer answer = { cluster, jobs, diagnoses, count };
	int status = answer_is_good(&answer) ? EXIT_SUCCESS : EXIT_FAILURE;

	terminal_progress_end();
	if (found && !count)
		complain("there is no job %s. Leave out --job to see the %zu that there are",
			 options->job, found);
	else if (options->as_json)
		print_answer_as_json(&answer);
	else
		print_answer_as_text(&answer);
	for (size_t i = 0; i < count; i++)
		verdict_free(&diagnoses[i].verdict);
	free(diagnoses);
	free(jobs);
	job_list_free(all, found);
	return status;
}

static int investigate(const struct options *options)
{
	struct cluster cluster = { 0 };
	struct fleet *fleet = options->folder ? NULL : fleet_open(&options->fleet, DEFAULT_TIMEOUT);

	if (options->folder ? folder_read(&cluster, options->folder) : !fleet)
		return EXIT_FAILURE;
	if (fleet)
		gather_from_fleet(&cluster, fleet);
	cluster_link(&cluster);

	int status = answer(&cluster, fleet, options);

	cluster_free(&cluster);
	if (fleet)
		fleet_close(fleet);
	return status;
}

int why_command(int argc, char **argv)
{
	struct options options;

	if (parse(&options, argc, argv))
		return usage_error("weft why");
	if (options.wants_help) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (options.ras_pid)
		return ras_print_report(options.ras_pid) ? EXIT_FAILURE : EXIT_SUCCESS;
	return investigate(&options);
}
