#include "cli/json_reader.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "cli/complain.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct json_object *json_next_report(const char **rest, size_t *left)
{
	const char *text = *rest;
	size_t length = *left;
	const char *end = text + length, *start = text;

	if (length >= strlen(BYTE_ORDER_MARK) &&
	    !memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		start += strlen(BYTE_ORDER_MARK);
	if (start == end || *start != '{') {
		start = length ? memmem(text, length, "\n{", 2) : NULL;
		if (!start)
			return NULL;
	}
	if (end - start > INT_MAX)
		return NULL;

	struct json_tokener *tokener = must(json_tokener_new());
	struct json_object *report = json_tokener_parse_ex(tokener, start, (int)(end - start));

	if (report) {
		*rest = start + tokener->char_offset;
		*left = (size_t)(end - *rest);
	}
	json_tokener_free(tokener);
	return report;
}

struct json_object *json_find_report(const char *text, size_t length)
{
	return json_next_report(&text, &length);
}

struct json_object *json_field(const struct json_object *object, const char *key)
{
	struct json_object *value = NULL;

	json_object_object_get_ex(object, key, &value);
	return value;
}

const char *json_text(const struct json_object *object, const char *key)
{
	struct json_object *value = json_field(object, key);

	return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

double json_real(const struct json_object *object, const char *key, double otherwise)
{
	const struct json_object *value = json_field(object, key);
	bool is_number = json_object_is_type(value, json_type_double) ||
			 json_object_is_type(value, json_type_int);

	return is_number && isfinite(json_object_get_double(value)) ? json_object_get_double(value)
								    : otherwise;
}

int json_count(const struct json_object *object, const char *key)
{
	const struct json_object *value = json_field(object, key);
	int64_t count =
		json_object_is_type(value, json_type_int) ? json_object_get_int64(value) : -1;

	return count >= 0 && count <= INT32_MAX ? (int)count : -1;
}

bool json_is_true(const struct json_object *object, const char *key)
{
	const struct json_object *value = json_field(object, key);

	return json_object_is_type(value, json_type_boolean) && json_object_get_boolean(value);
}

size_t json_length(const struct json_object *array)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

struct json_object *json_at(const struct json_object *array, size_t index)
{
	return index < json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}
