#include "base/parse.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "base/macros.h"

#define SPACES " \t\r\n"

static const char *skip_spaces(const char *text)
{
	return text + strspn(text, SPACES);
}

bool parse_is_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	text = skip_spaces(text);
	return !strncasecmp(text, word, length) && !*skip_spaces(text + length);
}

/* Returns what follows the digits; NULL if there are none, or too many. */
static const char *read_digits(const char *text, uint64_t *number)
{
	const char *start = skip_spaces(text);

	*number = 0;
	for (text = start; *text >= '0' && *text <= '9'; text++)
		if (__builtin_mul_overflow(*number, 10, number) ||
		    __builtin_add_overflow(*number, *text - '0', number))
			return NULL;
	return text == start ? NULL : text;
}

bool parse_number(const char *text, uint64_t *number)
{
	const char *rest = read_digits(text, number);

	return rest && !*skip_spaces(rest);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char *const units[][3] = {
		{ "", "B", "bytes" },
		{ "K", "KB", "KiB" },
		{ "M", "MB", "MiB" },
		{ "G", "GB", "GiB" },
	};
	const char *rest = read_digits(text, bytes);

	for (size_t power = 0; rest && power < LENGTH(units); power++)
		for (size_t i = 0; i < LENGTH(units[power]); i++)
			if (parse_is_word(rest, units[power][i]))
				return !__builtin_mul_overflow(*bytes, UINT64_C(1) << (10 * power),
							       bytes);
	return false;
}

bool parse_switch(const char *text, uint64_t *on)
{
	static const char *const words[] = { "0", "1", "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < LENGTH(words); i++)
		if (parse_is_word(text, words[i])) {
			*on = i % 2;
			return true;
		}
	return false;
}

bool parse_microseconds(const char *text, uint64_t *us)
{
	const char *rest = read_digits(text, us);

	if (rest && *rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	return rest && (parse_is_word(rest, "") || parse_is_word(rest, "us"));
}

static bool copy_trimmed(const char *text, const char *end, char *copy, size_t size)
{
	while (text < end && strchr(SPACES, *text))
		text++;
	while (text < end && strchr(SPACES, end[-1]))
		end--;
	if ((size_t)(end - text) >= size)
		return false;
	*(char *)mempcpy(copy, text, (size_t)(end - text)) = '\0';
	return true;
}

bool parse_text(const char *text, char *copy, size_t size)
{
	return copy_trimmed(text, text + strlen(text), copy, size);
}

bool parse_lists(const char *list, const char *word)
{
	for (const char *end; *list; list = end + (*end != '\0')) {
		char item[64];

		end = list + strcspn(list, ",;");
		if (copy_trimmed(list, end, item, sizeof(item)) &&
		    !fnmatch(item, word, FNM_CASEFOLD))
			return true;
	}
	return false;
}
