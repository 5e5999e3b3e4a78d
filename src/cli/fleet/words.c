#include "cli/fleet/words.h"

#include <ctype.h>
#include <string.h>

#include "cli/complain.h"

void words_add(struct words *words, const char *word)
{
	words_add_format(words, "%s", word);
}

void words_add_format(struct words *words, const char *format, ...)
{
	va_list arguments;

	if (words->count + 2 > words->capacity) {
		words->capacity = 2 * words->capacity + 16;
		words->items = must(reallocarray(words->items, words->capacity, sizeof(char *)));
	}
	va_start(arguments, format);
	if (vasprintf(&words->items[words->count], format, arguments) < 0)
		exit_without_memory();
	va_end(arguments);
	words->items[++words->count] = NULL;
}

void words_add_list(struct words *words, const char *const *list)
{
	while (list && *list)
		words_add(words, *list++);
}

void words_free(struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		free(words->items[i]);
	free(words->items);
	*words = (struct words){ 0 };
}

FILE *draft_begin(struct draft *draft)
{
	draft->out = must(open_memstream(&draft->text, &draft->length));
	return draft->out;
}

void words_add_draft(struct words *words, struct draft *draft)
{
	if (fclose(draft->out))
		exit_without_memory();
	words_add(words, draft->text);
	free(draft->text);
}

/* Copies one word without its quotes. Returns what follows it, or NULL if a quote stays open. */
static const char *read_word(const char *text, char *word)
{
	char quote = 0;

	for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
		if (*text == '\\' && text[1] &&
		    (!quote || (quote == '"' && strchr("\"\\$`", text[1]))))
			*word++ = *++text;
		else if (*text == quote)
			quote = 0;
		else if (!quote && (*text == '\'' || *text == '"'))
			quote = *text;
		else
			*word++ = *text;
	}
	*word = '\0';
	return quote ? NULL : text;
}

int words_split(struct words *words, const char *text)
{
	char *word = must(malloc(strlen(text) + 1));

	while (text && *text) {
		if (isspace((unsigned char)*text))
			text++;
		else if ((text = read_word(text, word)))
			words_add(words, word);
	}
	free(word);
	return text ? 0 : -1;
}

void words_print_quoted(FILE *out, const char *const *list)
{
	for (; *list; list++) {
		fputs(" '", out);
		for (const char *at = *list; *at; at++) {
			/* csh expands a ! even within quotes. */
			if (*at == '\'' || *at == '!')
				fprintf(out, "'\\%c'", *at);
			else
				fputc(*at, out);
		}
		fputc('\'', out);
	}
}
