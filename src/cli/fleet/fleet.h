/*
 * The hosts of a cluster, and the way to run the weft command on them: srun, ssh, kubectl, or a
 * launcher of the user's. No daemon takes part.
 */
#ifndef WEFT_CLI_FLEET_FLEET_H
#define WEFT_CLI_FLEET_FLEET_H

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>

/* What the command line has said. Zeros are the defaults. */
struct fleet_options {
	const char *hosts, *host_file;
	const char *launcher;
	const char *selector, *kubernetes_namespace, *container;
	const char *remote_command; /* weft's path on the hosts */
	int timeout, parallel;
};

/* A command's own options are numbered below these. */
enum {
	FLEET_OPTION_HOSTS = 1024,
	FLEET_OPTION_HOST_FILE,
	FLEET_OPTION_LAUNCHER,
	FLEET_OPTION_SELECTOR,
	FLEET_OPTION_NAMESPACE,
	FLEET_OPTION_CONTAINER,
	FLEET_OPTION_WEFT,
	FLEET_OPTION_TIMEOUT,
	FLEET_OPTION_PARALLEL,
};

/* For a command's table of options. */
#define FLEET_LONG_OPTIONS                                                        \
	{ "hosts", required_argument, NULL, FLEET_OPTION_HOSTS },                 \
		{ "hostfile", required_argument, NULL, FLEET_OPTION_HOST_FILE },  \
		{ "launcher", required_argument, NULL, FLEET_OPTION_LAUNCHER },   \
		{ "selector", required_argument, NULL, FLEET_OPTION_SELECTOR },   \
		{ "namespace", required_argument, NULL, FLEET_OPTION_NAMESPACE }, \
		{ "container", required_argument, NULL, FLEET_OPTION_CONTAINER }, \
		{ "weft", required_argument, NULL, FLEET_OPTION_WEFT },           \
		{ "timeout", required_argument, NULL, FLEET_OPTION_TIMEOUT },     \
	{                                                                         \
		"parallel", required_argument, NULL, FLEET_OPTION_PARALLEL        \
	}

/* Takes one of those, with its `optarg`. Returns 0, or -1 once it has complained. */
int fleet_take_option(struct fleet_options *options, int option);
/* Refuses options that contradict each other, in the same way. */
int fleet_check_options(const struct fleet_options *options);
/* The lines of --help for them. */
void fleet_print_help(int default_timeout);

struct fleet;

/*
 * Finds the hosts. With no option they are those of the Slurm allocation, or else this one alone.
 * Returns NULL once it has complained.
 */
struct fleet *fleet_open(const struct fleet_options *options, int default_timeout);
void fleet_close(struct fleet *fleet);

size_t fleet_size(const struct fleet *fleet);
/* The name by which the launcher knows it, which need not be the host's own. */
const char *fleet_name(const struct fleet *fleet, size_t host);

struct fleet_task {
	size_t host;
	const char *const *arguments; /* of weft, such as "stats" and "--json"; ends with NULL */
	bool starts_with_next;        /* the two wait for each other, so neither may queue alone */
};

/* It lasts only as long as the call that is given it. */
struct fleet_answer {
	size_t task, host;
	const char *output; /* standard output, with a zero after it */
	size_t length;
	int status; /* the exit status; -1 if it was ended, or never started */
	bool timed_out;
	/*
	 * How it ended, with the last line of its standard error and without control characters:
	 * "ssh exited with status 255: No route to host", or "it did not answer within 20 s".
	 */
	const char *ending;
};

typedef void (*fleet_listener)(void *context, const struct fleet_answer *answer);

/*
 * Runs the tasks side by side, and calls the listener once for each as it ends. `activity` begins
 * the line that shows the progress. A host that fails or is silent holds up no other.
 */
void fleet_run(struct fleet *fleet, const struct fleet_task *tasks, size_t count,
	       const char *activity, fleet_listener listener, void *context);

/* The same, with one task on every host. */
void fleet_run_all(struct fleet *fleet, const char *const *arguments, const char *activity,
		   fleet_listener listener, void *context);

#endif
