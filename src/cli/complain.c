#include "cli/complain.h"

#include <getopt.h>
#include <limits.h>
#include <stdio.h>

#include "cli/terminal.h"

static const char *current_speaker = "weft";

void complain_as(const char *speaker)
{
	current_speaker = speaker;
}

void vcomplain(const char *label, const char *format, va_list arguments)
{
	char text[2048];

	terminal_progress_end();
	/* One write, so that the lines of two processes do not mix. */
	vsnprintf(text, sizeof(text), format, arguments);
	fprintf(stderr, "%s: %s%s\n", current_speaker, label, text);
}

void complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vcomplain("", format, arguments);
	va_end(arguments);
}

void exit_without_memory(void)
{
	complain("out of memory");
	exit(EXIT_FAILURE);
}

void complain_of_option(int refusal, char **argv)
{
	if (refusal == ':')
		complain("%s needs a value", argv[optind - 1]);
	else if (optopt > 0 && optopt <= UCHAR_MAX && optopt != 'h')
		complain("unknown option -%c", optopt);
	else
		complain("unknown option %s", argv[optind - 1]);
}

int usage_error(const char *command)
{
	fprintf(stderr, "Try '%s --help'.\n", command);
	return EXIT_USAGE;
}
