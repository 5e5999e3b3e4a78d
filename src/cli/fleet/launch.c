#include "cli/fleet/launch.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* A pipe holds 64 KiB, unless its writer has enlarged it, to 1 MiB at most. */
enum { READ_BYTES = 64 << 10, MAX_LAST_READS = 17 };

static void make_command_line(const struct launch *launch, char *const *hosts, struct words *line)
{
	const struct launcher *launcher = launch->launcher;
	struct srun_task tasks[SRUN_MAX_TASKS] = { 0 };

	for (size_t i = 0; i < launch->count; i++) {
		const struct fleet_task *task = &launch->answers->tasks[launch->tasks[i]];

		tasks[i] = (struct srun_task){ hosts[task->host], task->arguments };
	}
	if (launcher->kind == LAUNCHER_SRUN) {
		words_add_list(line, words_list(&launcher->prefix));
		srun_command_line(line, &launcher->command, tasks, launch->count);
	} else {
		launcher_command_line(launcher, tasks[0].host, tasks[0].arguments, line);
	}
}

int launch_start(struct launch *launch, char *const *hosts)
{
	struct words line = { 0 };

	for (int stream = 0; stream < STREAMS; stream++)
		launch->outlets[stream] = (struct outlet){ .launch = launch, .stream = stream };
	make_command_line(launch, hosts, &line);

	int err = child_start(&launch->child, line.items, launch->launcher->environment.items);

	words_free(&line);
	return err;
}

static void take_record(struct launch *launch, size_t index, char *text)
{
	struct srun_record record = srun_read_record(text);
	size_t task = launch->tasks[index];

	/* What comes before the task begins is from the site's prolog. */
	if (record.kind == SRUN_BEGUN)
		launch->has_begun[index] = true;
	else if (record.kind == SRUN_OUTPUT && launch->has_begun[index])
		answers_add_output(launch->answers, task, text, record.length);
	else if (record.kind == SRUN_REMARK)
		answers_add_remark(launch->answers, task, record.remark);
	else if (record.kind == SRUN_ENDED)
		answers_give(launch->answers, task, record.status, "weft exited with status %d",
			     record.status);
}

/* srun's first error names the cause, and those after it only the consequences. */
static bool has_error(const struct answer *answer)
{
	return answer->remark && strstr(answer->remark, "error: ");
}

static void take_srun_line(struct launch *launch, enum stream stream, char *line)
{
	size_t index;
	char *text = srun_read_label(line, launch->count, &index);

	if (text && stream == STREAM_OUTPUT)
		take_record(launch, index, text);
	else if (text)
		answers_add_remark(launch->answers, launch->tasks[index], text);
	else if (launch->count == 1 && !has_error(&launch->answers->items[launch->tasks[0]]))
		answers_add_remark(launch->answers, launch->tasks[0], line);
}

static void end_line(struct outlet *outlet)
{
	struct launch *launch = outlet->launch;

	outlet->line[outlet->length] = '\0';
	outlet->length = 0;
	if (launch->launcher->kind == LAUNCHER_SRUN)
		take_srun_line(launch, outlet->stream, outlet->line);
	else
		answers_add_remark(launch->answers, launch->tasks[0], outlet->line);
}

static void take_lines(struct outlet *outlet, const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\r')
			end_line(outlet);
		else if (outlet->length < sizeof(outlet->line) - 1)
			outlet->line[outlet->length++] = bytes[i];
	}
}

ssize_t launch_read(struct outlet *outlet)
{
	struct launch *launch = outlet->launch;
	char bytes[READ_BYTES];
	ssize_t length = read(launch->child.fds[outlet->stream], bytes, sizeof(bytes));

	if (length <= 0)
		return length;
	if (outlet->stream == STREAM_OUTPUT && launch->launcher->kind != LAUNCHER_SRUN)
		answers_add_output(launch->answers, launch->tasks[0], bytes, length);
	else
		take_lines(outlet, bytes, length);
	return length;
}

void launch_drain(struct launch *launch)
{
	for (int stream = STREAMS; stream--;) {
		for (int i = 0; i < MAX_LAST_READS && launch_read(&launch->outlets[stream]) > 0;)
			i++;
		end_line(&launch->outlets[stream]);
	}
}

void launch_report_exit(struct launch *launch, int status)
{
	const char *name = launcher_name(launch->launcher);
	size_t task = launch->tasks[0];

	if (WIFSIGNALED(status))
		answers_give(launch->answers, task, ANSWER_ENDED, "%s died of signal %d (%s)", name,
			     WTERMSIG(status), strsignal(WTERMSIG(status)));
	else /* A task of srun's that ran to its end has been answered, with its own status. */
		answers_give(launch->answers, task,
			     launch->launcher->kind == LAUNCHER_SRUN ? ANSWER_ENDED
								     : WEXITSTATUS(status),
			     "%s exited with status %d", name, WEXITSTATUS(status));
}

size_t launch_count_begun(const struct launch *launch)
{
	size_t begun = 0;

	for (size_t i = 0; i < launch->count; i++)
		begun += launch->has_begun[i];
	return begun;
}

bool launch_is_answered(const struct launch *launch)
{
	for (size_t i = 0; i < launch->count; i++)
		if (!launch->answers->items[launch->tasks[i]].is_given)
			return false;
	return true;
}
