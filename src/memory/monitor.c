#include "memory/monitor.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"

/*
 * A subscription splits a mapping in three, and a process may have only 65,530 mappings. Without
 * any left, it cannot even start a thread.
 */
enum { MAX_SUBSCRIPTIONS = 4096 };

enum state { STOPPED, RUNNING, REFUSED };

static struct {
	pthread_mutex_t lock;
	int holds;
	enum state state;
	unsigned int forks;
	unsigned int subscriptions; /* with those of released memory, of which a part may be left */
	bool has_noted_gap;
	struct span_set watches;
} monitor = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void lock(void)
{
	pthread_mutex_lock(&monitor.lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&monitor.lock);
}

/* If the child kept the descriptor, the parent's releases would block once its reader stops. */
static void unlock_in_child(void)
{
	if (monitor.state == RUNNING)
		release_events_forget();
	monitor.state = STOPPED;
	/* The watches themselves are not touched: a child may lack the pages that they lie on. */
	monitor.forks++;
	monitor.watches = (struct span_set){ 0 };
	unlock();
}

static void prepare_for_forks(void)
{
	pthread_atfork(lock, unlock, unlock_in_child);
}

void monitor_hold(void)
{
	static pthread_once_t prepared = PTHREAD_ONCE_INIT;

	pthread_once(&prepared, prepare_for_forks);
	lock();
	monitor.holds++;
	unlock();
}

void monitor_release(void)
{
	lock();
	if (--monitor.holds == 0) {
		if (monitor.state == RUNNING)
			release_events_stop();
		monitor.state = STOPPED;
	}
	unlock();
}

static void apply_releases(void)
{
	struct span_node *node;

	for (struct span released; release_events_next(&released);)
		while ((node = spans_find_overlap(&monitor.watches, released))) {
			owner_of(node, struct watch, node)->was_released = true;
			spans_remove(&monitor.watches, node);
		}
}

static void start(void)
{
	int error = release_events_start();

	monitor.state = error ? REFUSED : RUNNING;
	monitor.subscriptions = 0;
	if (error)
		log_note("cannot use userfaultfd (%s), so each request for host memory that CUDA "
			 "has not pinned gets a "
			 "registration of its own.",
			 strerror(-error));
}

bool watch_begin(struct watch *watch, const void *address, size_t length)
{
	uintptr_t page = (uintptr_t)getpagesize(), first = (uintptr_t)address;

	*watch = (struct watch){ .node.span = { first - first % page,
						ROUND_UP(first + length, page) } };
	lock();
	if (monitor.state == STOPPED)
		start();
	if (monitor.state == RUNNING && monitor.subscriptions < MAX_SUBSCRIPTIONS) {
		apply_releases(); /* They concern this address's earlier owners. */
		watch->is_active = release_events_subscribe(watch->node.span);
		watch->forks = monitor.forks;
		if (!watch->is_active && !monitor.has_noted_gap)
			log_note("userfaultfd cannot watch some host memory (%m), so each request "
				 "for that gets a registration of its own, unless CUDA has pinned "
				 "it.");
		monitor.has_noted_gap |= !watch->is_active;
	}
	if (watch->is_active) {
		spans_add(&monitor.watches, &watch->node);
		monitor.subscriptions++;
	}
	unlock();
	return watch->is_active;
}

/* The kernel keeps one subscription for a page, however many watches lie on it. */
static void unsubscribe_unwatched(struct span span)
{
	for (const struct span_node *other; span.start < span.end; span.start = other->span.end) {
		other = spans_find_overlap(&monitor.watches, span);
		if (!other) {
			release_events_unsubscribe(span);
			return;
		}
		unsubscribe_unwatched((struct span){ span.start, other->span.start });
	}
}

/* Not for an address that was released, which may have another library's subscription by now. */
static void forget(struct span_node *node)
{
	spans_remove(&monitor.watches, node);
	unsubscribe_unwatched(node->span);
	monitor.subscriptions--;
}

void watch_end(struct watch *watch)
{
	if (!watch->is_active)
		return;
	lock();
	watch->is_active = false;
	if (watch->forks == monitor.forks) {
		apply_releases();
		if (!watch->was_released)
			forget(&watch->node);
	}
	unlock();
}

bool watch_is_intact(const struct watch *watch)
{
	if (!watch->is_active)
		return false;
	lock();

	bool intact = watch->forks == monitor.forks && !watch->was_released &&
		      release_events_are_current(watch->node.span.start);

	if (intact)
		apply_releases();
	intact &= !watch->was_released;
	unlock();
	return intact;
}
