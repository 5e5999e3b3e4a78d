/*
 * Builds a report with json-c, from the outside in, and prints it to standard output when its
 * outermost object ends. A key is NULL inside an array. Without memory the command exits.
 */
#ifndef WEFT_CLI_JSON_H
#define WEFT_CLI_JSON_H

#include <stdbool.h>
#include <stdint.h>

enum { JSON_MAX_DEPTH = 8 };

struct json {
	struct json_object *open[JSON_MAX_DEPTH];
	int depth;
};

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

/* NULL becomes null, and each byte that is not valid UTF-8 becomes U+FFFD. */
void json_string(struct json *json, const char *key, const char *text);
/* The same, but the empty text becomes null too. */
void json_optional_string(struct json *json, const char *key, const char *text);
void json_integer(struct json *json, const char *key, int64_t value);
/* A negative value becomes null. */
void json_optional_integer(struct json *json, const char *key, int64_t value);
void json_number(struct json *json, const char *key, double finite_value);
void json_boolean(struct json *json, const char *key, bool value);

#endif
