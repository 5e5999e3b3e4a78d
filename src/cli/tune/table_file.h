/* Writes tables in the format that the plugin reads. Calls return 0, or -1 having complained. */
#ifndef WEFT_CLI_TUNE_TABLE_FILE_H
#define WEFT_CLI_TUNE_TABLE_FILE_H

#include "base/text.h"
#include "tuner/table.h"

/* A size as the format spells it, without rounding: "1000", "64K". */
struct size_text table_file_size(uint64_t bytes);

/* Says now, and not after an hour of runs, if the file is in the way or cannot be made. */
int table_file_check(const char *path, bool may_replace);

/* The file appears whole or not at all, and only if the plugin's parser accepts it. */
int table_file_write(const char *path, bool may_replace, const char *comment, const char *instances,
		     const struct tables *tables);

#endif
