/* Reads tables from their text. */
#ifndef WEFT_TUNER_TABLE_TEXT_H
#define WEFT_TUNER_TABLE_TEXT_H

#include "tuner/table.h"

struct table_text {
	const char *name; /* for messages */
	const char *bytes;
	size_t length;
};

struct table_filter {
	const char *instance_name;
	bool without_channels;
};

/* Checks all tables, and keeps those that pass the filter. False after a warning. */
bool tables_parse(struct tables *tables, struct table_text text, struct table_filter filter);

/* The format's words. A method that it cannot name has NULL, and serves no collective. */
const char *topic_name(enum topic topic);
const char *collective_name(enum collective collective);
const char *method_name(uint32_t method);
bool method_serves(uint32_t method, enum collective collective);

#endif
