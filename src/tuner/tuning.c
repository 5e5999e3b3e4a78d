#include "tuner/tuning.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/environment.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/parse.h"
#include "tuner/builtin.h"
#include "tuner/table_text.h"

enum { MAX_FILE = 1 << 20 };

static const char *const channel_variables[] = {
	"NCCL_MIN_NCHANNELS", "NCCL_MAX_NCHANNELS", "NCCL_MIN_NRINGS",
	"NCCL_MAX_NRINGS",    "NCCL_MIN_CTAS",      "NCCL_MAX_CTAS",
};

static struct tables in_force;
static uint32_t hash_in_force;

const struct tables *tuning_tables(void)
{
	return &in_force;
}

uint32_t tuning_hash(void)
{
	return hash_in_force;
}

static uint32_t hash_of(const struct tables *tables)
{
	uint32_t parts[] = {
		hash_bytes(tables->tables, tables->count * sizeof(struct table)),
		hash_bytes(tables->rows, tables->row_count * sizeof(struct row)),
	};
	uint32_t hash = hash_bytes(parts, sizeof(parts));

	return tables->count ? MAX(hash, 1) : 0;
}

static bool user_chose_channels(void)
{
	for (size_t i = 0; i < LENGTH(channel_variables); i++)
		if (environment_get(channel_variables[i]))
			return true;
	return false;
}

/*
 * "simple" is what weft sets itself, what its children inherit, and what old scripts carry. It
 * chooses no algorithm, and NCCL rules the other protocols out.
 */
const char *tuning_overruled_by(void)
{
	const char *protocols = environment_get("NCCL_PROTO");

	if (environment_get("NCCL_ALGO"))
		return "NCCL_ALGO";
	return protocols && !parse_is_word(protocols, "simple") ? "NCCL_PROTO" : NULL;
}

static enum status refuse_file(const char *path, const char *reason)
{
	log_warn("cannot read WEFT_TUNER_FILE=\"%.400s\": %s. Fix: name a tuner's file that every "
		 "host can read, or unset it.",
		 path, reason);
	return STATUS_USAGE;
}

static enum status load_open_file(int fd, const char *path, struct table_filter filter)
{
	struct stat file;

	if (fstat(fd, &file) != 0)
		return refuse_file(path, strerror(errno));
	if (!S_ISREG(file.st_mode))
		return refuse_file(path, "it is not a regular file");
	if (file.st_size > MAX_FILE)
		return refuse_file(path, "it is larger than 1 MiB");

	size_t size = file.st_size, length = 0;
	char *bytes = malloc(size + 1);
	ssize_t count = 1;
	enum status status = STATUS_OK;

	if (!bytes) {
		log_warn("cannot read WEFT_TUNER_FILE: out of memory.");
		return STATUS_SYSTEM;
	}
	while (length < size &&
	       (count = TEMP_FAILURE_RETRY(read(fd, bytes + length, size - length))) > 0)
		length += count;
	if (count < 0)
		status = refuse_file(path, strerror(errno));
	else if (!tables_parse(&in_force, (struct table_text){ path, bytes, length }, filter))
		status = STATUS_USAGE;
	free(bytes);
	return status;
}

static enum status load_file(const char *path, struct table_filter filter)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* A FIFO must not hang the job. */

	if (fd < 0)
		return refuse_file(path, strerror(errno));

	enum status status = load_open_file(fd, path, filter);

	close(fd);
	return status;
}

static enum status load_builtin(struct table_filter filter)
{
	struct table_text text = { "aws.tuner", builtin_tables, strlen(builtin_tables) };

	return tables_parse(&in_force, text, filter) ? STATUS_OK : STATUS_USAGE;
}

static const char *reason_to_stay_idle(const struct settings *settings, bool on_efa)
{
	if (!settings->tuner)
		return "it is turned off";
	if (settings->tuner_file)
		return NULL;
	if (!on_efa)
		return "its built-in tables are for EFA";
	if (settings->max_rails < MAX_RAILS)
		return "the rails are limited, and its built-in tables are for all of them";
	return NULL;
}

enum status tuning_load(const struct settings *settings, const char *instance_name, bool on_efa)
{
	const char *file = settings->tuner_file, *idle = reason_to_stay_idle(settings, on_efa);
	struct table_filter filter = { instance_name, user_chose_channels() };

	in_force.count = hash_in_force = 0;
	if (idle) {
		log_note("the tuner leaves every choice to NCCL: %s.", idle);
		return STATUS_OK;
	}

	enum status status = file ? load_file(file, filter) : load_builtin(filter);

	if (status) {
		in_force.count = 0;
		return status;
	}
	hash_in_force = hash_of(&in_force);
	log_note("the tuner has %u table%s for instance type \"%s\" (%.400s, hash %08x).",
		 in_force.count, in_force.count == 1 ? "" : "s", instance_name,
		 file ? file : "built in", hash_in_force);
	return STATUS_OK;
}
