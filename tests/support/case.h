/* Defining cases, and what is checked at the end of each. */
#ifndef SUPPORT_CASE_H
#define SUPPORT_CASE_H

#include <stdio.h>
#include <sys/types.h>

#include "support/check.h"
#include "support/setup.h"

struct test_case {
	const char *name;
	void (*run)(void);
	unsigned int needs; /* features; without them the case is not in the plan */
	struct test_case *next;
	pid_t process; /* while it runs */
	FILE *output;
};

#define TEST_CASE(function, features)                                    \
	static void function(void);                                      \
	__attribute__((constructor)) static void add_##function(void)    \
	{                                                                \
		static struct test_case entry = { .name = #function,     \
						  .run = (function),     \
						  .needs = (features) }; \
		runner_add(&entry);                                      \
	}                                                                \
	static void function(void)

void runner_add(struct test_case *entry);

/* The whole of a suite's main(): `PROGRAM [--list] [CASE...]`. */
int runner_main(int argc, char **argv);

/* The same for cases that mostly sleep. They are reported in the order in which they end. */
int runner_main_together(int argc, char **argv, int at_once);

/* A process of a case starts and ends with these. */
void case_begin(void);
_Noreturn void case_end(void);

/* The final checks, for use in mid-case: no warning, no misuse of the device, nothing held. */
void case_check_clean(void);

/* The misuses of the device so far are the case's own doing. */
void case_accept_misuses(void);

/* Ends a case in which the interface or the device makes it impossible to free everything. */
_Noreturn void case_end_with_leftovers(void);

/* Takes all warnings. Before libfabric 2.6, fabric efa cannot close such an endpoint at all. */
_Noreturn void case_end_after_unanswered_sends(void);

#endif
