#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/macros.h"

struct size_text text_of_size(size_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	struct size_text result;
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 1024 && unit + 1 < LENGTH(units); unit++)
		value /= 1024;
	snprintf(result.text, sizeof(result.text), "%.4g %s", value, units[unit]);
	return result;
}

struct advice_text text_of_locked_memory(int error)
{
	struct advice_text result = { "" };
	struct rlimit limit;

	if (error == -ENOMEM && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		snprintf(result.text, sizeof(result.text),
			 " This process's locked-memory limit is %s, which may be the cause: set "
			 "ulimit "
			 "-l unlimited (Docker: --ulimit memlock=-1).",
			 text_of_size(limit.rlim_cur).text);
	return result;
}

struct host_text text_of_host(void)
{
	struct host_text result = { "" };

	gethostname(result.text, sizeof(result.text) - 1);
	return result;
}

size_t text_distance(const char *one, const char *other)
{
	size_t length = strnlen(other, TEXT_MAX_COMPARED);
	size_t to_prefix[TEXT_MAX_COMPARED + 1]; /* from what has been read of `one` */

	for (size_t i = 0; i <= length; i++)
		to_prefix[i] = i;
	for (; *one; one++) {
		size_t diagonal = to_prefix[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t changed = diagonal + (tolower((unsigned char)*one) !=
						     tolower((unsigned char)other[i - 1]));

			diagonal = to_prefix[i];
			to_prefix[i] = MIN(changed, MIN(to_prefix[i], to_prefix[i - 1]) + 1);
		}
	}
	return to_prefix[length];
}

void text_to_lower_case(char *text)
{
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
}

void text_mask_controls(char *text)
{
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			*text = '?';
}

bool text_read_line(const char *path, char *line, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return false;

	ssize_t length = read(fd, line, size - 1);

	close(fd);
	if (length <= 0)
		return false;
	line[length] = '\0';
	line[strcspn(line, "\n")] = '\0';
	return true;
}
