/*
 * Linked into each program and library of a coverage build, with --wrap for _exit and kill. gcov
 * writes its counts only in exit(), and the tests' children mostly end in other ways.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define LAST_WORDS SIGRTMAX

enum { PATIENCE_MS = 1000 };

void __gcov_dump(void);
int __real_kill(pid_t process, int number);
int __wrap_kill(pid_t process, int number);
_Noreturn void __wrap__exit(int status);

static volatile sig_atomic_t is_being_killed;

static void write_counts(void)
{
	__gcov_dump();
	if (is_being_killed)
		raise(SIGKILL);
}

static void hear_last_words(int number)
{
	is_being_killed = true;
	quick_exit(EXIT_FAILURE);
}

/* Each library has counts of its own. The program registers first, so its turn comes last. */
__attribute__((constructor)) static void prepare(void)
{
	struct sigaction action;

	at_quick_exit(write_counts);
	if (!sigaction(LAST_WORDS, NULL, &action) && action.sa_handler == SIG_DFL)
		sigaction(LAST_WORDS, &(struct sigaction){ .sa_handler = hear_last_words }, NULL);
}

void __wrap__exit(int status)
{
	quick_exit(status);
}

static bool is_running_child(pid_t process)
{
	siginfo_t state = { 0 };

	return !waitid(P_PID, process, &state, WEXITED | WNOHANG | WNOWAIT) && !state.si_pid;
}

/* A child that is stopped, or was interrupted while it held a lock, loses its counts after all. */
int __wrap_kill(pid_t process, int number)
{
	if (number == SIGKILL && process > 0 && is_running_child(process)) {
		__real_kill(process, LAST_WORDS);
		for (int waited = 0; waited < PATIENCE_MS && is_running_child(process); waited++)
			usleep(1000);
	}
	return __real_kill(process, number);
}
