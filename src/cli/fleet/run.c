/*
 * Two limits decide when a task starts. Only so many launchers may be busy, as ssh is while it
 * connects, or they would starve each other until their deadlines pass. A launcher that merely
 * waits counts only against a far higher limit, so silent hosts wait out their deadlines together.
 */
#include "cli/fleet/run.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/complain.h"
#include "cli/fleet/launch.h"
#include "cli/fleet/queue.h"
#include "cli/terminal.h"

#define TICK (200 * MILLISECOND)
/* From SIGTERM, on which srun cancels its step, to SIGKILL; and from that to giving up. */
#define GRACE SECOND
/* How long after the first task of a step the last may begin. */
#define STEP_SPREAD (3 * SECOND)

enum {
	MAX_BUSY = 128,
	MAX_BUSY_SRUN = 32, /* each has requests open at slurmctld */
	SPARE_DESCRIPTORS = 32,
	MAX_EVENTS = 64,
};

struct run {
	const struct run_plan *plan;
	struct answers *answers;
	struct queue queue;
	struct launch *launches;
	size_t launch_count, task_count, busy_count;
	size_t max_launches, max_tasks, max_busy;
	uint64_t now, last_reading, last_tick;
	int epoll_fd, signal_fd;
	int fatal_signal;
};

/* A long gap counts as a short one, so that Ctrl-Z or a slow listener makes no host seem silent. */
static void advance_clock(struct run *run)
{
	uint64_t reading = clock_ns();

	run->now += MIN(reading - run->last_reading, SECOND);
	run->last_reading = reading;
}

static void watch(struct run *run, int fd, void *owner)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = owner };

	if (epoll_ctl(run->epoll_fd, EPOLL_CTL_ADD, fd, &event))
		exit_without_memory();
}

static void close_outlet(struct run *run, struct outlet *outlet)
{
	int *fd = &outlet->launch->child.fds[outlet->stream];

	if (*fd < 0)
		return;
	/* Closing is not enough while a child that is just starting has a copy. */
	epoll_ctl(run->epoll_fd, EPOLL_CTL_DEL, *fd, NULL);
	close(*fd);
	*fd = -1;
}

static struct launch *new_launch(struct run *run)
{
	struct launch *launch = must(calloc(1, sizeof(*launch)));

	launch->launcher = run->plan->launcher;
	launch->answers = run->answers;
	return launch;
}

static void board(struct run *run, struct launch *launch, size_t task)
{
	launch->tasks[launch->count++] = task;
	queue_take(&run->queue, task);
}

/* If processes or descriptors have run out, the tasks wait until another launch has ended. */
static void refuse(struct run *run, struct launch *launch, int err)
{
	bool can_wait = run->launch_count && (err == EAGAIN || err == EMFILE || err == ENFILE);

	if (can_wait)
		run->max_launches = run->launch_count;
	for (size_t i = 0; i < launch->count; i++) {
		if (can_wait)
			queue_put_back(&run->queue, launch->tasks[i]);
		else
			answers_give(run->answers, launch->tasks[i], ANSWER_ENDED,
				     "cannot run %s: %s", launcher_name(launch->launcher),
				     strerror(err));
	}
	free(launch);
}

static void start(struct run *run, struct launch *launch)
{
	int err = launch_start(launch, run->plan->hosts);

	if (err) {
		refuse(run, launch, err);
		return;
	}
	for (int stream = 0; stream < STREAMS; stream++)
		watch(run, launch->child.fds[stream], &launch->outlets[stream]);
	advance_clock(run);
	launch->started_at = run->now;
	launch->is_busy = true;
	launch->next = run->launches;
	run->launches = launch;
	run->launch_count++;
	run->busy_count++;
	run->task_count += launch->count;
}

static bool can_share(const struct run *run, struct team team, size_t aboard)
{
	return run->plan->launcher->kind == LAUNCHER_SRUN && team.count && !team.goes_alone &&
	       aboard + team.count <= SRUN_MAX_TASKS &&
	       run->task_count + aboard + team.count <= run->max_tasks;
}

static void start_shared(struct run *run)
{
	struct launch *launch = new_launch(run);

	for (struct team team; team = queue_peek(&run->queue), can_share(run, team, launch->count);)
		for (size_t i = 0; i < team.count; i++)
			board(run, launch, team.first + i);
	start(run, launch);
}

static void start_apart(struct run *run, struct team team)
{
	for (size_t i = 0; i < team.count; i++) {
		struct launch *launch = new_launch(run);

		board(run, launch, team.first + i);
		start(run, launch);
	}
}

/* A team that is larger than a limit starts when nothing else runs. */
static bool has_room(const struct run *run, struct team team)
{
	return !run->launch_count || (run->busy_count < run->max_busy &&
				      run->launch_count + team.count <= run->max_launches &&
				      run->task_count + team.count <= run->max_tasks);
}

static void start_waiting(struct run *run)
{
	for (struct team team; team = queue_peek(&run->queue), team.count && has_room(run, team);) {
		if (can_share(run, team, 0))
			start_shared(run);
		else
			start_apart(run, team);
	}
}

static void stop(struct run *run, struct launch *launch)
{
	if (launch->stopped_at)
		return;
	launch->stopped_at = run->now;
	child_signal(&launch->child, SIGTERM);
}

/* Slurm aborts a whole step for one node that does not start, so the others get another step. */
static void settle(struct run *run, struct launch *launch, int status)
{
	if (launch->count == 1) {
		launch_report_exit(launch, status);
		return;
	}
	for (size_t i = 0; i < launch->count; i++) {
		if (run->answers->items[launch->tasks[i]].is_given)
			continue;
		answers_forget(run->answers, launch->tasks[i]);
		queue_retry(&run->queue, launch->tasks[i], !launch->has_begun[i]);
	}
}

/* Takes the launch out of the list, at the link that points to it. */
static void finish(struct run *run, struct launch **link, int status)
{
	struct launch *launch = *link;

	if (!run->fatal_signal) {
		launch_drain(launch);
		settle(run, launch, status);
	}
	for (int stream = 0; stream < STREAMS; stream++)
		close_outlet(run, &launch->outlets[stream]);
	*link = launch->next;
	run->launch_count--;
	run->busy_count -= launch->is_busy;
	run->task_count -= launch->count;
	free(launch);
}

static void reap(struct run *run)
{
	int status;

	for (pid_t pid; (pid = child_reap_any(&status));) {
		struct launch **link = &run->launches;

		while (*link && (*link)->child.pid != pid)
			link = &(*link)->next;
		if (*link)
			finish(run, link, status);
	}
}

static bool has_stragglers(const struct run *run, struct launch *launch)
{
	size_t begun = launch_count_begun(launch);

	if (begun && !launch->first_begun_at)
		launch->first_begun_at = run->now;
	return begun && begun < launch->count &&
	       run->now - launch->first_begun_at >=
		       MIN(STEP_SPREAD, run->plan->timeout * SECOND / 2);
}

static void check_deadlines(struct run *run, struct launch *launch)
{
	bool is_late = run->now - launch->started_at >= run->plan->timeout * SECOND;

	for (size_t i = 0; is_late && i < launch->count; i++)
		answers_give(run->answers, launch->tasks[i], ANSWER_TIMED_OUT,
			     "it did not answer within %d s", run->plan->timeout);
	if (launch_is_answered(launch) && !launch->answered_at)
		launch->answered_at = run->now;
	/* An srun that has given all its answers gets time to end its step in good order. */
	if (is_late || has_stragglers(run, launch) ||
	    (launch->answered_at && run->now - launch->answered_at >= GRACE))
		stop(run, launch);
}

static void tick(struct run *run)
{
	for (struct launch **link = &run->launches, *launch; (launch = *link);) {
		uint64_t stopped_for = launch->stopped_at ? run->now - launch->stopped_at : 0;

		/* A process inside a sick driver cannot be killed. */
		if (stopped_for >= 2 * GRACE) {
			finish(run, link, SIGKILL);
			continue;
		}
		if (stopped_for >= GRACE)
			child_signal(&launch->child, SIGKILL);
		if (!launch->stopped_at)
			check_deadlines(run, launch);
		if (launch->is_busy && run->now - launch->started_at >= TICK / 2 &&
		    child_was_idle(&launch->child)) {
			launch->is_busy = false;
			run->busy_count--;
		}
		link = &launch->next;
	}
	terminal_progress("%s: %zu of %zu done", run->plan->activity, run->answers->given,
			  run->answers->count);
}

static void take_signals(struct run *run)
{
	struct signalfd_siginfo info;

	while (read(run->signal_fd, &info, sizeof(info)) > 0) {
		if (info.ssi_signo == SIGCHLD)
			continue;
		run->fatal_signal = (int)info.ssi_signo;
		for (struct launch *launch = run->launches; launch; launch = launch->next)
			stop(run, launch);
	}
	reap(run);
}

static void take_output(struct run *run, struct outlet *outlet)
{
	struct launch *launch = outlet->launch;

	/* A host that has printed too much is not read any further. */
	if ((launch->launcher->kind != LAUNCHER_SRUN && launch_is_answered(launch)) ||
	    launch_read(outlet) == 0)
		close_outlet(run, outlet);
}

static void take_events(struct run *run)
{
	struct epoll_event events[MAX_EVENTS];
	int count = epoll_wait(run->epoll_fd, events, MAX_EVENTS, TICK / MILLISECOND / 4);

	for (int i = 0; i < count; i++)
		if (events[i].data.ptr)
			take_output(run, events[i].data.ptr);
	advance_clock(run);
	/* This frees launches, so it comes after the events that point to them. */
	take_signals(run);
	if (run->now - run->last_tick >= TICK) {
		run->last_tick = run->now;
		tick(run);
	}
}

/* A signal that is ignored, as under nohup, stays so. */
static void choose_signals(sigset_t *signals)
{
	static const int fatal[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	struct sigaction action;

	sigemptyset(signals);
	for (size_t i = 0; i < LENGTH(fatal); i++)
		if (!sigaction(fatal[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(signals, fatal[i]);
	/* If whoever started us ignores SIGCHLD, exit statuses would be lost. */
	signal(SIGCHLD, SIG_DFL);
	sigaddset(signals, SIGCHLD);
}

/* Raises the limit on descriptors if it must, and returns for how many launches it suffices. */
static size_t afford_launches(size_t wanted)
{
	rlim_t needed = STREAMS * wanted + SPARE_DESCRIPTORS;
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = MAX(limit.rlim_cur, MIN(needed, limit.rlim_max));
	setrlimit(RLIMIT_NOFILE, &limit);
	return (MAX(limit.rlim_cur, SPARE_DESCRIPTORS) - SPARE_DESCRIPTORS) / STREAMS;
}

static void set_limits(struct run *run)
{
	enum launcher_kind kind = run->plan->launcher->kind;

	run->max_tasks = kind == LAUNCHER_KUBECTL ? FLEET_KUBECTL_PARALLEL : FLEET_MAX_PARALLEL;
	if (run->plan->parallel)
		run->max_tasks = run->plan->parallel;
	run->max_launches = afford_launches(MIN(run->max_tasks, run->answers->count));
	run->max_busy = kind == LAUNCHER_SRUN ? MAX_BUSY_SRUN : MAX_BUSY;
}

static void run_to_end(struct run *run)
{
	watch(run, run->signal_fd, NULL);
	for (start_waiting(run); run->launches;) {
		take_events(run);
		if (!run->fatal_signal)
			start_waiting(run);
	}
	terminal_progress_end();
}

void run_tasks(const struct run_plan *plan, struct answers *answers)
{
	struct run run = { .plan = plan, .answers = answers, .now = 1, .last_reading = clock_ns() };
	sigset_t signals, earlier;

	set_limits(&run);
	choose_signals(&signals);
	run.epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	run.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (run.epoll_fd < 0 || run.signal_fd < 0) {
		complain("cannot wait for the hosts: %s", strerror(errno));
		exit(EXIT_FAILURE);
	}
	sigprocmask(SIG_BLOCK, &signals, &earlier);
	queue_init(&run.queue, answers->tasks, answers->count);
	run_to_end(&run);
	queue_free(&run.queue);
	close(run.epoll_fd);
	close(run.signal_fd);
	sigprocmask(SIG_SETMASK, &earlier, NULL);
	if (run.fatal_signal) {
		raise(run.fatal_signal);
		exit(EXIT_FAILURE);
	}
}
