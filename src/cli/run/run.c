/* weft run: starts a program with this copy of weft as its network and tuner. */
#include <errno.h>
#include <getopt.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/run/forwarding.h"

/* As with env and the shell. */
enum { EXIT_NOT_STARTED = 125, EXIT_NOT_EXECUTABLE = 126, EXIT_NOT_FOUND = 127 };

enum { OPTION_PRINT = 256 };

static void print_help(void)
{
	puts("Usage: weft run -- COMMAND [ARGUMENT...]\n"
	     "       weft run --print\n"
	     "\n"
	     "Starts torchrun, srun, mpirun or any other program with this copy of weft as\n"
	     "NCCL's network and tuner, in place of any other plugin. NCCL then stops if it\n"
	     "cannot use weft. The command takes this process over, so its signals and its exit\n"
	     "status are its own. If it does not start, the status is 125, 126 or 127.\n"
	     "\n"
	     "  --print  only print the variables, for a shell to eval");
}

static void print_quoted(const char *text)
{
	putchar('\'');
	for (; *text; text++)
		printf(*text == '\'' ? "'\\%c'" : "%c", *text);
	putchar('\'');
}

static void print_variables(const struct selection *selection)
{
	for (const struct variable *at = selection->variables;
	     at < selection->variables + selection->count; at++) {
		printf(at->value ? "export %s=" : "unset %s", at->name);
		if (at->value)
			print_quoted(at->value);
		putchar('\n');
	}
}

static int start(const struct selection *selection, char **command)
{
	for (const struct variable *at = selection->variables;
	     at < selection->variables + selection->count; at++)
		if (at->value ? setenv(at->name, at->value, 1) : unsetenv(at->name))
			exit_without_memory();
	command = forwarding_arrange(selection, command);
	if (!command)
		return EXIT_NOT_STARTED;
	execvp(command[0], command);

	int error = errno;

	complain("cannot start %s: %s", command[0], strerror(error));
	return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
}

int run_command(int argc, char **argv)
{
	static const struct option known[] = {
		{ "print", no_argument, NULL, OPTION_PRINT },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	static struct selection selection;
	bool prints = false;
	int option;

	/* The + leaves all from the command's name on to the command. */
	while ((option = getopt_long(argc, argv, "+:h", known, NULL)) == OPTION_PRINT)
		prints = true;
	if (option == 'h') {
		print_help();
		return EXIT_SUCCESS;
	}
	if (option != -1 || prints != (optind == argc)) {
		if (option != -1)
			complain_of_option(option, argv);
		else
			complain(prints ? "--print takes no command" : "name a command to run");
		return usage_error("weft run");
	}
	if (selection_make(&selection))
		return EXIT_NOT_STARTED;
	if (!prints)
		return start(&selection, argv + optind);
	print_variables(&selection);
	return EXIT_SUCCESS;
}
