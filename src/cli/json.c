#include "cli/json.h"

#include <assert.h>
#include <json-c/json.h>
#include <stdio.h>
#include <string.h>

#include "cli/complain.h"

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"
#define FORMAT (JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE)

/* The length of the multi-byte UTF-8 character that starts the text; 0 if it is not one. */
static int multibyte_length(const unsigned char *text)
{
	static const uint32_t smallest[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };

	if (text[0] < 0xc0 || text[0] >= 0xf8)
		return 0;

	int length = text[0] < 0xe0 ? 2 : text[0] < 0xf0 ? 3 : 4;
	uint32_t code = text[0] & (0x7f >> length);

	for (int i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	bool surrogate = code >= 0xd800 && code <= 0xdfff;

	return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

/* json-c copies bytes as they are, and a reader would refuse the whole report for one of them. */
static struct json_object *new_string(const char *text)
{
	char *valid = must(malloc(strlen(text) * strlen(REPLACEMENT_CHARACTER) + 1)), *end = valid;

	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		int length = *at < 0x80 ? 1 : multibyte_length(at);

		end = length ? mempcpy(end, at, length) : stpcpy(end, REPLACEMENT_CHARACTER);
		at += length ? length : 1;
	}
	*end = '\0';

	struct json_object *string = must(json_object_new_string(valid));

	free(valid);
	return string;
}

/* A value of NULL is null. */
static void add(struct json *json, const char *key, struct json_object *value)
{
	struct json_object *parent = json->open[json->depth - 1];

	if (key ? json_object_object_add(parent, key, value) : json_object_array_add(parent, value))
		exit_without_memory();
}

static void begin(struct json *json, const char *key, struct json_object *container)
{
	assert(json->depth < JSON_MAX_DEPTH);
	if (json->depth)
		add(json, key, container);
	json->open[json->depth++] = container;
}

void json_begin_object(struct json *json, const char *key)
{
	begin(json, key, must(json_object_new_object()));
}

void json_end_object(struct json *json)
{
	if (--json->depth)
		return;
	puts(must(json_object_to_json_string_ext(json->open[0], FORMAT)));
	json_object_put(json->open[0]);
}

void json_begin_array(struct json *json, const char *key)
{
	begin(json, key, must(json_object_new_array()));
}

void json_end_array(struct json *json)
{
	json->depth--;
}

void json_string(struct json *json, const char *key, const char *text)
{
	add(json, key, text ? new_string(text) : NULL);
}

void json_optional_string(struct json *json, const char *key, const char *text)
{
	json_string(json, key, text && text[0] ? text : NULL);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
	add(json, key, must(json_object_new_int64(value)));
}

void json_optional_integer(struct json *json, const char *key, int64_t value)
{
	add(json, key, value < 0 ? NULL : must(json_object_new_int64(value)));
}

void json_number(struct json *json, const char *key, double finite_value)
{
	char digits[32];

	snprintf(digits, sizeof(digits), "%.9g", finite_value);
	add(json, key, must(json_object_new_double_s(finite_value, digits)));
}

void json_boolean(struct json *json, const char *key, bool value)
{
	add(json, key, must(json_object_new_boolean(value)));
}
