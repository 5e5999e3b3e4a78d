/* Runs each case in a process of its own, and reports in TAP. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/case.h"
#include "support/process.h"

enum { EXIT_USAGE = 2 };

static struct test_case *cases, **last_link = &cases;

void runner_add(struct test_case *entry)
{
	*last_link = entry;
	last_link = &entry->next;
}

static void start(struct test_case *entry)
{
	entry->output = tmpfile();
	CHECK(entry->output);
	entry->process = process_fork();
	if (entry->process)
		return;

	int output = fileno(entry->output);
	CHECK(dup2(output, STDOUT_FILENO) >= 0 && dup2(output, STDERR_FILENO) >= 0);
	case_begin();
	entry->run();
	case_end();
}

static void print_as_comments(FILE *output)
{
	char line[2048];

	rewind(output);
	while (fgets(line, sizeof(line), output))
		printf("# %.*s\n", (int)strcspn(line, "\n"), line);
}

static bool report_next_to_end(int number)
{
	struct test_case *entry = NULL;
	int status;

	while (!entry) {
		pid_t child = wait(&status);

		CHECK(child > 0);
		for (entry = cases; entry && entry->process != child;)
			entry = entry->next;
	}
	entry->process = 0;
	printf("%s %d - %s\n", status ? "not ok" : "ok", number, entry->name);
	if (status || getenv("TEST_VERBOSE"))
		print_as_comments(entry->output);
	if (WIFSIGNALED(status))
		printf("# %s\n",
		       WTERMSIG(status) == SIGALRM ? "Hung" : strsignal(WTERMSIG(status)));
	fclose(entry->output);
	return !status;
}

static bool is_planned(const struct test_case *entry, int name_count, char **names)
{
	bool wanted = name_count == 0;

	for (int i = 0; i < name_count; i++)
		wanted |= !strcmp(names[i], entry->name);
	return wanted && setup_has(entry->needs);
}

static int count_planned(int name_count, char **names)
{
	int count = 0;

	for (const struct test_case *entry = cases; entry; entry = entry->next)
		count += is_planned(entry, name_count, names);
	return count;
}

static bool check_names(const char *program, int name_count, char **names)
{
	for (int i = 0; i < name_count; i++) {
		if (count_planned(1, &names[i]))
			continue;
		fprintf(stderr,
			"This configuration has no case \"%s\"; --list shows those it has.\n",
			names[i]);
		fprintf(stderr, "usage: %s [--list] [CASE...]\n", program);
		return false;
	}
	return true;
}

int runner_main_together(int argc, char **argv, int at_once)
{
	bool list = argc > 1 && !strcmp(argv[1], "--list");
	char **names = argv + 1 + list;
	int name_count = argc - 1 - list, number = 0, running = 0, failures = 0;

	if (!setup_detect()) {
		printf("Bail out! libfabric has no usable provider \"%s\"\n",
		       getenv("FI_PROVIDER"));
		return EXIT_FAILURE;
	}
	if (!check_names(argv[0], name_count, names))
		return EXIT_USAGE;
	if (!list)
		printf("1..%d\n", count_planned(name_count, names));
	for (struct test_case *entry = cases; entry; entry = entry->next) {
		if (!is_planned(entry, name_count, names))
			continue;
		if (list) {
			puts(entry->name);
			continue;
		}
		start(entry);
		if (++running == at_once) {
			failures += !report_next_to_end(++number);
			running--;
		}
	}
	while (running--)
		failures += !report_next_to_end(++number);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}

int runner_main(int argc, char **argv)
{
	return runner_main_together(argc, argv, 1);
}
