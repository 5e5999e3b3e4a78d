#include "cli/report_command.h"

#include <getopt.h>
#include <stdio.h>

#include "cli/complain.h"

int report_command_run(const struct report_command *command, int argc, char **argv)
{
	enum { OPTION_JSON = 256 };
	static const struct option options[] = {
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	bool as_json = false;
	int option;

	while ((option = getopt_long(argc, argv, ":h", options, NULL)) == OPTION_JSON)
		as_json = true;
	if (option == 'h') {
		printf("Usage: %s [--json]\n\n%s\n\n  --json  print the report as JSON\n",
		       command->name, command->description);
		return EXIT_SUCCESS;
	}
	if (option == -1 && optind == argc)
		return command->report(as_json);
	if (option == -1)
		complain("unexpected argument %s", argv[optind]);
	else
		complain_of_option(option, argv);
	return usage_error(command->name);
}
