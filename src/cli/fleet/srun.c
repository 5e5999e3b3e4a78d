#include "cli/fleet/srun.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/parse.h"

/* None can be taken for base64. */
#define BEGUN "weft-begun"
#define REMARK "weft-remark "
#define ENDED "weft-ended "

static const char *variable_if_set(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] ? value : NULL;
}

const char *srun_job_id(void)
{
	return variable_if_set("SLURM_JOB_ID");
}

const char *srun_job_hosts(void)
{
	return variable_if_set("SLURM_JOB_NODELIST");
}

bool srun_has_allocation(void)
{
	return srun_job_id() || srun_job_hosts();
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* srun takes the others for options, and they describe the job's own steps: 8 tasks a node, say. */
bool srun_keeps_variable(const char *variable)
{
	static const char *const kept[] = { "SLURM_JOB_ID=", "SLURM_CONF", "SLURM_CLUSTER",
					    "SLURM_WORKING_CLUSTER=", "SLURM_JWT=" };

	for (size_t i = 0; i < LENGTH(kept); i++)
		if (starts_with(variable, kept[i]))
			return true;
	return !starts_with(variable, "SLURM_") && !starts_with(variable, "SRUN_");
}

/* From a list such as "gpu:a100:2(IDX:0,3),gpu:h100:4(IDX:4-7),nic:1", up to the next space. */
static unsigned long count_gpus(const char *list)
{
	unsigned long total = 0;

	while (*list && !strchr(" \n", *list)) {
		size_t length = strcspn(list, "(, \n");

		if (starts_with(list, "gpu:"))
			total += strtoul((char *)memrchr(list, ':', length) + 1, NULL, 10);
		list += length;
		list += strspn(list, "(,");
	}
	return total;
}

unsigned long srun_gpus_per_node(const char *job)
{
	static const char field[] = " GRES=";
	unsigned long fewest = ULONG_MAX;

	while ((job = strstr(job, field))) {
		job += strlen(field);
		fewest = MIN(fewest, count_gpus(job));
	}
	return fewest == ULONG_MAX ? 0 : fewest;
}

static void print_script(FILE *out, const struct words *command, const struct srun_task *tasks,
			 size_t count)
{
	fputs("case $SLURM_PROCID in\n", out);
	for (size_t i = 0; i < count; i++) {
		fprintf(out, "%zu) set --", i);
		words_print_quoted(out, tasks[i].arguments);
		fputs(";;\n", out);
	}
	/* base64 holds descriptor 4 too, so tail prints only after the last of the output. */
	fputs("esac\necho " BEGUN "\nexec 3>&1\n{ {", out);
	words_print_quoted(out, words_list(command));
	fputs(" \"$@\" 2>&4 3>&- 4>&-; printf '\\n%s\\n' $? >&4; } | base64 >&3; } 4>&1 |\n"
	      "tail -n 8 | cut -b -400 | sed '$!s/^/" REMARK "/; $s/^/" ENDED "/'",
	      out);
}

void srun_command_line(struct words *line, const struct words *command,
		       const struct srun_task *tasks, size_t count)
{
	struct draft draft;

	/* Beside the job, with a view of all that it holds. */
	words_add_each(line, "--overlap", "--overcommit", "--mem=0", "--cpu-bind=none");
	/* A task or a node that fails ends no other. */
	words_add_each(line, "--no-kill", "--kill-on-bad-exit=0", "--wait=0");
	words_add_each(line, "--job-name=weft", "--mpi=none", "--input=none", "--label", "--quiet");
	/* Task i runs on the i-th host of the list, which may repeat a host. */
	words_add(line, "--distribution=arbitrary");
	words_add_format(line, "--ntasks=%zu", count);
	draft_begin(&draft);
	for (size_t i = 0; i < count; i++)
		fprintf(draft.out, "%s%s", i ? "," : "--nodelist=", tasks[i].host);
	words_add_draft(line, &draft);
	words_add_each(line, "/bin/sh", "-c");
	print_script(draft_begin(&draft), command, tasks, count);
	words_add_draft(line, &draft);
}

char *srun_read_label(char *line, size_t count, size_t *task)
{
	char *end;

	*task = strtoul(line, &end, 10);
	return end > line && *task < count && starts_with(end, ": ") ? end + 2 : NULL;
}

static struct srun_record decode_base64(char *text)
{
	static const char alphabet[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
	struct srun_record record = { .kind = SRUN_OUTPUT };
	unsigned bits = 0, bit_count = 0;

	for (const char *at = text; *at && *at != '='; at++) {
		const char *digit = strchr(alphabet, *at);

		if (!digit)
			return (struct srun_record){ .kind = SRUN_NOISE };
		bits = bits << 6 | (unsigned)(digit - alphabet);
		bit_count += 6;
		if (bit_count >= 8) {
			bit_count -= 8;
			text[record.length++] = (char)(bits >> bit_count);
		}
	}
	return record;
}

struct srun_record srun_read_record(char *text)
{
	uint64_t status;

	if (strcmp(text, BEGUN) == 0)
		return (struct srun_record){ .kind = SRUN_BEGUN };
	if (starts_with(text, REMARK))
		return (struct srun_record){ .kind = SRUN_REMARK, .remark = text + strlen(REMARK) };
	if (starts_with(text, ENDED) && parse_number(text + strlen(ENDED), &status))
		return (struct srun_record){ .kind = SRUN_ENDED, .status = (uint8_t)status };
	return decode_base64(text);
}
