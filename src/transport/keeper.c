#include "transport/keeper.h"

#include <semaphore.h>
#include <string.h>

#include "base/fatal.h"
#include "base/log.h"
#include "base/thread.h"
#include "transport/listener.h"
#include "transport/progress.h"
#include "transport/watch.h"

/* The sleep doubles for as long as nothing moves. */
#define SHORTEST_SLEEP MILLISECOND
#define LONGEST_BUSY_SLEEP (8 * MILLISECOND)
#define LONGEST_SLEEP (100 * MILLISECOND)

enum { IDLE_LANES_PER_ROUND = 8, POLLS_PER_VISIT = 64 };

static struct {
	pthread_mutex_t life; /* held while the thread starts or stops; taken before `lock` */
	pthread_mutex_t lock; /* of the lanes; the thread holds it for a round */
	struct list lanes;
	sem_t bell;
	atomic_bool is_rung, must_stop;
	bool is_running;
	pthread_t thread;
} keeper;

static pthread_once_t initialized = PTHREAD_ONCE_INIT;

struct round {
	bool progressed, has_busy_lane;
	int idle_visits;
	struct list visited; /* idle lanes that have had their turn */
};

static bool is_busy(const struct lane *lane)
{
	return !lane->closed && (lane->requests.used > lane->quarantined ||
				 lane_owes_messages(lane) || !list_is_empty(&lane->retries));
}

static void visit(struct lane *lane, struct round *round)
{
	/* A provider may hold an acknowledgement back until the poll after its owner's last. */
	bool is_due = lane->was_polled || is_busy(lane);

	lane->was_polled = lane->polls != lane->polls_at_visit;
	if (!lane->was_polled && (is_due || round->idle_visits < IDLE_LANES_PER_ROUND)) {
		for (int i = 0; i < POLLS_PER_VISIT && lane_poll(lane); i++)
			round->progressed = true;
		round->has_busy_lane |= is_busy(lane);
		if (!is_due) {
			round->idle_visits++;
			list_remove(&lane->in_keeper);
			list_append(&round->visited, &lane->in_keeper);
		}
	}
	listeners_tend(lane);
	watch_lane(lane);
	lane->polls_at_visit = lane->polls;
}

static void make_round(struct round *round)
{
	list_init(&round->visited);
	pthread_mutex_lock(&keeper.lock);
	list_for_each_safe(node, &keeper.lanes) {
		struct lane *lane = owner_of(node, struct lane, in_keeper);

		if (!keeper.must_stop && lock_try(&lane->lock)) {
			visit(lane, round);
			lane_unlock(lane);
		}
	}
	while (!list_is_empty(&round->visited))
		list_append(&keeper.lanes, list_pop(&round->visited));
	pthread_mutex_unlock(&keeper.lock);
}

static void *run(void *unused)
{
	for (uint64_t sleep = SHORTEST_SLEEP; !keeper.must_stop;) {
		struct timespec until = clock_timespec(clock_ns() + sleep);
		struct round round = { 0 };

		sem_clockwait(&keeper.bell, CLOCK_MONOTONIC, &until);

		bool was_rung = atomic_exchange(&keeper.is_rung, false);

		make_round(&round);
		fatal_check_countdown();
		sleep = was_rung || round.progressed
				? SHORTEST_SLEEP
				: MIN(2 * sleep,
				      round.has_busy_lane ? LONGEST_BUSY_SLEEP : LONGEST_SLEEP);
	}
	return NULL;
}

void keeper_wake(void)
{
	if (!atomic_exchange(&keeper.is_rung, true))
		sem_post(&keeper.bell);
}

/* Also in a forked child, which has neither the thread nor any use for its parent's lanes. */
static void reset(void)
{
	pthread_mutex_init(&keeper.life, NULL);
	pthread_mutex_init(&keeper.lock, NULL);
	list_init(&keeper.lanes);
	sem_init(&keeper.bell, 0, 0);
	keeper.is_rung = false;
	keeper.is_running = false;
}

static void initialize(void)
{
	reset();
	pthread_atfork(NULL, NULL, reset);
}

static int start(void)
{
	keeper.must_stop = false;

	int error = thread_start(&keeper.thread, run, NULL);

	keeper.is_running = !error;
	return error;
}

enum status keeper_adopt(struct lane *lane)
{
	pthread_once(&initialized, initialize);
	pthread_mutex_lock(&keeper.life);

	int error = keeper.is_running ? 0 : start();

	if (!error) {
		pthread_mutex_lock(&keeper.lock);
		list_append(&keeper.lanes, &lane->in_keeper);
		pthread_mutex_unlock(&keeper.lock);
	}
	pthread_mutex_unlock(&keeper.life);
	if (error)
		log_warn("cannot start a thread: %s. Check ulimit -u and the container's limit on "
			 "processes.",
			 strerror(-error));
	return error ? STATUS_SYSTEM : STATUS_OK;
}

void keeper_dismiss(struct lane *lane)
{
	pthread_mutex_lock(&keeper.life);
	pthread_mutex_lock(&keeper.lock);
	list_remove(&lane->in_keeper);

	bool is_last = list_is_empty(&keeper.lanes);

	pthread_mutex_unlock(&keeper.lock);
	if (is_last && keeper.is_running) {
		keeper.must_stop = true;
		sem_post(&keeper.bell);
		pthread_join(keeper.thread, NULL);
		keeper.is_running = false;
	}
	pthread_mutex_unlock(&keeper.life);
}

/* NCCL's threads may poll on until the process is gone. Their calls now fail, and say nothing. */
static void freeze_lanes(void)
{
	uint64_t deadline = clock_ns() + SECOND;

	log_set_sink(NULL);
	list_for_each(node, &keeper.lanes) {
		struct lane *lane = owner_of(node, struct lane, in_keeper);

		if (!lock_acquire_until(&lane->lock, deadline))
			continue;
		lane->closed = lane->is_abandoned = true;
		lane_fail(lane, (struct failure){ .cause = CAUSE_FENCED });
		lane_unlock(lane);
	}
}

/*
 * Processes exit with communicators open. Nothing is torn down then, but libfabric's destructor,
 * which runs after this one, frees what a poll would use.
 */
__attribute__((destructor)) static void stop_at_exit(void)
{
	struct timespec until;

	keeper.must_stop = true;
	clock_gettime(CLOCK_REALTIME, &until);
	until.tv_sec++;
	if (pthread_mutex_timedlock(&keeper.life, &until))
		return;
	if (keeper.is_running) {
		sem_post(&keeper.bell);
		keeper.is_running = pthread_timedjoin_np(keeper.thread, NULL, &until) != 0;
		if (!keeper.is_running)
			freeze_lanes();
	}
	pthread_mutex_unlock(&keeper.life);
}
