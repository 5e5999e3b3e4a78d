/* Exiting with communicators open, and forking in mid-transfer. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"

/* Longer than the progress thread ever sleeps. */
enum { WATCH_US = 150000 };

static const struct traffic traffic = {
	.receives = 60, .min_size = KIB, .max_size = MIB, .memory = MEMORY_HOST
};

static struct stream streams[2];
static atomic_int calls;
static bool is_exiting;

static void start_streams(const struct link *link)
{
	streams[0] = stream_open(&link->tx, traffic);
	streams[1] = stream_open(&link->rx, traffic);
}

static void run_until(int finished)
{
	while (streams[0].finished < finished)
		streams_step(LENGTH(streams), streams);
	stream_post(&streams[1]);
	stream_post(&streams[0]);
}

static int count_call(struct spy_call call)
{
	calls++;
	return 0;
}

/* The program's destructors come first, and libfabric's may be the next. */
__attribute__((destructor)) static void watch_from_the_first_destructor(void)
{
	if (!is_exiting)
		return;
	spy_intercept(count_call);
	usleep(WATCH_US);
}

static ssize_t check_silence(void *unused, const char *text, size_t size)
{
	usleep(WATCH_US);
	_exit(calls != 0);
}

/* exit() flushes streams last of all, when libfabric's destructor has freed its providers. */
static _Noreturn void exit_under_watch(void)
{
	FILE *last = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = check_silence });

	CHECK(last && fputc('.', last) != EOF);
	is_exiting = true;
	exit(EXIT_FAILURE); /* unless check_silence() runs, and is content */
}

static void exit_in_mid_transfer(const struct peer *parent)
{
	struct link link = link_open(NEWEST_VERSION);

	start_streams(&link);
	run_until(10);
	exit_under_watch();
}

TEST_CASE(exit_with_requests_open_is_clean_and_stops_the_progress_thread, ANYWHERE)
{
	struct peer peer = peer_start(exit_in_mid_transfer);

	peer_join(&peer);
}

static void *test_for_ever(void *request)
{
	for (bool done;; sched_yield())
		net_test(&((struct request *)request)->end.net, ((struct request *)request)->handle,
			 &done, 0, NULL);
	return NULL;
}

/* As NCCL's progress thread does. */
static void exit_beside_a_polling_thread(const struct peer *parent)
{
	static struct channel channel;
	static struct request recv;
	pthread_t thread;

	channel = channel_open(MEMORY_HOST, KIB);
	recv = channel_recv(&channel, KIB);
	request_post(&recv);
	CHECK_OK(pthread_create(&thread, NULL, test_for_ever, &recv));
	exit_under_watch();
}

TEST_CASE(thread_that_polls_on_during_exit_no_longer_reaches_libfabric, ANYWHERE)
{
	struct peer peer = peer_start(exit_beside_a_polling_thread);

	peer_join(&peer);
}

static void *send_for_ever(void *argument)
{
	struct request *send = argument;

	for (;; sched_yield())
		net_isend(&send->end, send->slices, &send->handle);
	return NULL;
}

/* A send that has no advertisement is no request yet, and NCCL offers it again and again. */
static void exit_beside_a_refused_send(const struct peer *parent)
{
	static struct channel channel;
	static struct request send;
	pthread_t thread;

	channel = channel_open(MEMORY_HOST, MIB);
	send = channel_send(&channel, MIB);
	request_step(&send);
	CHECK_OK(pthread_create(&thread, NULL, send_for_ever, &send));
	exit_under_watch();
}

TEST_CASE(thread_that_sends_on_during_exit_no_longer_reaches_libfabric, IN_WRITE)
{
	struct peer peer = peer_start(exit_beside_a_refused_send);

	peer_join(&peer);
}

static struct link last_link;

static void send_last_message(void)
{
	link_check(last_link);
}

/* Handlers run in reverse order, so this one follows weft's own. */
static void exit_with_a_handler_that_sends(const struct peer *parent)
{
	CHECK_OK(atexit(send_last_message));
	last_link = link_open(NEWEST_VERSION);
	link_check(last_link);
	exit_under_watch();
}

TEST_CASE(exit_handler_can_still_use_an_idle_communicator, ANYWHERE)
{
	struct peer peer = peer_start(exit_with_a_handler_that_sends);

	peer_join(&peer);
}

static bool is_child;

/* LeakSanitizer asks. A child has lost the threads that point to some of its memory. */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void);

int __lsan_is_turned_off(void)
{
	return is_child;
}

/* What it does to its copy of the memory must not reach the parent, or wait for the monitor. */
static _Noreturn void live_as_child(bool runs_destructors)
{
	is_child = true;
	for (int i = 0; i < LENGTH(streams); i++) {
		payload_poison(buffer_whole(&streams[i].buffer));
		buffer_free(&streams[i].buffer);
	}
	if (runs_destructors)
		exit(0);
	execle("/bin/sh", "sh", "-c", ":", NULL, (char *[]){ NULL }); /* Nothing is preloaded. */
	_exit(EXIT_FAILURE);
}

TEST_CASE(forking_in_mid_transfer_loses_no_byte, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);

	start_streams(&link);
	for (int i = 0; i < 4; i++) {
		run_until(10 * i);

		pid_t child = process_fork();
		if (!child)
			live_as_child(i % 2);
		run_until(10 * i + 5);
		CHECK_OK(process_wait(child));
	}
	streams_finish(LENGTH(streams), streams);
	stream_close(&streams[0]);
	stream_close(&streams[1]);
	link_close(&link);
}
