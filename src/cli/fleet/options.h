/* The options by which a command is told its hosts, and how to reach them. */
#ifndef WEFT_CLI_FLEET_OPTIONS_H
#define WEFT_CLI_FLEET_OPTIONS_H

#include <getopt.h>
#include <stddef.h>

/* The defaults of --parallel. Each kubectl takes tens of MiB. */
enum { FLEET_MAX_PARALLEL = 4096, FLEET_KUBECTL_PARALLEL = 512 };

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

#endif
