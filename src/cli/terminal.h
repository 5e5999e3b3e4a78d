/* Colour and progress, which only a terminal gets. A file or a pipe sees neither. */
#ifndef WEFT_CLI_TERMINAL_H
#define WEFT_CLI_TERMINAL_H

#include <stdbool.h>
#include <stdio.h>

/* Between these, a line that is too long is cut off. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum colour { COLOUR_PLAIN, COLOUR_STRONG, COLOUR_GOOD, COLOUR_WARNING, COLOUR_BAD };

/* Whether the stream is a terminal that understands escape sequences. */
bool terminal_is_smart(FILE *stream);

/* What switches standard output to the colour: "" off a terminal, or under NO_COLOR. */
const char *terminal_colour(enum colour colour);

/* Shows one line on standard error, until the next such line, a complaint, or the call below. */
void terminal_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Erases that line, whichever process showed it. Call this before printing a report. */
void terminal_progress_end(void);

#endif
