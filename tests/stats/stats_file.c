/* What the plugin puts in its segment. `command` tests the reader. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <weft/stats.h>

#include "support/interpose.h"
#include "support/process.h"
#include "support/suite.h"

#define AWAIT(condition)     \
	while (!(condition)) \
	usleep(1000)

typedef const volatile struct weft_stats shared_stats;

static int find_descriptor(void)
{
	for (int fd = 0; fd < 1024; fd++) {
		char path[32], target[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (readlink(path, target, sizeof(target) - 1) > 0 &&
		    strstr(target, WEFT_STATS_NAME))
			return fd;
	}
	return -1;
}

static shared_stats *map_segment(void)
{
	struct stat file;
	int fd = find_descriptor();

	CHECK_OK(fstat(fd, &file));

	shared_stats *stats = mmap(NULL, file.st_size, PROT_READ, MAP_SHARED, fd, 0);

	CHECK(stats != MAP_FAILED);
	CHECK(stats->magic == WEFT_STATS_MAGIC && stats->version == WEFT_STATS_VERSION);
	return stats;
}

static uint64_t sum_of(shared_stats *stats, enum weft_stats_counter counter)
{
	uint64_t sum = 0;

	for (int rail = 0; rail < WEFT_STATS_RAILS; rail++)
		sum += stats->devices[0].rails[rail].counters[counter];
	return sum;
}

static void check_traffic(shared_stats *stats, uint64_t bytes, uint64_t messages)
{
	CHECK_INT(sum_of(stats, WEFT_STATS_SENT_BYTES), ==, bytes);
	CHECK_INT(sum_of(stats, WEFT_STATS_RECEIVED_BYTES), ==, bytes);
	CHECK_INT(sum_of(stats, WEFT_STATS_SENT_MESSAGES), ==, messages);
	CHECK_INT(sum_of(stats, WEFT_STATS_RECEIVED_MESSAGES), ==, messages);
}

static bool find_wait(shared_stats *stats, const char *what, pid_t peer)
{
	char process[32];

	snprintf(process, sizeof(process), "(process %d)", peer);
	for (int i = 0; i < WEFT_STATS_WAITS; i++) {
		struct weft_stats_wait wait = stats->waits[i];

		if (wait.since && strstr(wait.what, what) && strstr(wait.peer, process))
			return true;
	}
	return false;
}

/* By the slow path and the short, empty, and with the send first, which may go eagerly. */
static uint64_t run_unstriped_messages(void)
{
	static const size_t sizes[] = { 8, 8, 0, 100, 4096, 60000 };
	struct channel channel = channel_open(MEMORY_HOST, 64 * KIB);
	uint64_t bytes = 0;

	for (int i = 0; i < LENGTH(sizes); i++) {
		channel_transfer(&channel, sizes[i]);

		struct request send = channel_send(&channel, sizes[i]);
		struct request recv = channel_recv(&channel, 64 * KIB);

		request_poll(&send);
		channel_finish(&channel, &send, &recv);
		bytes += 2 * sizes[i];
	}
	channel_close(&channel);
	return bytes;
}

TEST_CASE(counts_are_exact_and_outlast_their_communicators, ANYWHERE)
{
	uint64_t bytes = run_unstriped_messages();
	shared_stats *stats = map_segment();

	check_traffic(stats, bytes, 12);
	check_traffic(stats, bytes + run_unstriped_messages(), 24);
	CHECK_INT(sum_of(stats, WEFT_STATS_ERRORS), ==, 0);
}

static void check_stripes(void)
{
	struct channel channel = channel_open(setup_memory(), 4 * MIB);
	shared_stats *stats = map_segment();

	channel_transfer(&channel, 4 * MIB);
	channel_close(&channel);
	CHECK_INT(stats->devices[0].rail_count, ==, setup.rails);
	for (int rail = 0; rail < setup.rails; rail++) {
		const volatile uint64_t *counters = stats->devices[0].rails[rail].counters;

		CHECK_INT(counters[WEFT_STATS_SENT_BYTES], ==, 4 * MIB / setup.rails);
		CHECK_INT(counters[WEFT_STATS_RECEIVED_BYTES], ==, 4 * MIB / setup.rails);
	}
	check_traffic(stats, 4 * MIB, setup.rails);
}

TEST_CASE(each_stripe_counts_on_its_own_rail, IN_WRITE | WITH_RAILS)
{
	check_stripes();
}

TEST_CASE(each_stripe_counts_with_failover_too, ON_EFA_DIRECT | WITH_RAILS)
{
	setting("WEFT_FAILOVER", "1");
	check_stripes();
}

TEST_CASE(lost_rail_shows_in_its_own_counters, ON_EFA_DIRECT | WITH_RAILS)
{
	setting("WEFT_FAILOVER", "1");

	struct channel channel = channel_open(setup_memory(), 4 * MIB);
	const volatile struct weft_stats_rail *rails = map_segment()->devices[0].rails;

	channel_transfer(&channel, 4 * MIB);
	rig_inject("down:nic=1");
	channel_transfer(&channel, 4 * MIB);
	AWAIT(rails[1].counters[WEFT_STATS_FAILOVERS] && rails[1].counters[WEFT_STATS_REPLAYS] &&
	      rails[1].counters[WEFT_STATS_FENCES] && rails[1].counters[WEFT_STATS_ERRORS]);
	rig_inject("up:nic=1");
	AWAIT(rails[1].counters[WEFT_STATS_REJOINS]);
	channel_close(&channel);
	CHECK_INT(rails[0].counters[WEFT_STATS_FAILOVERS], ==, 0);
	CHECK(log_take_warnings(""));
}

static void receive_until_told(const struct peer *parent)
{
	struct net net = net_open(NEWEST_VERSION);
	struct end rx = peer_accept(parent, &net);
	struct buffer sink = buffer_open(&rx, MEMORY_HOST, 4 * MIB);

	for (bool goes_on; peer_read(parent, &goes_on, 1), goes_on;) {
		struct request recv = request_recv(&rx, buffer_whole(&sink));

		request_wait(&recv);
	}
	buffer_close(&sink);
	end_close(&rx);
}

TEST_CASE(slow_rail_shows_in_its_own_counter, ON_EFA_DIRECT | WITH_RAILS)
{
	setting("SOFTEFA_LINK_MBPS", "200");
	setting("SOFTEFA_WEAK_NIC", "1");

	struct peer peer = peer_start(receive_until_told);
	struct net net = net_open(NEWEST_VERSION);
	struct end tx = peer_connect(&peer, &net);
	struct buffer source = buffer_open(&tx, MEMORY_HOST, 4 * MIB);
	shared_stats *stats = map_segment();

	while (!sum_of(stats, WEFT_STATS_SLOWDOWNS)) {
		struct request send = request_send(&tx, buffer_whole(&source));

		peer_write(&peer, &(bool){ true }, 1);
		request_wait(&send);
	}
	peer_write(&peer, &(bool){ false }, 1);
	peer_join(&peer);
	CHECK_INT(stats->devices[0].rails[1].counters[WEFT_STATS_SLOWDOWNS], ==, 1);
	CHECK_INT(log_take_warnings("of the others' rate"), ==, 1);
	buffer_close(&source);
	end_close(&tx);
}

TEST_CASE(refused_write_counts_as_a_retry_and_its_bytes_once, IN_WRITE)
{
	setting("WEFT_EAGER_MAX", "0");

	struct channel channel = channel_open(MEMORY_HOST, KIB);
	shared_stats *stats = map_segment();

	for (int i = 0; i < 4; i++) { /* Each that goes through opens the fast path for the next. */
		struct request recv = channel_recv(&channel, KIB),
			       send = channel_send(&channel, KIB);

		request_post(&recv);
		spy_refuse(i % 2 ? SPY_REFUSE_WRITES : SPY_REFUSE_NOTHING);
		request_post(&send);
		spy_refuse(SPY_REFUSE_NOTHING);
		channel_finish(&channel, &send, &recv);
	}
	channel_close(&channel);
	check_traffic(stats, 4 * KIB, 4);
	CHECK_INT(sum_of(stats, WEFT_STATS_RETRIES), >=, 2);
}

TEST_CASE(job_that_makes_no_call_still_shows_what_it_holds, ANYWHERE)
{
	struct channel channel = channel_open(setup_memory(), 64 * KIB);
	struct request recv = channel_recv(&channel, KIB);
	shared_stats *stats = map_segment();
	const volatile uint64_t *gauges = stats->devices[0].gauges;

	channel_transfer(&channel, KIB);
	request_post(&recv);
	AWAIT(gauges[WEFT_STATS_CONNECTIONS] == 2 && gauges[WEFT_STATS_REQUESTS] == 1);
	AWAIT(gauges[WEFT_STATS_REGISTERED_BYTES] == channel.source.size + channel.sink.size);
	AWAIT(sum_of(stats, WEFT_STATS_SENT_BYTES) == KIB && stats->devices[0].counted_at);

	struct request send = channel_send(&channel, KIB);

	channel_finish(&channel, &send, &recv);
	channel_close(&channel);
	for (int i = 0; i < WEFT_STATS_GAUGES; i++)
		CHECK_INT(gauges[i], ==, 0);
}

static void send_when_told(const struct peer *parent)
{
	struct net net = net_open(NEWEST_VERSION);
	struct end end = peer_connect(parent, &net);
	struct buffer buffer = buffer_open(&end, MEMORY_HOST, KIB);
	struct request send = request_send(&end, buffer_whole(&buffer));

	peer_meet(parent);
	request_wait(&send);
	peer_meet(parent);
	buffer_close(&buffer);
	end_close(&end);
}

TEST_CASE(wait_names_its_peer_until_the_message_comes, ANYWHERE)
{
	struct peer peer = peer_start(send_when_told);
	struct net net = net_open(NEWEST_VERSION);
	struct end end = peer_accept(&peer, &net);
	struct buffer buffer = buffer_open(&end, MEMORY_HOST, KIB);
	struct request recv = request_recv(&end, buffer_whole(&buffer));
	shared_stats *stats = map_segment();

	request_post(&recv);
	AWAIT(find_wait(stats, "a message from", peer.pid));
	peer_meet(&peer);
	request_wait(&recv);
	AWAIT(!find_wait(stats, "", peer.pid));
	peer_meet(&peer);
	buffer_close(&buffer);
	end_close(&end);
	peer_join(&peer);
}

TEST_CASE(wait_goes_with_its_communicator, ON_TCP)
{
	struct channel channel = channel_open(MEMORY_HOST, KIB);
	struct request recv = channel_recv(&channel, KIB);
	shared_stats *stats = map_segment();

	request_post(&recv);
	AWAIT(find_wait(stats, "a message from", getpid()));
	channel_close(&channel);
	log_take_warnings("");
	CHECK(!find_wait(stats, "", getpid()));
}

TEST_CASE(segment_is_private_sealed_and_names_the_rank, ON_TCP)
{
	struct stat file;

	setting("RANK", "12");
	setting("SLURM_PROCID", "3");
	setting("SLURM_JOB_ID", "4711");

	struct net net = net_open(NEWEST_VERSION), second = net_open(OLDEST_VERSION);
	int fd = find_descriptor();
	shared_stats *stats = map_segment();

	CHECK_INT(resources_descriptors(WEFT_STATS_NAME), ==, 1);
	CHECK(!fstat(fd, &file) && (file.st_mode & 0777) == 0400 && !file.st_nlink);
	CHECK(fcntl(fd, F_GETFD) == FD_CLOEXEC && ftruncate(fd, 0) && errno == EPERM);
	CHECK(!strcmp((const char *)stats->rank, "12") &&
	      !strcmp((const char *)stats->job, "4711"));
	net_close(&second);
	net_close(&net);
}

TEST_CASE(forked_child_keeps_nothing_of_its_parents_segment, ON_TCP)
{
	struct net net = net_open(NEWEST_VERSION);
	struct stat parents, own;

	CHECK_OK(fstat(find_descriptor(), &parents));

	pid_t child = process_fork();

	if (!child) {
		CHECK_INT(find_descriptor(), ==, -1);

		uint64_t bytes = run_unstriped_messages();

		CHECK(!fstat(find_descriptor(), &own) && own.st_ino != parents.st_ino);
		check_traffic(map_segment(), bytes, 12);
		_exit(0);
	}
	CHECK_OK(process_wait(child));
	check_traffic(map_segment(), 0, 0);
	net_close(&net);
}

TEST_CASE(job_runs_where_no_segment_can_be_made, ON_TCP)
{
	struct rlimit limit;

	CHECK_OK(getrlimit(RLIMIT_FSIZE, &limit));
	limit.rlim_cur = sizeof(struct weft_stats);
	CHECK_OK(setrlimit(RLIMIT_FSIZE, &limit));
	run_unstriped_messages();
	CHECK_INT(find_descriptor(), ==, -1);
	CHECK(log_has_info("weft stats will not show this process"));
}

static bool memory_is_full, modes_are_fixed;

EXPORTED int posix_fallocate(int fd, off_t offset, off_t len)
{
	return memory_is_full ? ENOSPC : NEXT(posix_fallocate)(fd, offset, len);
}

EXPORTED int fchmod(int fd, mode_t mode)
{
	if (!modes_are_fixed)
		return NEXT(fchmod)(fd, mode);
	errno = EPERM;
	return -1;
}

/* A forked child must leave alone the descriptor that takes the segment's number. */
static void check_no_segment_is_left(const char *reason)
{
	run_unstriped_messages();
	CHECK_INT(find_descriptor(), ==, -1);
	CHECK(log_has_info(reason));

	int other = open("/dev/null", O_RDONLY | O_CLOEXEC);
	pid_t child = process_fork();

	if (!child)
		_exit(fcntl(other, F_GETFD) < 0);
	CHECK_OK(process_wait(child));
	CHECK_OK(close(other));
}

TEST_CASE(segment_without_its_pages_is_given_up, ON_TCP)
{
	memory_is_full = true;
	check_no_segment_is_left("cannot be shared: No space left");
}

TEST_CASE(segment_that_cannot_be_kept_private_is_given_up, ON_TCP)
{
	modes_are_fixed = true;
	check_no_segment_is_left("cannot be shared: Operation not permitted");
}
