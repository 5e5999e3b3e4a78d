#include "cli/worker.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/complain.h"

/* Time is counted in ticks, so that suspending the whole job does not look like a stall. */
enum { TICK_MS = 100, TICKS_PER_SECOND = 1000 / TICK_MS };

void *shared_memory_allocate(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (memory != MAP_FAILED)
		return memory;
	complain("cannot allocate %zu bytes: %s", size, strerror(errno));
	return NULL;
}

void shared_memory_free(void *memory, size_t size)
{
	if (memory)
		munmap(memory, size);
}

void pulse_describe(struct pulse *pulse, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(pulse->activity, sizeof(pulse->activity), format, arguments);
	va_end(arguments);
	pulse_beat(pulse);
}

static const char *name_of(const struct worker *worker)
{
	return worker->role == ROLE_CLIENT ? "client" : "server";
}

static void become(const struct worker *worker, pid_t supervisor)
{
	static char speaker[32];

	/* An orphan would spin for ever. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != supervisor)
		_exit(EXIT_FAILURE);
	/* What a plugin prints must stay out of the report. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	snprintf(speaker, sizeof(speaker), "weft: %s", name_of(worker));
	complain_as(speaker);
}

static int start(struct worker *worker, work_function work, const void *argument)
{
	pid_t supervisor = getpid();

	worker->pulse = shared_memory_allocate(sizeof(*worker->pulse));
	if (!worker->pulse)
		return -1;
	pulse_describe(worker->pulse, "starting");
	fflush(NULL);

	pid_t pid = fork();

	if (pid < 0)
		return fail("cannot start the %s: %s", name_of(worker), strerror(errno));
	if (pid == 0) {
		become(worker, supervisor);
		/* A failed plugin's destructors do not run: it may still have requests open. */
		if (work(worker, argument))
			_exit(EXIT_FAILURE);
		exit(EXIT_SUCCESS);
	}
	worker->pid = pid;
	return 0;
}

static void describe(const struct worker *worker, const char *state)
{
	const struct pulse *pulse = worker->pulse;

	complain("the %s (process %d) %s while %.*s", name_of(worker), (int)worker->pid, state,
		 (int)sizeof(pulse->activity), pulse->activity);
}

/* Clears the pid of a worker that has ended. Returns -1 if it ended badly. */
static int reap(struct worker *worker)
{
	char state[96];
	int status;

	if (!worker->pid || waitpid(worker->pid, &status, WNOHANG) != worker->pid)
		return 0;
	if (WIFSIGNALED(status)) {
		snprintf(state, sizeof(state), "died of signal %d (%s)", WTERMSIG(status),
			 strsignal(WTERMSIG(status)));
		describe(worker, state);
	} else if (status) {
		describe(worker, "failed");
	}
	worker->pid = 0;
	return status ? -1 : 0;
}

static int report_stall(const struct worker *workers, int count, int timeout)
{
	for (int i = 0; i < count; i++) {
		if (workers[i].pid)
			describe(&workers[i], "stood still");
	}
	return fail(
		"no progress for %d s: the plugin or the peer is stuck, or the network does not "
		"carry the traffic. If it is only slow, raise --timeout",
		timeout);
}

static int supervise(struct worker *workers, int count, int peer_fd, int timeout)
{
	struct pollfd peer = { .fd = peer_fd, .events = POLLRDHUP };
	uint64_t last_beats = 0;
	int idle_ticks = 0, lonely_ticks = 0;

	for (;;) {
		bool failed = false, running = false;
		uint64_t beats = 0;

		poll(NULL, 0, TICK_MS);
		for (int i = 0; i < count; i++) {
			failed |= reap(&workers[i]) != 0;
			running |= workers[i].pid != 0;
			beats += atomic_load(&workers[i].pulse->beats);
		}
		if (failed || !running)
			return failed ? -1 : 0;
		/* The worker gets a second in which to give a better reason. */
		if (poll(&peer, 1, 0) > 0 && ++lonely_ticks > TICKS_PER_SECOND)
			return fail("the peer closed the connection: its own output says why");
		idle_ticks = beats == last_beats ? idle_ticks + 1 : 0;
		if (idle_ticks >= timeout * TICKS_PER_SECOND)
			return report_stall(workers, count, timeout);
		last_beats = beats;
	}
}

/* The wait is bounded, because a process inside a sick driver cannot be killed. */
static void dismiss(struct worker *worker)
{
	if (worker->pid) {
		kill(worker->pid, SIGKILL);
		for (int i = 0; i < TICKS_PER_SECOND && !waitpid(worker->pid, NULL, WNOHANG); i++)
			poll(NULL, 0, TICK_MS);
	}
	shared_memory_free(worker->pulse, sizeof(*worker->pulse));
}

static int run(work_function work, const void *argument, struct worker *workers, int count,
	       int peer_fd, int timeout)
{
	int err = 0;

	/* If whoever started us ignores SIGCHLD, exit statuses would be lost. */
	signal(SIGCHLD, SIG_DFL);
	for (int i = 0; i < count && !err; i++)
		err = start(&workers[i], work, argument);
	if (!err)
		err = supervise(workers, count, peer_fd, timeout);
	for (int i = 0; i < count; i++)
		dismiss(&workers[i]);
	return err;
}

int worker_run_both(work_function work, const void *argument, int timeout)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds))
		return fail("cannot connect two processes: %s", strerror(errno));

	struct worker workers[] = { { ROLE_CLIENT, .channel_fd = fds[0] },
				    { ROLE_SERVER, .channel_fd = fds[1] } };
	int err = run(work, argument, workers, 2, -1, timeout);

	close(fds[0]);
	close(fds[1]);
	return err;
}

int worker_run_one(work_function work, const void *argument, enum role role, int channel_fd,
		   int timeout)
{
	struct worker worker = { role, .channel_fd = channel_fd };

	return run(work, argument, &worker, 1, channel_fd, timeout);
}
