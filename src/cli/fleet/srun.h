/*
 * One job step of Slurm that carries the tasks of many hosts, since each step costs slurmctld
 * several requests, and a job may have only so many.
 *
 * srun mixes the tasks' lines, labels each with its task, breaks those that are long, and keeps no
 * order between the two streams. So a script on each host prints to standard output: a line when it
 * begins, the output in base64, the end of standard error, and the exit status.
 */
#ifndef WEFT_CLI_FLEET_SRUN_H
#define WEFT_CLI_FLEET_SRUN_H

#include <stdbool.h>

#include "cli/fleet/words.h"

enum { SRUN_MAX_TASKS = 64 };

/* The job's id and its hosts, from the environment. Either may be NULL. */
const char *srun_job_id(void);
const char *srun_job_hosts(void);
bool srun_has_allocation(void);

/* Whether srun may see this NAME=VALUE. */
bool srun_keeps_variable(const char *variable);

/* How many GPUs the job has on every one of its nodes, from `scontrol --details show job`. */
unsigned long srun_gpus_per_node(const char *job);

struct srun_task {
	const char *host;
	const char *const *arguments;
};

/* Adds the options and the script to `line`, which holds srun and the user's options. */
void srun_command_line(struct words *line, const struct words *command,
		       const struct srun_task *tasks, size_t count);

/* Returns what follows the label of one of `count` tasks, or NULL if the line is srun's own. */
char *srun_read_label(char *line, size_t count, size_t *task);

struct srun_record {
	enum { SRUN_BEGUN, SRUN_OUTPUT, SRUN_REMARK, SRUN_ENDED, SRUN_NOISE } kind;
	size_t length;      /* of the output, which has replaced the text */
	const char *remark; /* a line of standard error */
	int status;
};

/* Reads what follows the label on a line of standard output. */
struct srun_record srun_read_record(char *text);

#endif
