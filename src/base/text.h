#ifndef WEFT_BASE_TEXT_H
#define WEFT_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>

struct size_text {
	char text[24];
};

/* "512 B", "1.5 MiB". The result lasts to the end of the calling expression. */
struct size_text text_of_size(size_t bytes);

struct host_text {
	char text[64];
};

/* This host's name, padded with zeros. It lasts as long as the above. */
struct host_text text_of_host(void);

struct advice_text {
	char text[160];
};

/* After -ENOMEM from a NIC: a sentence on the locked-memory limit, if there is one, or else "". */
struct advice_text text_of_locked_memory(int error);

enum { TEXT_MAX_COMPARED = 80 };

/* How many characters must be added, dropped or changed to turn one into the other, in any case. */
size_t text_distance(const char *one, const char *other);

void text_to_lower_case(char *text);

/* Replaces control characters, so that the text can neither forge a line nor drive a terminal. */
void text_mask_controls(char *text);

/* Reads the first line of a small file, as in sysfs, without its newline. */
bool text_read_line(const char *path, char *line, size_t size);

#endif
