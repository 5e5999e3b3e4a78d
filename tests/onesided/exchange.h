/*
 * A checked all-to-all. In each round every rank sends every rank, itself too, a few puts and a
 * signal. The moment a signal shows, its word must be exact and every byte in place.
 */
#ifndef ONESIDED_EXCHANGE_H
#define ONESIDED_EXCHANGE_H

#include "onesided/proxy.h"

struct exchange_plan {
	int memory;      /* of the data and the words; default setup_memory() */
	size_t max_size; /* of a put; default 160 KiB, which is striped */
	int puts;        /* for each signal; default 7 */
	bool resets;     /* VA signals, whose words are overwritten between rounds */
	bool gets;       /* each round ends by getting the same bytes again, and a flush */
};

struct exchange {
	struct exchange_plan plan;
	struct proxy *proxy;
	struct window source, sink, words;
	uint64_t round;
};

/* All of these are collective. */
struct exchange exchange_open(struct proxy *proxy, struct exchange_plan plan);
void exchange_rounds(struct exchange *exchange, int rounds);
void exchange_close(const struct exchange *exchange);

/* Those three in turn. */
void exchange_check(struct proxy *proxy, struct exchange_plan plan, int rounds);

#endif
