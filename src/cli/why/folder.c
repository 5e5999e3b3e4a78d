/* Parsing takes nearly all the time, so threads do it. They add the files in order of their names.
 */
#include "cli/why/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/array.h"
#include "cli/json_reader.h"
#include "cli/terminal.h"

enum { MAX_FILE = 64 << 20, MAX_THREADS = 4 };

struct folder {
	struct cluster *cluster;
	int fd, count;
	struct dirent **entries;
	atomic_int begun;
	pthread_mutex_t lock;
	pthread_cond_t has_added;
	int added;
};

struct file {
	int error;
	struct json_object *
		*reports; /* those of several hosts may have been appended; NULL for rubbish */
	size_t count;
};

/* As PowerShell saves what a command prints. Takes the text, and returns another for free(). */
static char *from_utf16(char *text, size_t *length)
{
	size_t left = *length, room = 2 * left;
	char *converted = must(malloc(room)), *in = text, *out = converted;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if (converter != (iconv_t)-1) {
		iconv(converter, &in, &left, &out, &room);
		iconv_close(converter);
	}
	*length = (size_t)(out - converted);
	free(text);
	return converted;
}

static void parse(struct file *file, const char *text, size_t length)
{
	struct json_object *report;

	do {
		report = json_next_report(&text, &length);
		file->reports =
			array_grow(file->reports, file->count, sizeof(struct json_object *));
		file->reports[file->count++] = report;
	} while (report && length && (*text == '{' || memmem(text, length, "\n{", 2)));
}

static void read_whole(struct file *file, int fd, size_t size)
{
	char *text = must(malloc(size + 1));
	ssize_t got = read(fd, text, size);
	size_t length = (size_t)got;

	if (got >= 2 && (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2)))
		text = from_utf16(text, &length);
	if (got < 0)
		file->error = errno;
	else
		parse(file, text, length);
	free(text);
}

static struct file load(int folder, const char *name)
{
	int fd = openat(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct file file = { 0 };
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		file.error = errno;
	else if (S_ISREG(status.st_mode) && status.st_size > MAX_FILE)
		file.error = EFBIG;
	else if (S_ISREG(status.st_mode))
		read_whole(&file, fd, (size_t)status.st_size);
	if (fd >= 0)
		close(fd);
	return file;
}

static void add_in_turn(struct folder *folder, int index, const struct file *file)
{
	const char *name = folder->entries[index]->d_name;

	pthread_mutex_lock(&folder->lock);
	while (folder->added != index)
		pthread_cond_wait(&folder->has_added, &folder->lock);
	terminal_progress("reading report %d of %d", index + 1, folder->count);
	if (file->error)
		cluster_add_failure(folder->cluster, name,
				    file->error == EFBIG ? "the file is larger than 64 MiB"
							 : strerror(file->error));
	for (size_t i = 0; i < file->count; i++)
		cluster_add_report(folder->cluster, NULL, name, file->reports[i]);
	folder->added++;
	pthread_cond_broadcast(&folder->has_added);
	pthread_mutex_unlock(&folder->lock);
}

static void *work(void *argument)
{
	struct folder *folder = argument;

	for (int index; (index = folder->begun++) < folder->count;) {
		struct file file = load(folder->fd, folder->entries[index]->d_name);

		add_in_turn(folder, index, &file);
		for (size_t i = 0; i < file.count; i++)
			json_object_put(file.reports[i]);
		free(file.reports);
	}
	return NULL;
}

static void read_all(struct folder *folder)
{
	pthread_t threads[MAX_THREADS - 1];
	size_t started = 0;

	while (started < LENGTH(threads) && !pthread_create(&threads[started], NULL, work, folder))
		started++;
	work(folder);
	while (started)
		pthread_join(threads[--started], NULL);
	for (int i = 0; i < folder->count; i++)
		free(folder->entries[i]);
	free(folder->entries);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

int folder_read(struct cluster *cluster, const char *path)
{
	struct folder folder = { cluster, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .has_added = PTHREAD_COND_INITIALIZER };

	folder.count =
		folder.fd < 0 ? -1
			      : scandirat(folder.fd, ".", &folder.entries, is_visible, versionsort);
	if (folder.count < 0)
		complain("cannot read the folder %s: %s", path, strerror(errno));
	else
		read_all(&folder);
	if (folder.fd >= 0)
		close(folder.fd);
	if (folder.count >= 0 && !cluster->node_count)
		return fail("%s has no files. Save the output of 'weft stats --json' there, in one "
			    "file "
			    "for each host",
			    path);
	return folder.count < 0 ? -1 : 0;
}
