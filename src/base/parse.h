/* Values as people type them: any letter case, and stray spaces around. */
#ifndef WEFT_BASE_PARSE_H
#define WEFT_BASE_PARSE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A decimal number without a sign. */
bool parse_number(const char *text, uint64_t *number);

/* 8192, 8k, 8 KB or 8KiB, up to G. All units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* 1, true, yes or on, and their opposites. */
bool parse_switch(const char *text, uint64_t *on);

/* 75, 75.0 or 75 us. The fraction is dropped. */
bool parse_microseconds(const char *text, uint64_t *us);

/* Copies it without the spaces around. False if it does not fit. */
bool parse_text(const char *text, char *copy, size_t size);

bool parse_is_word(const char *text, const char *word);

/* Whether a list, parted by commas or semicolons, has an item that matches. * is a wildcard. */
bool parse_lists(const char *list, const char *word);

#endif
