#include "cli/fleet/answers.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"
#include "cli/complain.h"

void answers_init(struct answers *answers, const struct fleet_task *tasks, size_t count,
		  fleet_listener listener, void *context)
{
	*answers = (struct answers){ .tasks = tasks,
				     .items = must(calloc(count + 1, sizeof(struct answer))),
				     .count = count,
				     .listener = listener,
				     .context = context };
}

void answers_free(struct answers *answers)
{
	for (size_t task = 0; task < answers->count; task++)
		answers_forget(answers, task);
	free(answers->items);
}

static void end_longest(struct answers *answers)
{
	size_t longest = 0;

	for (size_t task = 1; task < answers->count; task++)
		if (answers->items[task].length > answers->items[longest].length)
			longest = task;
	answers_give(answers, longest, ANSWER_ENDED,
		     "it printed the most when all hosts together had printed over %d MiB",
		     ANSWERS_MAX_MIB);
}

void answers_add_output(struct answers *answers, size_t task, const char *bytes, size_t length)
{
	struct answer *answer = &answers->items[task];

	if (answer->length + length > (size_t)ANSWER_MAX_MIB << 20)
		answers_give(answers, task, ANSWER_ENDED, "it printed more than %d MiB",
			     ANSWER_MAX_MIB);
	if (answer->is_given)
		return;
	if (answer->length + length >= answer->capacity) {
		answer->capacity = 2 * (answer->length + length) + 1;
		answer->output = must(realloc(answer->output, answer->capacity));
	}
	memcpy(answer->output + answer->length, bytes, length);
	answer->length += length;
	answer->output[answer->length] = '\0';
	answers->bytes += length;
	while (answers->bytes > (size_t)ANSWERS_MAX_MIB << 20)
		end_longest(answers);
}

/* Lines that programs add to their real complaint, or print in any case. */
static bool is_filler(const char *line)
{
	static const char *const fillers[] = {
		"command terminated with exit code",
		"Defaulted container",
		"Try '",
		"Warning: Permanently added",
		"srun: cluster configuration lacks support",
	};

	for (size_t i = 0; i < LENGTH(fillers); i++)
		if (strncmp(line, fillers[i], strlen(fillers[i])) == 0)
			return true;
	return !line[strspn(line, " \t")];
}

void answers_add_remark(struct answers *answers, size_t task, const char *line)
{
	struct answer *answer = &answers->items[task];

	if (answer->is_given || is_filler(line))
		return;
	free(answer->remark);
	answer->remark = must(strndup(line, ANSWER_MAX_REMARK));
}

void answers_forget(struct answers *answers, size_t task)
{
	struct answer *answer = &answers->items[task];

	answers->bytes -= answer->length;
	free(answer->output);
	free(answer->remark);
	*answer = (struct answer){ .is_given = answer->is_given };
}

void answers_give(struct answers *answers, size_t task, int status, const char *format, ...)
{
	struct answer *answer = &answers->items[task];
	char how[256], ending[sizeof(how) + ANSWER_MAX_REMARK + 2];
	va_list arguments;

	if (answer->is_given)
		return;
	va_start(arguments, format);
	vsnprintf(how, sizeof(how), format, arguments);
	va_end(arguments);
	snprintf(ending, sizeof(ending), "%s%s%s", how, answer->remark ? ": " : "",
		 answer->remark ?: "");
	text_mask_controls(ending);
	answers->listener(answers->context,
			  &(struct fleet_answer){ .task = task,
						  .host = answers->tasks[task].host,
						  .output = answer->output ?: "",
						  .length = answer->length,
						  .status = MAX(status, ANSWER_ENDED),
						  .timed_out = status == ANSWER_TIMED_OUT,
						  .ending = ending });
	answer->is_given = true;
	answers->given++;
	answers_forget(answers, task);
}
