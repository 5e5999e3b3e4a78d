/* Values as people type them: any letter case, and stray spaces around. */
#ifndef WEFT_BASE_PARSE_H
#define WEFT_BASE_PARSE_H

#include <stdbool.h>
#include <stdint.h>

/* A decimal number without a sign. */
bool parse_number(const char *text, uint64_t *number);

/* 8192, 8k, 8 KB or 8KiB, up to G. All units are powers of 1024. */
bool parse_size(const char *text, uint64_t *bytes);

/* 1, true, yes or on, and their opposites. */
bool parse_switch(const char *text, uint64_t *on);

bool parse_is_word(const char *text, const char *word);

#endif
