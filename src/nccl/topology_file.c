#include "nccl/topology_file.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/environment.h"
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

/* NCCL passes over a file that it cannot read. Scripts often name aws-ofi-nccl's, now removed. */
static bool user_has_a_file(const char *named)
{
	const char *path = named ? named : NCCL_DEFAULT_FILE;

	if (!access(path, R_OK)) {
		log_note("NCCL reads the topology in %.200s, and not the one of weft topo --nccl.",
			 path);
		return true;
	}
	if (strcmp(path, NCCL_DEFAULT_FILE) != 0)
		log_warn(VARIABLE "=\"%.200s\" cannot be read (%m), so weft describes this host's "
				  "NICs instead. Fix: correct or unset " VARIABLE ".",
			 path);
	return false;
}

static const char *choose(const char *xml)
{
	const char *value = environment_get(VARIABLE);
	bool is_generated = value && !fnmatch(GENERATED_PATH("*", "*"), value, FNM_PATHNAME);

	if (xml && !user_has_a_file(is_generated ? NULL : value)) {
		if (assignment[0] || create_file(xml))
			return assignment;
		log_warn("cannot make a topology file in memory (%m), so NCCL will misjudge this "
			 "host's NICs. Fix: save what weft topo --nccl prints, and name that file "
			 "in " VARIABLE ".");
	}
	/* This is as good as unsetting the variable. */
	return is_generated ? VARIABLE "=" NCCL_DEFAULT_FILE : NULL;
}

const char *topology_file_assignment(const struct host *host)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);

	const char *result = choose(host->nccl_topology);

	pthread_mutex_unlock(&lock);
	return result;
}
