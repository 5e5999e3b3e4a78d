#include "cli/json.h"

#include <inttypes.h>
#include <stdio.h>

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

static void put_quoted(const char *text)
{
	putchar('"');
	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		int length = multibyte_length(at);

		if (length)
			fwrite(at, 1, length, stdout);
		else if (*at >= 0x80)
			fputs("\\ufffd", stdout);
		else if (*at < ' ')
			printf("\\u%04x", *at);
		else if (*at == '"' || *at == '\\')
			printf("\\%c", *at);
		else
			putchar(*at);
		at += length ? length : 1;
	}
	putchar('"');
}

static void new_line(const struct json *json)
{
	printf("\n%*s", 2 * json->depth, "");
}

static void begin_value(struct json *json, const char *key)
{
	if (json->after_value)
		putchar(',');
	if (json->depth)
		new_line(json);
	if (key) {
		put_quoted(key);
		fputs(": ", stdout);
	}
	json->after_value = true;
}

static void begin_container(struct json *json, const char *key, char bracket)
{
	begin_value(json, key);
	putchar(bracket);
	json->depth++;
	json->after_value = false;
}

static void end_container(struct json *json, char bracket)
{
	json->depth--;
	if (json->after_value)
		new_line(json);
	putchar(bracket);
	if (!json->depth)
		putchar('\n');
	json->after_value = true;
}

void json_begin_object(struct json *json, const char *key)
{
	begin_container(json, key, '{');
}

void json_end_object(struct json *json)
{
	end_container(json, '}');
}

void json_begin_array(struct json *json, const char *key)
{
	begin_container(json, key, '[');
}

void json_end_array(struct json *json)
{
	end_container(json, ']');
}

void json_string(struct json *json, const char *key, const char *text)
{
	begin_value(json, key);
	if (text)
		put_quoted(text);
	else
		fputs("null", stdout);
}

void json_optional_string(struct json *json, const char *key, const char *text)
{
	json_string(json, key, text && text[0] ? text : NULL);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
	begin_value(json, key);
	printf("%" PRId64, value);
}

void json_number(struct json *json, const char *key, double finite_value)
{
	begin_value(json, key);
	printf("%.9g", finite_value);
}

void json_boolean(struct json *json, const char *key, bool value)
{
	begin_value(json, key);
	fputs(value ? "true" : "false", stdout);
}
