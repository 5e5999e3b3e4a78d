/*
 * Loads the tuner's tables with the plugin's own code, and prints its answers:
 *
 *     ask INSTANCE <QUESTIONS
 *
 * The instance type "none" has no EFA. WEFT_TUNER_FILE applies, and the log goes to standard error.
 * A question is "COLLECTIVE RANKS NODES BYTES", by NCCL's number of the collective. Its answer is
 * "METHOD CHANNELS CHUNK".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bounds.h"
#include "base/environment.h"
#include "base/log.h"
#include "tuner/plan.h"
#include "tuner/table_text.h"
#include "tuner/tuning.h"

static void log_to_stderr(enum log_level level, const char *file, int line, const char *text)
{
	fprintf(stderr, "%s NET/weft: %s\n", level == LOG_WARNING ? "WARN" : "INFO", text);
}

static int answer(char *question)
{
	uint32_t collective = strtoul(question, &question, 10);
	size_t ranks = strtoul(question, &question, 10), nodes = strtoul(question, &question, 10);
	uint64_t bytes = strtoull(question, NULL, 10);
	struct plan *plan;

	if (plan_make(tuning_tables(), ranks, nodes, 0, &plan))
		return -1;

	uint32_t method =
		plan_answer(plan, (struct question){ TOPIC_METHOD, collective, 0 }, bytes);

	printf("%s %u %u\n", method_name(method) ?: "nccl",
	       plan_answer(plan, (struct question){ TOPIC_CHANNELS, collective, method }, bytes),
	       plan_answer(plan, (struct question){ TOPIC_CHUNK, collective, method }, bytes));
	free(plan);
	return 0;
}

int main(int argc, char **argv)
{
	struct settings settings = { .tuner = true,
				     .max_rails = MAX_RAILS,
				     .tuner_file = environment_get("WEFT_TUNER_FILE") };
	char question[100];

	log_set_sink(log_to_stderr);
	if (argc != 2 || tuning_load(&settings, argv[1], strcmp(argv[1], "none") != 0))
		return EXIT_FAILURE;
	while (fgets(question, sizeof(question), stdin))
		if (answer(question))
			return EXIT_FAILURE;
	return EXIT_SUCCESS;
}
