/*
 * Reads the report of another weft command, and trusts nothing in it. A field that is missing, or
 * of another type, reads as empty. So does every field of NULL.
 */
#ifndef WEFT_CLI_JSON_READER_H
#define WEFT_CLI_JSON_READER_H

#include <json-c/json.h>
#include <stdbool.h>

/*
 * The first object that begins a line of the text, for json_object_put; or NULL. What stands around
 * it is ignored, since a login shell or a launcher may print something of its own.
 */
struct json_object *json_find_report(const char *text, size_t length);
/* The same, and moves the text on to what follows the object. */
struct json_object *json_next_report(const char **text, size_t *length);

struct json_object *json_field(const struct json_object *object, const char *key);

/* Never NULL. It may hold control characters. */
const char *json_text(const struct json_object *object, const char *key);
/* A finite number, or else `otherwise`. */
double json_real(const struct json_object *object, const char *key, double otherwise);
/* A whole number from 0 to INT32_MAX, or else -1. */
int json_count(const struct json_object *object, const char *key);
bool json_is_true(const struct json_object *object, const char *key);

size_t json_length(const struct json_object *array);
/* NULL past the end, and for an element that is null. */
struct json_object *json_at(const struct json_object *array, size_t index);

#endif
