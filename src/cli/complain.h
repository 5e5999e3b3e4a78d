/* How the command reports trouble: a line on standard error, and an exit status. */
#ifndef WEFT_CLI_COMPLAIN_H
#define WEFT_CLI_COMPLAIN_H

#include <stdarg.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

/* Names this process in its later lines. The text must stay valid. */
void complain_as(const char *speaker);

void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
void vcomplain(const char *label, const char *format, va_list arguments)
	__attribute__((format(printf, 2, 0)));

/* A function that returns -1 has said why, so its callers only pass that on. */
#define fail(...) (complain(__VA_ARGS__), -1)

_Noreturn void exit_without_memory(void);

/* The result of an allocation that the command cannot go on without. */
#define must(allocation) ((allocation) ?: (exit_without_memory(), NULL))

/* Explains what getopt_long, given an option string that starts with ':', has just refused. */
void complain_of_option(int refusal, char **argv);

/* Points to the help of a command such as "weft perf", and returns EXIT_USAGE. */
int usage_error(const char *command);

#endif
