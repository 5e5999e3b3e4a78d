#include "cli/fleet/fleet.h"

#include <string.h>

#include "base/text.h"
#include "cli/complain.h"
#include "cli/fleet/host_file.h"
#include "cli/fleet/run.h"
#include "cli/fleet/srun.h"

struct fleet {
	struct host_list hosts;
	struct launcher launcher;
	int timeout, parallel;
};

/* Runs a command on this host, and frees it. */
static void ask(const struct fleet *fleet, struct words *command, fleet_listener listener,
		void *context)
{
	struct fleet_options options = { .remote_command = command->items[0] };
	struct fleet_task task = { .arguments = words_list(command) + 1 };
	struct launcher here = { .kind = LAUNCHER_NONE };
	struct run_plan plan = { &here, command->items, "Finding the hosts", fleet->timeout, 1 };
	struct answers answers;

	launcher_prepare(&here, &options, fleet->timeout);
	answers_init(&answers, &task, 1, listener, context);
	run_tasks(&plan, &answers);
	answers_free(&answers);
	launcher_free(&here);
	words_free(command);
}

struct listing {
	struct host_list *hosts;
	const char *program;
	int err;
};

static void take_listing(void *context, const struct fleet_answer *answer)
{
	struct listing *listing = context;

	if (answer->status)
		listing->err =
			fail("%s could not list the hosts: %s", listing->program, answer->ending);
	else
		listing->err = host_list_add(listing->hosts, answer->output, listing->program);
}

static int ask_for_hosts(struct fleet *fleet, struct words *command)
{
	struct listing listing = { &fleet->hosts, command->items[0], 0 };

	ask(fleet, command, take_listing, &listing);
	return listing.err;
}

static int find_pods(struct fleet *fleet, const struct fleet_options *options)
{
	struct words command = { 0 };

	if (fleet->launcher.kind == LAUNCHER_KUBECTL)
		words_add_list(&command, words_list(&fleet->launcher.given));
	else
		words_add(&command, "kubectl");
	words_add_each(&command, "get", "pods", "--field-selector=status.phase=Running",
		       "--output=jsonpath={.items[*].metadata.name}");
	words_add_format(&command, "--selector=%s", options->selector);
	if (options->kubernetes_namespace)
		words_add_format(&command, "--namespace=%s", options->kubernetes_namespace);
	if (ask_for_hosts(fleet, &command))
		return -1;
	if (!fleet_size(fleet))
		return fail("no running pod matches '%s': check the labels and --namespace",
			    options->selector);
	return 0;
}

static int ask_squeue(struct fleet *fleet)
{
	struct words command = { 0 };

	words_add_each(&command, "squeue", "--noheader", "--format=%N");
	words_add_format(&command, "--jobs=%s", srun_job_id());
	return ask_for_hosts(fleet, &command);
}

static int find_job_hosts(struct fleet *fleet)
{
	if (srun_job_hosts() ? host_list_add(&fleet->hosts, srun_job_hosts(), "SLURM_JOB_NODELIST")
			     : ask_squeue(fleet))
		return -1;
	if (!fleet_size(fleet))
		return fail("the Slurm job has no hosts: set SLURM_JOB_ID to one that is running");
	return 0;
}

static int find_hosts(struct fleet *fleet, const struct fleet_options *options)
{
	if (options->hosts)
		return host_list_add(&fleet->hosts, options->hosts, "--hosts");
	if (options->host_file)
		return host_file_read(&fleet->hosts, options->host_file);
	if (options->selector)
		return find_pods(fleet, options);
	if (srun_has_allocation())
		return find_job_hosts(fleet);
	words_add(&fleet->hosts.names, text_of_host().text);
	return 0;
}

static void take_job(void *launcher, const struct fleet_answer *answer)
{
	((struct launcher *)launcher)->gpus_per_node = srun_gpus_per_node(answer->output);
}

/*
 * A step that asks for no GPUs inherits the job's request. With --gpus-per-task it would see only
 * one task's, and with --gpus it would be refused. If scontrol fails, srun will say why.
 */
static void find_job_gpus(struct fleet *fleet)
{
	struct words command = { 0 };

	words_add_each(&command, "scontrol", "--details", "show", "job", srun_job_id());
	ask(fleet, &command, take_job, &fleet->launcher);
}

static int prepare(struct fleet *fleet, const struct fleet_options *options)
{
	if (launcher_choose(&fleet->launcher, options) || find_hosts(fleet, options))
		return -1;
	if (fleet->launcher.kind == LAUNCHER_SRUN && srun_job_id())
		find_job_gpus(fleet);
	launcher_prepare(&fleet->launcher, options, fleet->timeout);
	for (size_t host = 0; host < fleet_size(fleet); host++)
		if (launcher_check_host(&fleet->launcher, fleet_name(fleet, host)))
			return -1;
	return 0;
}

struct fleet *fleet_open(const struct fleet_options *options, int default_timeout)
{
	struct fleet *fleet = must(calloc(1, sizeof(*fleet)));

	fleet->timeout = options->timeout ?: default_timeout;
	fleet->parallel = options->parallel;
	if (!prepare(fleet, options))
		return fleet;
	fleet_close(fleet);
	return NULL;
}

void fleet_close(struct fleet *fleet)
{
	if (!fleet)
		return;
	host_list_free(&fleet->hosts);
	launcher_free(&fleet->launcher);
	free(fleet);
}

size_t fleet_size(const struct fleet *fleet)
{
	return fleet->hosts.names.count;
}

const char *fleet_name(const struct fleet *fleet, size_t host)
{
	return fleet->hosts.names.items[host];
}

void fleet_run(struct fleet *fleet, const struct fleet_task *tasks, size_t count,
	       const char *activity, fleet_listener listener, void *context)
{
	struct run_plan plan = { &fleet->launcher, fleet->hosts.names.items, activity,
				 fleet->timeout, fleet->parallel };
	struct answers answers;

	answers_init(&answers, tasks, count, listener, context);
	run_tasks(&plan, &answers);
	answers_free(&answers);
}

void fleet_run_all(struct fleet *fleet, const char *const *arguments, const char *activity,
		   fleet_listener listener, void *context)
{
	struct fleet_task *tasks = must(calloc(fleet_size(fleet), sizeof(*tasks)));

	for (size_t host = 0; host < fleet_size(fleet); host++)
		tasks[host] = (struct fleet_task){ .host = host, .arguments = arguments };
	fleet_run(fleet, tasks, fleet_size(fleet), activity, listener, context);
	free(tasks);
}
