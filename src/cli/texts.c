#include "cli/texts.h"

#include <search.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/complain.h"

enum { LONGEST = 1024 };

static int compare(const void *one, const void *other)
{
	return strcmp(one, other);
}

const char *text_keep(const char *text)
{
	static void *kept;
	char *copy = must(strndup(text, LONGEST));

	text_mask_controls(copy);

	char **found = must(tsearch(copy, &kept, compare));

	if (*found != copy)
		free(copy);
	return *found;
}

const char *text_vformat(const char *format, va_list arguments)
{
	char text[LONGEST];

	vsnprintf(text, sizeof(text), format, arguments);
	return text_keep(text);
}

const char *text_format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	const char *text = text_vformat(format, arguments);

	va_end(arguments);
	return text;
}
