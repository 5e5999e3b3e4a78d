#include "cli/fleet/host_file.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "base/parse.h"
#include "cli/complain.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t"

enum { MAX_FILE_MIB = 16, MAX_FILE_BYTES = MAX_FILE_MIB << 20 };

/* MPICH writes host:8. An IPv6 address has more than one colon. */
static void drop_process_count(char *host)
{
	char *colon = strchr(host, ':');
	uint64_t count;

	if (colon && parse_number(colon + 1, &count))
		*colon = '\0';
}

/* Open MPI's settings, such as slots=8 or slots = 8. */
static bool is_setting(const char *text)
{
	text += strcspn(text, BLANKS "=");
	return text[strspn(text, BLANKS)] == '=';
}

static int add_line(struct host_list *list, char *line, const char *origin)
{
	line[strcspn(line, "#")] = '\0';

	char *host = line + strspn(line, BLANKS), *end = host + strcspn(host, BLANKS);
	const char *rest = end + strspn(end, BLANKS);

	/* A second word might be another host, an alias of the first, or a count. */
	if (is_setting(host) || (*rest && !is_setting(rest)))
		return fail("%s: write one host on each line, and after it only settings such as "
			    "slots=8",
			    origin);
	*end = '\0';
	drop_process_count(host);
	return host_list_add(list, host, origin);
}

static int add_lines(struct host_list *list, char *text, const char *path)
{
	char origin[PATH_MAX + 32];

	if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		text += strlen(BYTE_ORDER_MARK);
	for (size_t number = 1; *text; number++) {
		char *line = text, *end = text + strcspn(text, "\r\n");

		text = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
		*end = '\0';
		snprintf(origin, sizeof(origin), "%s, line %zu", path, number);
		if (add_line(list, line, origin))
			return -1;
	}
	return list->names.count ? 0 : fail("%s names no host: write one on each line", path);
}

static int read_text(FILE *file, char *text, const char *path)
{
	size_t length = fread(text, 1, MAX_FILE_BYTES + 1, file);

	if (ferror(file))
		return fail("cannot read %s: %s", path, strerror(errno));
	if (memchr(text, '\0', length))
		return fail("%s is not plain text: save it as UTF-8", path);
	if (length > MAX_FILE_BYTES)
		return fail("%s is larger than %d MiB, so it is no list of hosts", path,
			    MAX_FILE_MIB);
	text[length] = '\0';
	return 0;
}

int host_file_read(struct host_list *list, const char *path)
{
	FILE *file = fopen(path, "re");

	if (!file)
		return fail("cannot read %s: %s", path, strerror(errno));

	char *text = must(malloc(MAX_FILE_BYTES + 1));
	int err = read_text(file, text, path) ? -1 : add_lines(list, text, path);

	free(text);
	fclose(file);
	return err;
}
