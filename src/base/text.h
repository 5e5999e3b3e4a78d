#ifndef WEFT_BASE_TEXT_H
#define WEFT_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

struct size_text {
	char text[24];
};

/* "512 B", "1.5 MiB". The result lasts to the end of the calling expression. */
struct size_text text_of_size(size_t bytes);

/* Replaces control characters, so that the text can neither forge a line nor drive a terminal. */
void text_mask_controls(char *text);

/* Reads the first line of a small file, as in sysfs, without its newline. */
bool text_read_line(const char *path, char *line, size_t size);

#endif
