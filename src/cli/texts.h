/* Texts that last until the command ends. They are free of control characters. */
#ifndef WEFT_CLI_TEXTS_H
#define WEFT_CLI_TEXTS_H

#include <stdarg.h>

/* Equal texts have the same address, so a large job keeps each once, and == compares them. */
const char *text_keep(const char *text);

const char *text_format(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *text_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0)));

#endif
