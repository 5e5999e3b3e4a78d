#include "nccl/topology_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"

#define VARIABLE "NCCL_TOPO_FILE"
#define NCCL_DEFAULT_FILE "/var/run/nvidia-topologyd/virtualTopology.xml"

/*
 * Children inherit the variable but not the descriptor. So the path names this process, since
 * "self" would lead a child to some file of its own; and its idle dots tell it from a user's path.
 */
#define GENERATED_PATH(process, descriptor) "/proc/" process "/fd/././" descriptor

static char assignment[64];

/* NCCL opens the file again for each communicator, so it is never closed. */
static bool create_file(const char *xml)
{
	/* Not getpid(): /proc may belong to another PID namespace. */
	char process[16] = "";

	if (readlink("/proc/self", process, sizeof(process) - 1) < 0)
		return false;

	int fd = memfd_create("weft-topology", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0)
		return false;
	if (dprintf(fd, "%s", xml) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)) {
		int cause = errno;

		close(fd);
		errno = cause;
		return false;
	}
	snprintf(assignment, sizeof(assignment), VARIABLE "=" GENERATED_PATH("%s", "%d"), process,
		 fd);
	return true;
}

static const char *choose(const char *xml)
{
	const char *value = getenv(VARIABLE);
	bool is_generated = value && !fnmatch(GENERATED_PATH("*", "*"), value, FNM_PATHNAME);
	/* NCCL passes over a missing file, so this is as good as unsetting the variable. */
	const char *without_ours = is_generated ? VARIABLE "=" NCCL_DEFAULT_FILE : NULL;
	const char *users = value && *value && !is_generated ? value : NULL;

	if (!xml)
		return without_ours;
	if (!users && !access(NCCL_DEFAULT_FILE, R_OK))
		users = NCCL_DEFAULT_FILE;
	if (users && access(users, R_OK))
		log_warn(VARIABLE "=\"%.200s\" cannot be read (%m), so NCCL will misjudge this "
				  "host's NICs. Fix: unset " VARIABLE ", and weft describes them.",
			 users);
	else if (users)
		log_note("NCCL reads the topology in %.200s, and not the one of weft topo --nccl.",
			 users);
	else if (assignment[0] || create_file(xml))
		return assignment;
	else
		log_warn("cannot make a topology file in memory (%m), so NCCL will misjudge this "
			 "host's NICs. Fix: save what weft topo --nccl prints, and name that file "
			 "in " VARIABLE ".");
	return without_ours;
}

const char *topology_file_assignment(const struct host *host)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	const char *result = choose(host->nccl_topology);

	pthread_mutex_unlock(&lock);
	return result;
}
