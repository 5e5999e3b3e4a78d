/* Releasing memory and forking beside registration never hang. */
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/process.h"
#include "support/suite.h"

enum { ROUNDS = 300, FORKS = 30, BLOCK = 64 * KIB };

static atomic_int storms_left;

/* Trimming discards the pages while it holds the allocator's lock. */
static void *free_while_registered(void *end)
{
	for (int i = 0; i < ROUNDS; i++) {
		size_t size = i % 2 ? BLOCK : 8 * BLOCK; /* from the heap, and mapped apart */
		struct buffer buffer = { check_alloc(1, size), size, .memory = MEMORY_HOST };

		memset(buffer.data, 1, size);
		buffer_register(&buffer, end);
		free(buffer.data);
		malloc_trim(0);
		CHECK_OK(net_dereg_mr(end, buffer.mhandle));
	}
	storms_left--;
	return NULL;
}

/* Two of these get each other's addresses, often before the release has been reported. */
static void *unmap_while_registered(void *end)
{
	for (int i = 0; i < ROUNDS; i++) {
		struct buffer buffer = buffer_open(end, MEMORY_HOST, BLOCK);

		buffer_free(&buffer);
		buffer_deregister(&buffer);
	}
	storms_left--;
	return NULL;
}

static void *fork_often(void *unused)
{
	for (int i = 0; i < FORKS; i++) {
		pid_t child = process_fork();

		if (!child)
			_exit(0);
		CHECK_OK(process_wait(child));
	}
	storms_left--;
	return NULL;
}

TEST_CASE(storms_of_free_munmap_and_fork_beside_registration_end, ANYWHERE)
{
	void *(*storms[])(void *) = { free_while_registered, free_while_registered,
				      unmap_while_registered, unmap_while_registered, fork_often };
	pthread_t threads[LENGTH(storms)];

	mallopt(M_ARENA_MAX, 1); /* All threads, the monitor's too, then need the same lock. */
	mallopt(M_MMAP_THRESHOLD, 2 * BLOCK);

	struct channel channel = channel_open(MEMORY_HOST, BLOCK);
	storms_left = LENGTH(storms);
	for (int i = 0; i < LENGTH(storms); i++)
		CHECK_OK(pthread_create(&threads[i], NULL, storms[i], &channel.link.rx));
	while (storms_left)
		channel_transfer(&channel, BLOCK);
	for (int i = 0; i < LENGTH(storms); i++)
		CHECK_OK(pthread_join(threads[i], NULL));
	channel_close(&channel);
}
