/* How NCCL is handed a generated topology. */
#include "nccl/topology_file.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "unit/unit.h"

#define VARIABLE "NCCL_TOPO_FILE"
#define XML "<system version=\"1\"/>"
#define ANCESTORS_FILE "/proc/0/fd/././9"

/* The new value of the variable, or NULL if it is to stay. */
static const char *chosen(const char *xml, const char *value)
{
	static struct host host;

	host.nccl_topology = xml;
	if (value)
		setenv(VARIABLE, value, 1);

	const char *assignment = topology_file_assignment(&host);

	unsetenv(VARIABLE);
	return assignment ? assignment + strlen(VARIABLE "=") : NULL;
}

static bool holds_xml(const char *path)
{
	char text[64];

	return path && text_read_line(path, text, sizeof(text)) && !strcmp(text, XML);
}

UNIT_TEST(topology_file_has_no_name_on_disk_and_reads_alike_each_time)
{
	const char *path = chosen(XML, NULL);
	struct stat file;

	EXPECT(holds_xml(path) && holds_xml(path));
	if (!path)
		return;
	EXPECT(!stat(path, &file) && file.st_nlink == 0);

	int fd = open(path, O_WRONLY | O_CLOEXEC);

	EXPECT(write(fd, "x", 1) < 0);
	close(fd);
}

UNIT_TEST(another_program_can_read_the_topology_file_that_it_inherits)
{
	const char *arguments[] = { "grep", "-qxF", XML, chosen(XML, NULL), NULL };
	int status = -1;
	pid_t child;

	if (arguments[3] && !posix_spawnp(&child, "grep", NULL, NULL, (char **)arguments, environ))
		waitpid(child, &status, 0);
	EXPECT(status == 0);
}

UNIT_TEST(an_ancestors_topology_file_is_never_kept)
{
	const char *unneeded = chosen(NULL, ANCESTORS_FILE);

	EXPECT(unneeded && strncmp(unneeded, "/proc/", strlen("/proc/")) != 0);
	EXPECT(holds_xml(chosen(XML, ANCESTORS_FILE)));
}

UNIT_TEST(the_users_topology_file_is_never_replaced)
{
	EXPECT(!chosen(XML, "/dev/null") && !unit_warning()[0]);
	EXPECT(!chosen(NULL, NULL));
	EXPECT(holds_xml(chosen(XML, "")));
}

UNIT_TEST(topology_file_that_is_gone_is_replaced_with_a_warning)
{
	const char *unset_by_parent = chosen(NULL, ANCESTORS_FILE);

	EXPECT(unset_by_parent && holds_xml(chosen(XML, unset_by_parent)) && !unit_warning()[0]);
	EXPECT(holds_xml(chosen(XML, "/proc/0/p4d-24xl-topo.xml")));
	EXPECT(strstr(unit_warning(), "p4d-24xl-topo.xml\" cannot be read"));
}
