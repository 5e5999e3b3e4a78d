#include "memory/release_events.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/thread.h"

enum { RING_SIZE = 1024, USER_MODE_ONLY = 1 };

static struct {
	int events, stop;
	pthread_t thread;
	bool knows_continue;
	/* Odd while a report may have been read but not recorded, and until the thread runs. */
	atomic_uint phase;
	atomic_uint written, taken;
	atomic_bool has_overflowed;
	struct span ring[RING_SIZE];
} reader;

static void record(const struct uffd_msg *message)
{
	unsigned int at = reader.written;
	struct span span = { message->arg.remove.start, message->arg.remove.end };

	if (message->event == UFFD_EVENT_REMAP)
		span = (struct span){ message->arg.remap.from,
				      message->arg.remap.from + message->arg.remap.len };
	if (at - reader.taken == RING_SIZE) {
		reader.has_overflowed = true;
		return;
	}
	reader.ring[at % RING_SIZE] = span;
	reader.written = at + 1;
}

static void *run(void *unused)
{
	struct pollfd sources[] = { { reader.events, POLLIN, 0 }, { reader.stop, POLLIN, 0 } };
	struct uffd_msg message;

	reader.phase++;
	while (poll(sources, LENGTH(sources), -1) < 0 || !sources[1].revents) {
		reader.phase++;
		if (read(reader.events, &message, sizeof(message)) == sizeof(message))
			record(&message);
		reader.phase++;
	}
	/* From here on nobody reads, and joining this thread may itself unmap memory. */
	close(reader.events);
	return NULL;
}

static void wait_for_reader(void)
{
	unsigned int phase = reader.phase;

	while (phase % 2 && reader.phase == phase)
		sched_yield();
}

static int open_events(void)
{
	struct uffdio_api api = {
		.api = UFFD_API,
		.features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMAP |
			    UFFD_FEATURE_EVENT_REMOVE,
	};
	/* The last flag spares the need for privileges, and is unknown before Linux 5.11. */
	int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | USER_MODE_ONLY);

	if (fd < 0 && errno == EINVAL)
		fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
	if (fd < 0)
		return -errno;
	if (!ioctl(fd, UFFDIO_API, &api))
		return fd;
	close(fd);
	return -ENOTSUP;
}

/*
 * Neither request changes anything in pages that are pinned, and the kernel refuses both with
 * EAGAIN during a release and with ENOENT for a page that is not subscribed. The first, from Linux
 * 5.13 on, is the cheaper, as it walks no page table of private memory.
 */
static int ask_by_continuing(uintptr_t page)
{
#ifdef UFFDIO_CONTINUE
	struct uffdio_continue request = { .range = { page, (size_t)getpagesize() },
					   .mode = UFFDIO_CONTINUE_MODE_DONTWAKE };

	return ioctl(reader.events, UFFDIO_CONTINUE, &request) ? errno : 0;
#else
	return EINVAL;
#endif
}

static int ask_by_unprotecting(uintptr_t page)
{
	struct uffdio_writeprotect request = { .range = { page, (size_t)getpagesize() },
					       .mode = UFFDIO_WRITEPROTECT_MODE_DONTWAKE };

	return ioctl(reader.events, UFFDIO_WRITEPROTECT, &request) ? errno : 0;
}

int release_events_start(void)
{
	reader.events = open_events();
	if (reader.events < 0)
		return reader.events;
	reader.knows_continue = ask_by_continuing(ROUND_UP((uintptr_t)reader.ring,
							   (uintptr_t)getpagesize())) == ENOENT;
	reader.stop = eventfd(0, EFD_CLOEXEC);
	reader.phase = 1;

	int error = reader.stop < 0 ? -errno : thread_start(&reader.thread, run, NULL);

	if (error) {
		release_events_forget();
		return error;
	}
	wait_for_reader(); /* Starting a thread allocates. */
	return 0;
}

void release_events_stop(void)
{
	eventfd_write(reader.stop, 1);
	pthread_join(reader.thread, NULL);
	close(reader.stop);
}

void release_events_forget(void)
{
	close(reader.events);
	if (reader.stop >= 0)
		close(reader.stop);
}

static struct uffdio_range range_of(struct span span)
{
	return (struct uffdio_range){ span.start, span.end - span.start };
}

/* No page is ever protected, so in this mode no fault comes to the reader. */
bool release_events_subscribe(struct span span)
{
	struct uffdio_register request = { .range = range_of(span),
					   .mode = UFFDIO_REGISTER_MODE_WP };

	return !ioctl(reader.events, UFFDIO_REGISTER, &request);
}

void release_events_unsubscribe(struct span span)
{
	struct uffdio_range range = range_of(span);

	ioctl(reader.events, UFFDIO_UNREGISTER, &range);
}

/*
 * An unmapping is reported only afterwards, when another thread may have mapped the address again.
 * Only the kernel knows of one that is under way, so no hit can do without this system call.
 */
bool release_events_are_current(uintptr_t page)
{
	int answer = reader.knows_continue ? ask_by_continuing(page) : ask_by_unprotecting(page);

	return answer != EAGAIN && answer != ENOENT;
}

bool release_events_next(struct span *span)
{
	unsigned int at = reader.taken;

	wait_for_reader();
	if (reader.has_overflowed) {
		reader.has_overflowed = false;
		*span = (struct span){ 0, UINTPTR_MAX };
		return true;
	}
	if (at == reader.written)
		return false;
	*span = reader.ring[at % RING_SIZE];
	reader.taken = at + 1;
	return true;
}
