/*
 * usage: fleet [OPTION...] names            prints the hosts, one on each line
 *        fleet [OPTION...] fold             prints them in Slurm's short form
 *        fleet [OPTION...] all WORD...      runs weft with those arguments on every host
 *        fleet [OPTION...] pairs WORD...    the same, with the number of the task as a last
 *                                           argument, and with tasks that start two by two
 *        fleet [OPTION...] twice WORD...    as pairs, but with both tasks of a pair on one host
 *
 * Each answer is a line of fields parted by tabs: host, status, whether it timed out, the length
 * of the output, the output in hexadecimal unless it is over 1 MiB, and the ending.
 */
#include "cli/fleet/fleet.h"

#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "cli/complain.h"
#include "cli/fleet/host_list.h"

enum { DEFAULT_TIMEOUT = 60, MAX_SHOWN = 1 << 20 };

static void print_answer(void *fleet, const struct fleet_answer *answer)
{
	assert(answer->output[answer->length] == '\0');
	printf("%s\t%d\t%d\t%zu\t", fleet_name(fleet, answer->host), answer->status,
	       answer->timed_out, answer->length);
	for (size_t i = 0; answer->length <= MAX_SHOWN && i < answer->length; i++)
		printf("%02x", (unsigned char)answer->output[i]);
	printf("\t%s\n", answer->ending);
	fflush(stdout);
}

static void run_pairs(struct fleet *fleet, const char *const *arguments, size_t per_host)
{
	size_t count = per_host * fleet_size(fleet);
	struct fleet_task *tasks = must(calloc(count, sizeof(*tasks)));
	struct words *lines = must(calloc(count, sizeof(*lines)));

	for (size_t i = 0; i < count; i++) {
		words_add_list(&lines[i], arguments);
		words_add_format(&lines[i], "%zu", i);
		tasks[i] = (struct fleet_task){ i / per_host, words_list(&lines[i]), i % 2 == 0 };
	}
	fleet_run(fleet, tasks, count, "Pairing", print_answer, fleet);
	for (size_t i = 0; i < count; i++)
		words_free(&lines[i]);
	free(lines);
	free(tasks);
}

/* Every name goes in twice, since repeats must be dropped. */
static void print_folded(const struct fleet *fleet)
{
	struct words names = { 0 };

	for (size_t i = 0; i < 2 * fleet_size(fleet); i++)
		words_add(&names, fleet_name(fleet, i % fleet_size(fleet)));

	char *folded = host_list_fold(words_list(&names), names.count);

	puts(folded);
	free(folded);
	words_free(&names);
}

static void act(struct fleet *fleet, const char *const *words)
{
	if (strcmp(words[0], "all") == 0)
		fleet_run_all(fleet, words + 1, "Asking", print_answer, fleet);
	else if (strcmp(words[0], "pairs") == 0)
		run_pairs(fleet, words + 1, 1);
	else if (strcmp(words[0], "twice") == 0)
		run_pairs(fleet, words + 1, 2);
	else if (strcmp(words[0], "fold") == 0)
		print_folded(fleet);
	else
		for (size_t host = 0; host < fleet_size(fleet); host++)
			puts(fleet_name(fleet, host));
}

int main(int argc, char **argv)
{
	static const struct option known[] = { FLEET_LONG_OPTIONS, { 0 } };
	struct fleet_options options = { 0 };

	for (int option; (option = getopt_long(argc, argv, "+", known, NULL)) != -1;)
		if (option == '?' || fleet_take_option(&options, option))
			return EXIT_USAGE;
	if (optind == argc) {
		fleet_print_help(DEFAULT_TIMEOUT);
		return EXIT_SUCCESS;
	}
	if (fleet_check_options(&options))
		return EXIT_USAGE;

	struct fleet *fleet = fleet_open(&options, DEFAULT_TIMEOUT);

	if (!fleet)
		return EXIT_FAILURE;
	act(fleet, (const char *const *)argv + optind);
	fleet_close(fleet);
	return EXIT_SUCCESS;
}
