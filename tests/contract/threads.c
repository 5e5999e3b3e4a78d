/* Calls from several threads. These cases say most under ThreadSanitizer. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "support/suite.h"

static const struct traffic traffic = { .seed = 9, .receives = 300, .max_size = 256 * KIB };

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, run, argument));
	return thread;
}

static void join(pthread_t thread)
{
	CHECK_OK(pthread_join(thread, NULL));
}

static void *connect_link(void *argument)
{
	struct link *link = argument;

	gpu_enter();
	*link = link_connect(&link->tx.net, &link->rx.net);
	return NULL;
}

static void *disconnect_link(void *link)
{
	gpu_enter();
	link_disconnect(link);
	return NULL;
}

struct proxy {
	struct stream stream;
	atomic_bool finished;
};

static void *drive(void *argument)
{
	struct proxy *proxy = argument;

	gpu_enter();
	streams_finish(1, &proxy->stream);
	proxy->finished = true;
	return NULL;
}

/* Enough handles at once that the plugin's tables must grow under the traffic. */
static void register_some(const struct proxy *proxy)
{
	const struct buffer *busy = &proxy->stream.buffer;
	struct buffer fresh = buffer_open(&busy->end, MEMORY_HOST, 64 * KIB), again[100];

	for (int i = 0; i < LENGTH(again); i++) {
		again[i] = *busy;
		buffer_register(&again[i], &busy->end);
	}
	for (int i = 0; i < LENGTH(again); i++)
		buffer_deregister(&again[i]);
	buffer_close(&fresh);
}

static void serve(const struct link *link, const struct proxy *tx, const struct proxy *rx)
{
	struct link extra = link_connect(&link->tx.net, &link->rx.net);

	register_some(tx);
	register_some(rx);
	link_disconnect(&extra);
}

static void use_from_many_threads(int version)
{
	struct link link = { .tx.net = net_open(version), .rx.net = net_open(version) };

	join(start(connect_link, &link));

	struct proxy tx = { .stream = stream_open(&link.tx, traffic) };
	struct proxy rx = { .stream = stream_open(&link.rx, traffic) };
	pthread_t sender = start(drive, &tx), receiver = start(drive, &rx);

	do
		serve(&link, &tx, &rx);
	while (!tx.finished || !rx.finished);
	join(sender);
	join(receiver);
	stream_close(&tx.stream);
	stream_close(&rx.stream);
	join(start(disconnect_link, &link));
	net_close(&link.tx.net);
	net_close(&link.rx.net);
}

TEST_CASE(comm_changes_threads_while_another_registers_and_connects, ANYWHERE)
{
	use_from_many_threads(NEWEST_VERSION);
}

TEST_CASE(comm_outlives_its_connecting_thread_in_v8, ANYWHERE)
{
	use_from_many_threads(8);
}

static void *live_communicators(void *unused)
{
	static pthread_mutex_t nccl_lock = PTHREAD_MUTEX_INITIALIZER;

	gpu_enter();
	for (int i = 0; i < 3; i++) {
		pthread_mutex_lock(&nccl_lock);
		struct net net = net_open(NEWEST_VERSION);
		pthread_mutex_unlock(&nccl_lock);

		struct link link = link_connect(&net, &net);
		traffic_run(&link,
			    (struct traffic){ .seed = i, .receives = 40, .max_size = MIB / 4 });
		link_disconnect(&link);

		pthread_mutex_lock(&nccl_lock);
		net_close(&net);
		pthread_mutex_unlock(&nccl_lock);
	}
	return NULL;
}

static void live_in_parallel(void)
{
	pthread_t threads[4];

	for (int i = 0; i < LENGTH(threads); i++)
		threads[i] = start(live_communicators, NULL);
	for (int i = 0; i < LENGTH(threads); i++)
		join(threads[i]);
}

TEST_CASE(communicators_start_and_end_during_the_traffic_of_others, ANYWHERE)
{
	live_in_parallel();
}

TEST_CASE(communicators_on_different_threads_can_share_a_lane, ON_RIG)
{
	setting("WEFT_MAX_LANES", "1");
	live_in_parallel();
}

enum { AT_ONCE = 16, CLOSED_LINKS = 1000 * AT_ONCE, HALF_MADE = 100 };

static struct {
	struct net net;
	struct link links[CLOSED_LINKS];
	atomic_int made;
	atomic_bool other_is_connecting;
} closing;

static void *close_what_is_made(void *unused)
{
	for (int i = 0; i < LENGTH(closing.links); i++) {
		while (closing.made <= i)
			sched_yield();
		link_disconnect(&closing.links[i]);
	}
	return NULL;
}

/* Its handshakes go with its thread. */
static void *stay_in_mid_connect(void *unused)
{
	static struct handshake handshakes[HALF_MADE];

	for (int i = 0; i < HALF_MADE; i++) {
		handshakes[i] = handshake_begin(&closing.net, &closing.net);
		CHECK(!handshake_connect(&handshakes[i]));
	}
	closing.other_is_connecting = true;
	while (closing.made < LENGTH(closing.links))
		usleep(1000);
	return NULL;
}

/*
 * Before v11, each close looks through the device's connect attempts for any that NCCL has dropped.
 */
TEST_CASE(one_thread_closes_while_others_connect, ON_TCP | IN_WRITE)
{
	setting("WEFT_PATIENCE", "0"); /* The half-made handshakes wait for as long as it runs. */
	closing.net = net_open(8);

	pthread_t other = start(stay_in_mid_connect, NULL);

	while (!closing.other_is_connecting)
		sched_yield();

	pthread_t closer = start(close_what_is_made, NULL);

	while (closing.made < LENGTH(closing.links)) {
		struct handshake handshakes[AT_ONCE];

		for (int i = 0; i < AT_ONCE; i++)
			handshakes[i] = handshake_begin(&closing.net, &closing.net);
		for (int i = 0; i < AT_ONCE; i++)
			handshake_connect(&handshakes[i]);
		for (int i = 0; i < AT_ONCE; i++) {
			closing.links[closing.made] = handshake_finish(&handshakes[i]);
			closing.made++;
		}
	}
	join(closer);
	join(other);
}
