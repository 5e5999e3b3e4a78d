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
#include "platform/choices.h"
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

uint32_t tuning_hash_of(const struct tables *tables)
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

/* Whether NCCL's costs leave the tables' methods a fair choice. weft sets the first two itself. */
static bool leaves_a_choice(enum choice_kind kind, unsigned int allowed, unsigned int all)
{
	return allowed == all ||
	       (kind == CHOICE_OF_PROTOCOLS &&
		(allowed == ALLOWS_SIMPLE || allowed == (ALLOWS_SIMPLE | ALLOWS_LL)));
}

/* By meaning and by collective, since ranks may spell a choice differently, or differ in another.
 */
static unsigned int overruled_by(enum choice_kind kind, const char *variable)
{
	struct choices all, chosen;
	bool is_valid = choices_parse(kind, environment_get(variable), &chosen);
	unsigned int collectives = 0;

	choices_parse(kind, NULL, &all);
	for (int i = 0; i < CHOICE_COLLECTIVES; i++)
		if (!is_valid || !leaves_a_choice(kind, chosen.allowed[i], all.allowed[i]))
			collectives |= 1u << i;
	return collectives;
}

unsigned int tuning_overruled_collectives(void)
{
	return overruled_by(CHOICE_OF_ALGORITHMS, "NCCL_ALGO") |
	       overruled_by(CHOICE_OF_PROTOCOLS, "NCCL_PROTO");
}

const char *tuning_overruled_by(void)
{
	if (overruled_by(CHOICE_OF_ALGORITHMS, "NCCL_ALGO"))
		return "NCCL_ALGO";
	return overruled_by(CHOICE_OF_PROTOCOLS, "NCCL_PROTO") ? "NCCL_PROTO" : NULL;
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

static const char *reason_against_builtin(const struct settings *settings, bool on_efa)
{
	if (!on_efa)
		return "its built-in tables are for EFA";
	if (settings->max_rails < MAX_RAILS)
		return "the rails are limited, and its built-in tables are for all of them";
	return NULL;
}

static enum status stay_idle(const char *reason)
{
	log_note("the tuner leaves every choice to NCCL: %s.", reason);
	return STATUS_OK;
}

static enum status put_in_force(enum status status, const char *source, const char *instance_name)
{
	if (status) {
		in_force.count = 0;
		return status;
	}
	hash_in_force = tuning_hash_of(&in_force);
	log_note("the tuner has %u table%s for instance type \"%s\" (%.400s, hash %08x).",
		 in_force.count, in_force.count == 1 ? "" : "s", instance_name, source,
		 hash_in_force);
	return STATUS_OK;
}

/* A file that names this type, or no type, and has no table for it means just that. */
static bool file_is_for_other_hosts(void)
{
	return !in_force.count && in_force.names_others && !in_force.names_host;
}

enum status tuning_load(const struct settings *settings, const char *instance_name, bool on_efa)
{
	const char *file = settings->tuner_file, *idle = reason_against_builtin(settings, on_efa);
	struct table_filter filter = { instance_name, user_chose_channels() };

	in_force.count = hash_in_force = 0;
	if (!settings->tuner)
		return stay_idle("it is turned off");
	if (file) {
		enum status status = load_file(file, filter);

		if (status || !file_is_for_other_hosts())
			return put_in_force(status, file, instance_name);
		log_warn("no \"instances\" line of WEFT_TUNER_FILE=\"%.400s\" matches this host's "
			 "type, \"%s\", so %s. Fix: add that type to the file.",
			 file, instance_name,
			 idle ? "NCCL chooses by itself" : "the built-in tables stay in force");
	}
	return idle ? stay_idle(idle)
		    : put_in_force(load_builtin(filter), "built in", instance_name);
}
