#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/commands.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "check", check_command,
	  "test every host and rail of a cluster, and name those to drain" },
	{ "doctor", doctor_command,
	  "check that a job would run at full speed, and say what to fix" },
	{ "env", env_command, "list every setting with its value, source and meaning" },
	{ "info", info_command, "show the devices that the plugin would offer NCCL" },
	{ "perf", perf_command, "measure the latency, message rate and bandwidth of NCCL plugins" },
	{ "run", run_command, "start a program with weft as its network and tuner" },
	{ "stats", stats_command,
	  "watch running jobs: throughput, errors, and whom they wait for" },
	{ "topo", topo_command, "draw the GPUs, PCI switches and NICs, and how weft groups them" },
	{ "tune", tune_command, "measure NCCL's methods with nccl-tests, and write a tuner table" },
	{ "why", why_command, "say which rank holds a job up, on which host, and what to do" },
	{ 0 },
};

static void print_help(void)
{
	puts("Usage: weft COMMAND [OPTION...]\n"
	     "       weft --help | --version\n"
	     "\n"
	     "Tools for weft, the NCCL network plugin.\n"
	     "\n"
	     "Commands:");
	for (const struct command *command = commands; command->name; command++)
		printf("  %-8s%s\n", command->name, command->summary);
	puts("\n"
	     "'weft COMMAND --help' lists a command's options.\n"
	     "Exit status: 0 on success, 1 on failure, 2 for a wrong command line.");
}

static int dispatch(int argc, char **argv)
{
	if (argc < 1) {
		complain("name a command");
		return usage_error("weft");
	}
	if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0) {
		print_help();
		return EXIT_SUCCESS;
	}
	if (strcmp(argv[0], "--version") == 0) {
		puts(PACKAGE_STRING);
		return EXIT_SUCCESS;
	}
	for (const struct command *command = commands; command->name; command++) {
		if (strcmp(argv[0], command->name) == 0)
			return command->run(argc, argv);
	}
	complain("unknown %s %s", argv[0][0] == '-' ? "option" : "command", argv[0]);
	return usage_error("weft");
}

int main(int argc, char **argv)
{
	int status = dispatch(argc - 1, argv + 1);

	if (fflush(stdout) || ferror(stdout)) {
		complain("cannot write to standard output: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	return status;
}
