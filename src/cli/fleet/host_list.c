#include "cli/fleet/host_list.h"

#include <inttypes.h>
#include <search.h>
#include <stdbool.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "cli/complain.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

/* A file may name a host once for each of its cores. */
enum { MAX_DIGITS = 18, MAX_REPEATS = 16 * HOST_LIST_MAX_HOSTS };

/* The functions that expand a pattern return what is wrong with it, or NULL. */
struct expansion {
	struct host_list *list;
	char name[HOST_LIST_MAX_NAME + MAX_DIGITS + 1];
};

static int compare_names(const void *one, const void *other)
{
	return strcmp(one, other);
}

static const char *add_name(struct host_list *list, const char *name)
{
	bool is_repeat = tfind(name, &list->index, compare_names);

	if (is_repeat ? ++list->repeats > MAX_REPEATS : list->names.count == HOST_LIST_MAX_HOSTS)
		return "makes the list too long: it may have 65,536 hosts";
	if (!is_repeat) {
		words_add(&list->names, name);
		if (!tsearch(list->names.items[list->names.count - 1], &list->index, compare_names))
			exit_without_memory();
	}
	return NULL;
}

/* Returns the number of its digits, or 0 if there is no number. */
static int read_number(const char **text, uint64_t *number)
{
	size_t digits = strspn(*text, DIGITS);

	*number = strtoull(*text, NULL, 10);
	*text += digits;
	return digits <= MAX_DIGITS ? (int)digits : 0;
}

static const char *expand(struct expansion *expansion, size_t length, const char *pattern);

/* `ranges` follows a [, and `rest` follows its ]. */
static const char *expand_ranges(struct expansion *expansion, size_t length, const char *ranges,
				 const char *rest)
{
	const char *problem = NULL;

	for (; ranges < rest && !problem; ranges++) {
		uint64_t first, last;
		int width = read_number(&ranges, &first);

		last = first;
		if (*ranges == '-') {
			ranges++;
			width = read_number(&ranges, &last) ? width : 0;
		}
		if (!width || (*ranges != ',' && *ranges != ']'))
			return "must have only numbers and ranges in brackets, as in gpu[01-16,20]";
		if (last < first)
			return "has a range that runs backwards: put the lower number first";
		for (uint64_t number = first; number <= last && !problem; number++) {
			int digits = snprintf(expansion->name + length, MAX_DIGITS + 1,
					      "%0*" PRIu64, width, number);

			problem = expand(expansion, length + digits, rest);
		}
	}
	return problem;
}

/* The first `length` characters of the name are settled. */
static const char *expand(struct expansion *expansion, size_t length, const char *pattern)
{
	size_t literal = strcspn(pattern, "[]");
	const char *bracket = pattern + literal, *closing = strchr(bracket, ']');

	if (length + literal > HOST_LIST_MAX_NAME)
		return "makes a name of more than 255 characters";
	memcpy(expansion->name + length, pattern, literal);
	expansion->name[length + literal] = '\0';
	if (!*bracket)
		return add_name(expansion->list, expansion->name);
	if (!closing || closing == bracket)
		return "has a bracket without its partner";
	return expand_ranges(expansion, length + literal, bracket + 1, closing + 1);
}

static const char *add_pattern(struct host_list *list, const char *pattern)
{
	struct expansion expansion = { .list = list };

	if (pattern[0] == '-')
		return "is no host name: a launcher would take it for an option";
	for (const unsigned char *at = (const unsigned char *)pattern; *at; at++)
		if (*at < ' ' || *at > '~')
			return "has a character that is invisible or not ASCII: type the name "
			       "again";
	return expand(&expansion, 0, pattern);
}

static size_t pattern_length(const char *text)
{
	size_t length = 0;

	for (bool in_brackets = false; text[length]; length++) {
		if (!in_brackets && strchr(SEPARATORS, text[length]))
			break;
		in_brackets = text[length] == '[' || (in_brackets && text[length] != ']');
	}
	return length;
}

int host_list_add(struct host_list *list, const char *text, const char *origin)
{
	const char *problem = NULL;

	while (!problem && *(text += strspn(text, SEPARATORS))) {
		char *pattern = must(strndup(text, pattern_length(text)));

		text += strlen(pattern);
		problem = add_pattern(list, pattern);
		if (problem) {
			text_mask_controls(pattern);
			complain("%s: '%.80s' %s", origin, pattern, problem);
		}
		free(pattern);
	}
	return problem ? -1 : 0;
}

static void keep_name(void *name)
{
	(void)name;
}

void host_list_free(struct host_list *list)
{
	tdestroy(list->index, keep_name);
	words_free(&list->names);
	*list = (struct host_list){ 0 };
}

/* A name, parted before the number at its end. */
struct numbered {
	const char *name;
	int stem, digits;
	uint64_t number;
};

static struct numbered part_name(const char *name)
{
	int length = (int)strlen(name), stem = length;

	while (stem && strchr(DIGITS, name[stem - 1]))
		stem--;
	if (length - stem > MAX_DIGITS)
		stem = length;
	return (struct numbered){ name, stem, length - stem, strtoull(name + stem, NULL, 10) };
}

static int compare_stems(const struct numbered *one, const struct numbered *other)
{
	int order = memcmp(one->name, other->name, MIN(one->stem, other->stem));

	return order ? order : one->stem - other->stem;
}

static int compare_numbered(const void *left, const void *right)
{
	const struct numbered *one = left, *other = right;
	int order = compare_stems(one, other);

	if (!order)
		order = one->digits - other->digits;
	return order ? order : strcmp(one->name, other->name);
}

/* Every number of a range is padded to the width of its first. */
static bool continues(const struct numbered *first, const struct numbered *next)
{
	return next->number == next[-1].number + 1 &&
	       (next->digits == first->digits || next->name[next->stem] != '0');
}

static void print_ranges(FILE *out, const struct numbered *hosts, size_t count)
{
	fprintf(out, "%.*s", hosts->stem, hosts->name);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && continues(&hosts[first], &hosts[end]);)
			end++;
		fprintf(out, "%c%s", first ? ',' : '[', hosts[first].name + hosts->stem);
		if (end - first > 1)
			fprintf(out, "-%s", hosts[end - 1].name + hosts->stem);
	}
	fputc(']', out);
}

static size_t sort_without_repeats(struct numbered *hosts, size_t count)
{
	size_t kept = 0;

	qsort(hosts, count, sizeof(*hosts), compare_numbered);
	for (size_t i = 0; i < count; i++)
		if (!kept || strcmp(hosts[i].name, hosts[kept - 1].name) != 0)
			hosts[kept++] = hosts[i];
	return kept;
}

char *host_list_fold(const char *const *names, size_t count)
{
	struct numbered *hosts = must(calloc(count + 1, sizeof(*hosts)));
	char *text;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (size_t i = 0; i < count; i++)
		hosts[i] = part_name(names[i]);
	count = sort_without_repeats(hosts, count);
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count && hosts[first].digits &&
				      !compare_stems(&hosts[first], &hosts[end]);)
			end++;
		fputs(first ? "," : "", out);
		if (end - first > 1)
			print_ranges(out, &hosts[first], end - first);
		else
			fputs(hosts[first].name, out);
	}
	free(hosts);
	if (fclose(out))
		exit_without_memory();
	return text;
}
