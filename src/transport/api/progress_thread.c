#include "transport/api/progress_thread.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "base/findings.h"
#include "base/log.h"
#include "base/thread.h"
#include "transport/conn/listener.h"
#include "transport/progress/progress.h"
#include "transport/progress/timer.h"

/* The sleep doubles for as long as nothing moves. */
#define SHORTEST_SLEEP MILLISECOND
#define LONGEST_BUSY_SLEEP (8 * MILLISECOND)
#define LONGEST_SLEEP (100 * MILLISECOND)

enum { IDLE_LANES_PER_PASS = 8, POLLS_PER_TURN = 64 };

static struct {
	pthread_mutex_t life; /* held while the thread starts or stops; taken before `lock` */
	pthread_mutex_t lock; /* guards `lanes`; the thread holds it for a whole pass */
	struct list lanes;
	sem_t wakeup;
	atomic_bool is_woken, must_stop;
	bool is_running;
	pthread_t thread;
} progress_thread = { .lanes = { &progress_thread.lanes, &progress_thread.lanes } };

static pthread_once_t initialized = PTHREAD_ONCE_INIT;

struct pass {
	bool progressed, has_busy_lane;
	int idle_turns;
	struct list served; /* idle lanes that have had their turn */
};

static bool is_busy(const struct lane *lane)
{
	return !lane->closed && (lane_open_requests(lane) || lane_has_pending_control(lane) ||
				 !list_is_empty(&lane->retries));
}

static void take_turn(struct lane *lane, struct pass *pass)
{
	/* A provider may hold an acknowledgement back until the poll after its owner's last. */
	bool is_due = lane->api.thread.was_polled || is_busy(lane);

	lane->api.thread.was_polled = lane->polls != lane->api.thread.polls_at_turn;
	if (!lane->api.thread.was_polled && (is_due || pass->idle_turns < IDLE_LANES_PER_PASS)) {
		for (int i = 0; i < POLLS_PER_TURN && lane_poll(lane); i++)
			pass->progressed = true;
		pass->has_busy_lane |= is_busy(lane);
		if (!is_due) {
			pass->idle_turns++;
			list_remove(&lane->api.thread.link);
			list_append(&pass->served, &lane->api.thread.link);
		}
	}
	listeners_review(lane);
	timer_tick(lane);
	lane->api.thread.polls_at_turn = lane->polls;
}

static void make_pass(struct pass *pass)
{
	list_init(&pass->served);
	pthread_mutex_lock(&progress_thread.lock);
	list_for_each_safe(node, &progress_thread.lanes) {
		struct lane *lane = owner_of(node, struct lane, api.thread.link);

		if (!progress_thread.must_stop && lock_try(&lane->lock)) {
			take_turn(lane, pass);
			lane_unlock(lane);
		}
	}
	while (!list_is_empty(&pass->served))
		list_append(&progress_thread.lanes, list_pop(&pass->served));
	pthread_mutex_unlock(&progress_thread.lock);
}

static void *run(void *unused)
{
	for (uint64_t sleep = SHORTEST_SLEEP; !progress_thread.must_stop;) {
		struct timespec until = clock_timespec(clock_ns() + sleep);
		struct pass pass = { 0 };

		sem_clockwait(&progress_thread.wakeup, CLOCK_MONOTONIC, &until);

		bool was_woken = atomic_exchange(&progress_thread.is_woken, false);

		make_pass(&pass);
		fatal_check_countdown();
		sleep = was_woken || pass.progressed
				? SHORTEST_SLEEP
				: MIN(2 * sleep,
				      pass.has_busy_lane ? LONGEST_BUSY_SLEEP : LONGEST_SLEEP);
	}
	return NULL;
}

void progress_thread_wake(void)
{
	if (!atomic_exchange(&progress_thread.is_woken, true))
		sem_post(&progress_thread.wakeup);
}

/* Also in a forked child, which has neither the thread nor any use for its parent's lanes. */
static void reset(void)
{
	pthread_mutex_init(&progress_thread.life, NULL);
	pthread_mutex_init(&progress_thread.lock, NULL);
	list_init(&progress_thread.lanes);
	sem_init(&progress_thread.wakeup, 0, 0);
	progress_thread.is_woken = false;
	progress_thread.is_running = false;
}

/* NCCL's threads may poll on until the process is gone. Their calls now fail, and say nothing. */
static void freeze(struct lane *lane)
{
	log_set_sink(NULL);
	lane->closed = lane->is_abandoned = true;
	lane_fail(lane, (struct failure){ .cause = CAUSE_REVOKED });
}

static void freeze_lanes(bool spares_idle)
{
	uint64_t deadline = clock_ns() + SECOND;

	list_for_each(node, &progress_thread.lanes) {
		struct lane *lane = owner_of(node, struct lane, api.thread.link);

		if (!lock_acquire_until(&lane->lock, deadline))
			continue;
		if (!spares_idle || lane_is_waited_on(lane))
			freeze(lane);
		lane_unlock(lane);
	}
}

static void stop_polling(bool spares_idle)
{
	struct timespec until;

	progress_thread.must_stop = true;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	if (pthread_mutex_timedlock(&progress_thread.life, &until))
		return;
	if (progress_thread.is_running) {
		sem_post(&progress_thread.wakeup);
		progress_thread.is_running =
			pthread_timedjoin_np(progress_thread.thread, NULL, &until) != 0;
	}
	if (!progress_thread.is_running)
		freeze_lanes(spares_idle);
	pthread_mutex_unlock(&progress_thread.life);
}

/*
 * Processes exit with communicators open. Nothing is torn down then, but libfabric's destructor
 * frees what a poll would use. It runs before weft's if the process loaded libfabric first, as
 * under MPI, so polling has to stop in an exit handler. Idle lanes still serve the handlers that
 * follow.
 */
static void stop_at_exit(void)
{
	stop_polling(true);
}

__attribute__((destructor)) static void stop_for_good(void)
{
	stop_polling(false);
}

static void initialize(void)
{
	reset();
	pthread_atfork(NULL, NULL, reset);
	atexit(stop_at_exit);
}

static int start(void)
{
	progress_thread.must_stop = false;

	int error = thread_start(&progress_thread.thread, run, NULL);

	progress_thread.is_running = !error;
	return error;
}

enum status progress_thread_add(struct lane *lane)
{
	pthread_once(&initialized, initialize);
	pthread_mutex_lock(&progress_thread.life);

	int error = progress_thread.is_running ? 0 : start();

	if (!error) {
		pthread_mutex_lock(&progress_thread.lock);
		list_append(&progress_thread.lanes, &lane->api.thread.link);
		pthread_mutex_unlock(&progress_thread.lock);
	}
	pthread_mutex_unlock(&progress_thread.life);
	if (error)
		log_warn("cannot start a thread: %s. Check ulimit -u and the container's limit on "
			 "processes.",
			 strerror(-error));
	return error ? STATUS_SYSTEM : STATUS_OK;
}

void progress_thread_remove(struct lane *lane)
{
	pthread_mutex_lock(&progress_thread.life);
	pthread_mutex_lock(&progress_thread.lock);
	list_remove(&lane->api.thread.link);

	bool is_last = list_is_empty(&progress_thread.lanes);

	pthread_mutex_unlock(&progress_thread.lock);
	if (is_last && progress_thread.is_running) {
		progress_thread.must_stop = true;
		sem_post(&progress_thread.wakeup);
		pthread_join(progress_thread.thread, NULL);
		progress_thread.is_running = false;
	}
	pthread_mutex_unlock(&progress_thread.life);
}
