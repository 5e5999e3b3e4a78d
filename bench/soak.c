/*
 * Repeats one part of the plugin's life very often, with both ends in one thread, and fails unless
 * what the process holds stays flat. It loads the plugin as the test suites do.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "support/footprint.h"
#include "support/suite.h"

enum { EXIT_USAGE = 2, ROUNDS = 10, WINDOW = 8, MESSAGE_BYTES = 128 };

/* The smallest allocation, lost in each of 1,000 cycles, is more than the first of these. */
enum { HEAP_SLACK = 16 * KIB, PAGE_SLACK = MIB };

struct part {
	const char *name, *unit;
	long count;
	void (*run)(struct channel *lasting, long count);
};

static void connect_and_close(struct channel *lasting, long count)
{
	for (long i = 0; i < count; i++) {
		struct link link = link_connect(&lasting->link.tx.net, &lasting->link.rx.net);
		struct channel channel = channel_on(link, MEMORY_HOST, MEMORY_HOST, KIB);

		channel_transfer(&channel, 1 + i % KIB);
		channel_release(&channel);
		link_disconnect(&link);
	}
}

/* Nothing else is open meanwhile, so domains and threads come and go too. */
static void init_and_finalize(struct channel *lasting, long count)
{
	for (long i = 0; i < count; i++) {
		channel_transfer(lasting, KIB);
		channel_close(lasting);
		*lasting = channel_open(MEMORY_HOST, KIB);
	}
}

/* Each message begins with its number. */
static struct request numbered(const struct buffer *buffer, long number)
{
	struct slice slice = buffer_slice(buffer, number % WINDOW * MESSAGE_BYTES, MESSAGE_BYTES);

	if (!buffer->end.sends)
		return request_recv(&buffer->end, slice);
	memcpy(slice.data, &number, sizeof(number));
	return request_send(&buffer->end, slice);
}

static void send_messages(struct channel *lasting, long count)
{
	static long number;
	struct request sends[WINDOW], recvs[WINDOW];

	for (long end = number + count; number < end;) {
		int batch = end - number < WINDOW ? (int)(end - number) : WINDOW;

		for (int i = 0; i < batch; i++) {
			recvs[i] = numbered(&lasting->sink, number + i);
			request_post(&recvs[i]);
		}
		for (int i = 0; i < batch; i++) {
			sends[i] = numbered(&lasting->source, number + i);
			while (!request_poll(&sends[i]) && !sends[i].handle)
				request_poll(&recvs[i]);
		}
		for (int i = 0; i < batch; i++, number++) {
			while (request_poll(&sends[i]) + request_poll(&recvs[i]) < 2)
				;
			CHECK_INT(recvs[i].sizes[0], ==, MESSAGE_BYTES);
			CHECK_OK(memcmp(recvs[i].slices[0].data, &number, sizeof(number)));
		}
	}
}

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* One communicator with so many connections, each with a receive open on a region of its own. */
static void abort_communicator(struct channel *lasting, long count)
{
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);
	struct channel *channels = check_alloc(count, sizeof(*channels));

	for (long i = 0; i < count; i++) {
		channels[i] =
			channel_on(link_connect(&sender, &receiver), MEMORY_HOST, MEMORY_HOST, KIB);

		struct request recv = channel_recv(&channels[i], KIB);
		request_post(&recv);
	}

	clock_t start = clock();
	for (long i = 0; i < count; i++) {
		buffer_close(&channels[i].sink);
		CHECK_OK(net_close_comm(&channels[i].link.rx));
	}
	net_close(&receiver);
	printf("# %ld deregistrations and closes took %.1f us of CPU each\n", count,
	       (double)(clock() - start) * 1e6 / CLOCKS_PER_SEC / (double)count);

	for (long i = 0; i < count; i++) {
		buffer_close(&channels[i].source);
		CHECK_OK(net_close_comm(&channels[i].link.tx));
	}
	net_close(&sender);
	free(channels);
	log_take_warnings("");
	channel_transfer(lasting, KIB);
}

static const struct part parts[] = {
	{ "connect", "connect and close cycles", 100000, connect_and_close },
	{ "init", "init and finalize cycles", 1000, init_and_finalize },
	{ "send", "messages", 100000000, send_messages },
	{ "abort", "aborted connections", 40000, abort_communicator },
};

struct sample {
	struct footprint memory;
	struct resources held;
};

static struct sample take_sample(long done, double seconds)
{
	struct sample sample = { footprint_now(), resources_since_mark() };

	printf("# %10ld %8.1f %10lld %10lld %10lld %11lld %7lld\n", done, seconds,
	       (long long)sample.memory.heap, (long long)(sample.memory.mapped / KIB),
	       (long long)(sample.memory.resident / KIB),
	       (long long)sample.held.count[RESOURCE_DESCRIPTORS],
	       (long long)sample.held.count[RESOURCE_THREADS]);
	return sample;
}

static bool has_grown(const struct sample *first, const struct sample *last)
{
	for (int i = 0; i < RESOURCES; i++)
		if (last->held.count[i] > first->held.count[i])
			return true;
	return last->memory.heap > first->memory.heap + HEAP_SLACK ||
	       last->memory.mapped > first->memory.mapped + PAGE_SLACK ||
	       last->memory.resident > first->memory.resident + PAGE_SLACK;
}

/* The first round warms up, and the last is compared with it. */
static bool stays_flat(const struct part *part, long count)
{
	struct channel lasting = channel_open(MEMORY_HOST, KIB);
	struct sample samples[ROUNDS];
	double start = seconds_now();

	printf("# %10s %8s %10s %10s %10s %11s %7s\n", "done", "seconds", "heap B", "mapped KiB",
	       "in RAM KiB", "descriptors", "threads");
	for (int round = 0; round < ROUNDS; round++) {
		part->run(&lasting, count / ROUNDS);
		samples[round] = take_sample((round + 1) * (count / ROUNDS), seconds_now() - start);
	}
	channel_close(&lasting);
	case_check_clean();
	return !has_grown(&samples[0], &samples[ROUNDS - 1]);
}

static const struct part *part_named(const char *name)
{
	for (int i = 0; i < LENGTH(parts); i++)
		if (!strcmp(parts[i].name, name))
			return &parts[i];
	return NULL;
}

int main(int argc, char **argv)
{
	const struct part *part = argc == 2 || argc == 3 ? part_named(argv[1]) : NULL;
	char *rest = NULL;
	long count = !part ? 0 : argc == 3 ? strtol(argv[2], &rest, 10) : part->count;

	if (count <= 0 || count % ROUNDS || (rest && *rest)) {
		fprintf(stderr, "usage: %s connect|init|send|abort [COUNT, a multiple of %d]\n",
			argv[0], ROUNDS);
		return EXIT_USAGE;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	if (!setup_detect()) {
		printf("Bail out! libfabric has no usable provider \"%s\"\n",
		       getenv("FI_PROVIDER"));
		return EXIT_FAILURE;
	}
	case_begin();
	puts("1..1");

	bool flat = stays_flat(part, count);
	printf("%s 1 - flat over %ld %s\n", flat ? "ok" : "not ok", count, part->unit);
	return flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
