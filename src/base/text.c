#include "base/text.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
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
