/*
 * Preloaded: a path under /sys that exists in the tree at SYSFS_PATH is taken from there.
 * That gives a plugin the PCI paths and instance name it would find on the real machine.
 * The tree holds /dev/infiniband too, as dev/infiniband.
 */
#undef _FORTIFY_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SYS "/sys"
#define NODES "/dev/infiniband/"
#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define REDIRECTED(path) redirect(path, (char[PATH_MAX]){ 0 })

static const char *redirect(const char *path, char *buffer)
{
	const char *root = getenv("SYSFS_PATH");
	int saved_errno = errno, missing;

	if (root && path && !strncmp(path, NODES, strlen(NODES)) &&
	    snprintf(buffer, PATH_MAX, "%s%s", root, path) < PATH_MAX)
		return buffer;
	if (!root || !path || strncmp(path, SYS "/", sizeof(SYS)) != 0 ||
	    snprintf(buffer, PATH_MAX, "%s%s", root, path + strlen(SYS)) >= PATH_MAX)
		return path;
	missing = faccessat(AT_FDCWD, buffer, F_OK, 0);
	errno = saved_errno;
	return missing ? path : buffer;
}

#define WRAP_OPEN(name)                                                    \
	int name(const char *path, int flags, ...)                         \
	{                                                                  \
		mode_t mode = 0;                                           \
		va_list args;                                              \
		va_start(args, flags);                                     \
		if ((flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE) \
			mode = va_arg(args, mode_t);                       \
		va_end(args);                                              \
		return REAL(name)(REDIRECTED(path), flags, mode);          \
	}

WRAP_OPEN(open)
WRAP_OPEN(open64)

FILE *fopen(const char *path, const char *mode)
{
	return REAL(fopen)(REDIRECTED(path), mode);
}

FILE *fopen64(const char *path, const char *mode)
{
	return REAL(fopen64)(REDIRECTED(path), mode);
}

DIR *opendir(const char *path)
{
	return REAL(opendir)(REDIRECTED(path));
}

int access(const char *path, int mode)
{
	return REAL(access)(REDIRECTED(path), mode);
}

int stat(const char *path, struct stat *result)
{
	return REAL(stat)(REDIRECTED(path), result);
}

ssize_t readlink(const char *path, char *result, size_t size)
{
	return REAL(readlink)(REDIRECTED(path), result, size);
}

/* The answer names /sys again, not the stand-in tree. */
char *realpath(const char *path, char *result)
{
	char buffer[PATH_MAX], resolved[PATH_MAX];
	const char *root = getenv("SYSFS_PATH");

	if (!root || redirect(path, buffer) == path)
		return REAL(realpath)(path, result);
	if (!REAL(realpath)(buffer, resolved))
		return NULL;
	snprintf(buffer, sizeof(buffer), SYS "%s", resolved + strlen(root));
	return result ? memcpy(result, buffer, strlen(buffer) + 1) : strdup(buffer);
}

/* What _FORTIFY_SOURCE turns realpath into. */
char *__realpath_chk(const char *path, char *result, size_t size);

char *__realpath_chk(const char *path, char *result, size_t size)
{
	return realpath(path, result);
}
