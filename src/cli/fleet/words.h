/* A list of words that grows, such as a command line. */
#ifndef WEFT_CLI_FLEET_WORDS_H
#define WEFT_CLI_FLEET_WORDS_H

#include <stddef.h>
#include <stdio.h>

/* Zeros are an empty list. It owns its words, and once it has any, NULL follows the last. */
struct words {
	char **items;
	size_t count, capacity;
};

void words_add(struct words *words, const char *word);
void words_add_format(struct words *words, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* The list ends with NULL, or is NULL. */
void words_add_list(struct words *words, const char *const *list);
#define words_add_each(words, ...) words_add_list(words, (const char *[]){ __VA_ARGS__, NULL })
void words_free(struct words *words);

static inline const char *const *words_list(const struct words *words)
{
	return (const char *const *)words->items;
}

/* A word that is printed piece by piece. It must not move until it has been added to a list. */
struct draft {
	FILE *out;
	char *text;
	size_t length;
};

FILE *draft_begin(struct draft *draft);
void words_add_draft(struct words *words, struct draft *draft);

/*
 * Splits at spaces, honouring quotes and backslashes as a shell does, but expands nothing.
 * Returns -1 if a quote is left open.
 */
int words_split(struct words *words, const char *text);

/* Prints each word after a space, quoted so that a shell reads it back unchanged. */
void words_print_quoted(FILE *out, const char *const *list);

#endif
