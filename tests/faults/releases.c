/*
 * Memory that is released while registered never hits its old registration. The stand-ins reach
 * host memory by address, so data would arrive either way: these cases count registrations.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"

enum { SIZE = 256 * KIB, QUARTER = SIZE / 4, RING_SIZE = 1024 };

static bool hits_cache(struct buffer buffer)
{
	int64_t registrations = spy_get(SPY_REGISTRATIONS);

	buffer_register(&buffer, &buffer.end);
	buffer_deregister(&buffer);
	return spy_get(SPY_REGISTRATIONS) == registrations;
}

static void check_release_is_noticed(int memory, void (*release)(const struct buffer *buffer))
{
	struct channel channel = channel_open(memory, SIZE);
	struct buffer *buffers[] = { &channel.source, &channel.sink };

	for (int i = 0; i < LENGTH(buffers); i++) {
		struct buffer old = *buffers[i];

		channel_transfer(&channel, SIZE);
		CHECK(hits_cache(old));
		release(&old);
		CHECK(!hits_cache(old));

		/* The new registration is cached and watched in turn, and outlives the old. */
		buffer_register(buffers[i], &old.end);
		buffer_deregister(&old);
		CHECK(hits_cache(*buffers[i]));
		CHECK(hits_cache(*buffers[!i]));
		channel_transfer(&channel, SIZE);
	}
	release(&channel.sink);
	CHECK(!hits_cache(channel.sink));
	channel_close(&channel);
}

static void map_at(char *start, size_t size, int placement)
{
	CHECK(mmap(start, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | placement, -1,
		   0) == start);
}

static void unmap(const struct buffer *buffer)
{
	buffer_free(buffer);
	map_at(buffer->data, buffer->size, MAP_FIXED_NOREPLACE);
}

TEST_CASE(unmapped_memory_misses_its_old_registration, OFF_CXI)
{
	check_release_is_noticed(MEMORY_HOST, unmap);
}

static void map_over_a_part(const struct buffer *buffer)
{
	map_at(buffer->data + QUARTER, QUARTER, MAP_FIXED);
}

TEST_CASE(partly_replaced_memory_misses_its_old_registration, OFF_CXI)
{
	check_release_is_noticed(MEMORY_HOST, map_over_a_part);
}

/* The old range stays mapped, and empty, so nothing but the move is reported. */
static void move_a_part(const struct buffer *buffer)
{
	struct buffer elsewhere = buffer_alloc(MEMORY_HOST, QUARTER);

	CHECK(mremap(buffer->data + QUARTER, QUARTER, QUARTER,
		     MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP,
		     elsewhere.data) == elsewhere.data);
	buffer_free(&elsewhere);
}

TEST_CASE(moved_memory_misses_its_old_registration, OFF_CXI)
{
	check_release_is_noticed(MEMORY_HOST, move_a_part);
}

static void discard(const struct buffer *buffer)
{
	CHECK_OK(madvise(buffer->data, buffer->size, MADV_DONTNEED));
}

TEST_CASE(discarded_memory_misses_its_old_registration, OFF_CXI)
{
	check_release_is_noticed(MEMORY_HOST, discard);
}

/* The stand-in's memory goes in the highest gap that fits, so all above the buffer are filled. */
static void free_gpu_memory(const struct buffer *buffer)
{
	struct buffer fillers[512];
	int count = 0;

	buffer_free(buffer);
	map_at(buffer->data, buffer->size, MAP_FIXED_NOREPLACE);
	for (size_t size = 64 * MIB; size >= (size_t)getpagesize();) {
		struct buffer filler = buffer_alloc(MEMORY_HOST, size);

		if (filler.data > buffer->data) {
			CHECK_INT(count, <, LENGTH(fillers));
			fillers[count++] = filler;
		} else {
			buffer_free(&filler);
			size /= 2;
		}
	}
	CHECK_OK(munmap(buffer->data, buffer->size));
	CHECK(gpu_alloc(buffer->size) == buffer->data);
	while (count)
		buffer_free(&fillers[--count]);
}

TEST_CASE(freed_gpu_memory_misses_its_old_registration, WITH_GPU)
{
	check_release_is_noticed(MEMORY_GPU, free_gpu_memory);
}

TEST_CASE(release_that_overflows_the_monitors_ring_is_not_lost, OFF_CXI)
{
	struct channel channel = channel_open(MEMORY_HOST, SIZE);

	CHECK(hits_cache(channel.sink));
	for (int i = 0; i < 2 * RING_SIZE; i++)
		discard(&channel.source);
	discard(&channel.sink);
	CHECK(!hits_cache(channel.sink));

	struct buffer later = buffer_open(&channel.link.rx, MEMORY_HOST, SIZE);
	CHECK(hits_cache(later));
	buffer_close(&later);
	channel_close(&channel);
}

/* The kernel keeps one subscription for a page, however many regions lie on it. */
TEST_CASE(memory_stays_watched_when_an_overlapping_region_closes, OFF_CXI)
{
	struct channel channel = channel_open(MEMORY_HOST, SIZE);
	struct buffer inner = channel.sink;

	inner.data += QUARTER;
	inner.size = QUARTER;
	buffer_register(&inner, &channel.link.rx);
	buffer_deregister(&inner);
	CHECK(hits_cache(channel.sink));
	discard(&inner);
	CHECK(!hits_cache(channel.sink));
	channel_close(&channel);
}

/* A descriptor left open in a child would have the parent's munmap wait for a reader. */
TEST_CASE(unmapping_after_finalize_does_not_wait_for_a_forked_child, ANYWHERE)
{
	struct link link = link_open(NEWEST_VERSION);
	struct buffer outer = buffer_open(&link.rx, MEMORY_HOST, SIZE), inner = outer;
	int ends[2];
	char byte;

	inner.size = QUARTER;
	buffer_register(&inner, &link.rx);
	CHECK_OK(pipe(ends));

	pid_t child = process_fork();
	if (!child)
		_exit(close(ends[1]) || read(ends[0], &byte, 1));
	buffer_deregister(&outer);
	buffer_deregister(&inner);
	link_close(&link);
	buffer_free(&outer);
	CHECK_OK(close(ends[0]) | close(ends[1]));
	CHECK_OK(process_wait(child));
}

/* As Docker's default profile does. */
static void forbid_userfaultfd(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { LENGTH(rules), rules };

	CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	CHECK_OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program));
}

TEST_CASE(host_memory_is_never_shared_where_userfaultfd_is_refused, OFF_CXI)
{
	forbid_userfaultfd();

	struct channel channel = channel_open(MEMORY_HOST, SIZE);
	CHECK(log_has_info("cannot use userfaultfd"));
	unmap(&channel.sink);
	CHECK(!hits_cache(channel.sink));

	struct buffer old = channel.sink;
	buffer_register(&channel.sink, &old.end);
	buffer_deregister(&old);
	channel_transfer(&channel, SIZE);
	channel_close(&channel);
}
