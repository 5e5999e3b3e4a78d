#include "cli/terminal.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

#define ERASE_TO_END "\033[K"

bool terminal_is_smart(FILE *stream)
{
	const char *type = getenv("TERM");

	return type && type[0] && strcmp(type, "dumb") != 0 && isatty(fileno(stream));
}

const char *terminal_colour(enum colour colour)
{
	static const char *const sequences[] = {
		[COLOUR_PLAIN] = "\033[0m",  [COLOUR_STRONG] = "\033[1m",
		[COLOUR_GOOD] = "\033[32m",  [COLOUR_WARNING] = "\033[33m",
		[COLOUR_BAD] = "\033[1;31m",
	};
	const char *refusal = getenv("NO_COLOR");

	return (refusal && refusal[0]) || !terminal_is_smart(stdout) ? "" : sequences[colour];
}

/* The cursor goes back to the start of the line, so erasing it needs no state. */
void terminal_progress(const char *format, ...)
{
	char text[256];
	va_list arguments;

	if (!terminal_is_smart(stderr))
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	text_mask_controls(text);
	fprintf(stderr, ERASE_TO_END WRAP_OFF "%s" WRAP_ON "\r", text);
}

void terminal_progress_end(void)
{
	if (terminal_is_smart(stderr))
		fputs(ERASE_TO_END, stderr);
}
