#include "cli/fleet/options.h"

#include "cli/arguments.h"
#include "cli/complain.h"
#include "cli/fleet/host_list.h"
#include "cli/fleet/launcher.h"
#include "cli/fleet/srun.h"

enum { MAX_TIMEOUT = 86400 };

/* An empty value mostly comes from a variable that is not set, and must not mean the default. */
static int take_text(const char *name, const char **value)
{
	if (!optarg[0])
		return fail("%s needs a value", name);
	if (*value)
		return fail("give %s only once", name);
	*value = optarg;
	return 0;
}

static int check_hosts(const char *text)
{
	struct host_list list = { 0 };
	int err = host_list_add(&list, text, "--hosts");

	if (!err && !list.names.count)
		err = fail("--hosts names no host");
	host_list_free(&list);
	return err;
}

int fleet_take_option(struct fleet_options *options, int option)
{
	switch (option) {
	case FLEET_OPTION_HOSTS:
		return take_text("--hosts", &options->hosts) ? -1 : check_hosts(optarg);
	case FLEET_OPTION_HOST_FILE:
		return take_text("--hostfile", &options->host_file);
	case FLEET_OPTION_LAUNCHER:
		return take_text("--launcher", &options->launcher);
	case FLEET_OPTION_SELECTOR:
		return take_text("--selector", &options->selector);
	case FLEET_OPTION_NAMESPACE:
		return take_text("--namespace", &options->kubernetes_namespace);
	case FLEET_OPTION_CONTAINER:
		return take_text("--container", &options->container);
	case FLEET_OPTION_WEFT:
		return take_text("--weft", &options->remote_command);
	case FLEET_OPTION_TIMEOUT:
		return take_int("--timeout", optarg, 1, MAX_TIMEOUT, &options->timeout);
	default:
		return take_int("--parallel", optarg, 1, FLEET_MAX_PARALLEL, &options->parallel);
	}
}

static int check_launcher(enum launcher_kind kind, const struct fleet_options *options)
{
	if (options->selector && (kind == LAUNCHER_SSH || kind == LAUNCHER_SRUN))
		return fail("--selector finds pods, which only kubectl or a command can enter: "
			    "leave out --launcher");
	if (options->container && kind != LAUNCHER_KUBECTL)
		return fail("--container is for kubectl: give --selector or --launcher kubectl");
	if (options->kubernetes_namespace && !options->selector && kind != LAUNCHER_KUBECTL)
		return fail("--namespace is for kubectl: give --selector or --launcher kubectl");
	if (kind == LAUNCHER_SRUN && !srun_has_allocation())
		return fail("srun needs an allocation: run this under salloc or sbatch, or set "
			    "SLURM_JOB_ID to the id of a running job");
	return 0;
}

int fleet_check_options(const struct fleet_options *options)
{
	int sources = !!options->hosts + !!options->host_file + !!options->selector;
	struct launcher launcher;
	int err = launcher_choose(&launcher, options) ? -1 : check_launcher(launcher.kind, options);

	launcher_free(&launcher);
	if (err)
		return -1;
	if (sources > 1)
		return fail("give only one of --hosts, --hostfile and --selector");
	if (!sources && options->launcher && !srun_has_allocation())
		return fail("--launcher needs hosts: give --hosts, --hostfile or --selector");
	return 0;
}

void fleet_print_help(int default_timeout)
{
	printf("  --hosts LIST        the hosts, such as gpu[01-16,20] (default: those of the\n"
	       "                      Slurm job, or else this one)\n"
	       "  --hostfile FILE     a file with a host on each line\n"
	       "  --selector LABELS   the running Kubernetes pods with these labels\n"
	       "  --namespace NAME    the namespace of the pods\n"
	       "  --container NAME    the container in each pod\n"
	       "  --launcher COMMAND  srun, ssh, kubectl, or a command in which {} is the host\n"
	       "                      (default: kubectl for pods, srun in a Slurm job, else ssh)\n"
	       "  --weft FILE         the weft command on the hosts\n"
	       "  --timeout SECONDS   how long a host may take to answer (default: %d)\n"
	       "  --parallel N        at most so many commands at once (default: %d; kubectl: "
	       "%d)\n",
	       default_timeout, FLEET_MAX_PARALLEL, FLEET_KUBECTL_PARALLEL);
}
