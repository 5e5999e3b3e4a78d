#include "simulation/personality.h"

#include <rdma/fabric.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/check.h"
#include "support/random.h"

#define ONE_OF(state, ...) \
	((const size_t[]){ __VA_ARGS__ })[random_below(state, LENGTH(((size_t[]){ __VA_ARGS__ })))]

struct personality personality;

static const struct {
	const char *provider, *fabric, *protocol;
} names[FAMILIES] = {
	[EFA_DIRECT] = { "efa", "efa-direct", "auto" },
	[EFA_DIRECT_WITH_RECEIVES] = { "efa", "efa-direct", "auto" },
	[EFA_WRITE] = { "efa", "efa", "write" },
	[EFA_TAGGED] = { "efa", "efa", "auto" },
	[TCP_WRITE] = { "tcp", "subnet", "auto" },
	[TCP_TAGGED] = { "tcp", "subnet", "tagged" },
	[VERBS] = { "verbs;ofi_rxm", "subnet", "auto" },
};

void personality_set(enum family family)
{
	bool is_tcp = family == TCP_WRITE || family == TCP_TAGGED;
	bool is_direct = family <= EFA_DIRECT_WITH_RECEIVES;

	personality = (struct personality){
		.family = family,
		.provider = names[family].provider,
		.fabric = names[family].fabric,
		.protocol = names[family].protocol,
		.version = FI_VERSION(2, 6),
		.rails = { 2, 2 },
		.immediate_bytes = is_tcp ? 8 : 4,
		.max_transfer = is_direct ? 1 << 30 : SIZE_MAX,
		.max_send = is_direct ? 8928 : SIZE_MAX,
		.queue_depth = 16,
		.max_completions = 16384,
		.is_efa = family <= EFA_TAGGED,
		.is_direct = is_direct,
		.is_tcp = is_tcp,
		.keys = KEYS_LAST_FREED,
		.has_gpu = !is_tcp,
		.peer_timeout = 40, /* A run that stands still for a minute has hung. */
		.max_lanes = 32,
		.eager_max = 127, /* so that a directed case knows which messages are written */
		.stripe_min = 128,
	};
}

void personality_draw(uint64_t seed)
{
	uint64_t state = random_hash(seed);

	/* In turn, so that a short run has them all; efa-direct has two turns more. */
	personality_set(seed % (FAMILIES + 2) % FAMILIES);
	for (int i = 0; i < DEVICES; i++)
		personality.rails[i] = ONE_OF(&state, 1, 1, 1, 2, 2, 2, 3, 4, 4, 5, 6, 7, 8);
	if (!random_below(&state, 4))
		personality.max_transfer = personality.max_send = ONE_OF(&state, 1024, 1100, 4096);
	personality.queue_depth = ONE_OF(&state, 2, 3, 4, 4, 8, 8, 16, 32);
	personality.max_completions = ONE_OF(&state, 64, 128, 256, 16384);
	personality.keys =
		ONE_OF(&state, KEYS_FRESH, KEYS_LAST_FREED, KEYS_LAST_FREED, KEYS_ANY_FREED);
	personality.max_lanes = ONE_OF(&state, 1, 1, 2, 32);
	personality.eager_max = ONE_OF(&state, 0, 100, 8192, 8192, 8192);
	personality.stripe_min = ONE_OF(&state, 128, 128, 200, 1024, 131072);
	personality.endpoints = personality.is_tcp ? 0 : ONE_OF(&state, 0, 0, 2, 5);
}

void personality_draw_failover(uint64_t seed)
{
	uint64_t state = random_hash(~seed);

	personality_set(seed % 2 ? EFA_DIRECT_WITH_RECEIVES : EFA_DIRECT);
	personality.fails_over = true;
	personality.peer_timeout = 300;
	for (int i = 0; i < DEVICES; i++)
		personality.rails[i] = ONE_OF(&state, 2, 2, 2, 2, 3, 4, 4, 4, 8);
	/* A message may be at most 8 transfers long, and a control message is at most one. */
	if (!random_below(&state, 4))
		personality.max_transfer = personality.max_send = ONE_OF(&state, 1600, 4096);
	/* Less would not hold the immediates of one group of 8 messages in 8 stripes. */
	personality.queue_depth = personality.family == EFA_DIRECT ? ONE_OF(&state, 4, 8, 16, 32)
								   : ONE_OF(&state, 64, 128);
	personality.max_completions = ONE_OF(&state, 128, 256, 16384);
	personality.keys =
		ONE_OF(&state, KEYS_FRESH, KEYS_LAST_FREED, KEYS_LAST_FREED, KEYS_ANY_FREED);
	personality.max_lanes = ONE_OF(&state, 1, 1, 2, 32);
	personality.stripe_min = ONE_OF(&state, 128, 128, 200, 1024, 131072);
	personality.eager_max = ONE_OF(&state, 0, 100, 8192, 8192, 8192);
}

void personality_draw_for_groups(uint64_t seed, bool fails_over)
{
	static const enum family families[] = { EFA_DIRECT, EFA_DIRECT_WITH_RECEIVES, EFA_DIRECT,
						EFA_WRITE, TCP_WRITE };
	uint64_t state = random_hash(seed + 1);

	if (fails_over)
		personality_draw_failover(seed);
	else
		personality_draw(seed * (FAMILIES + 2) + families[seed % LENGTH(families)]);
	personality.endpoints = 0; /* A group never shares its lane. */
	/* The smallest gives each link credit for only 8 writes. */
	personality.max_completions = ONE_OF(&state, 64, 64, 256, 16384);
}

static void publish_number(const char *name, unsigned int value)
{
	char text[16];

	snprintf(text, sizeof(text), "%u", value);
	CHECK_OK(setenv(name, text, 1));
}

void personality_publish(void)
{
	CHECK_OK(setenv("FI_PROVIDER", personality.provider, 1));
	CHECK_OK(setenv("WEFT_PROTOCOL", personality.protocol, 1));
	CHECK_OK(setenv("WEFT_FALLBACK", "1", 1)); /* whatever NICs the real host has */
	CHECK_OK(setenv("WEFT_RMA", "1", 1));      /* also with headers that leave GPU memory out */
	CHECK_OK(setenv("NCCL_PROTO", "simple", 1));
	publish_number("WEFT_PEER_TIMEOUT", personality.peer_timeout);
	publish_number("WEFT_FAILOVER", personality.fails_over);
	publish_number("WEFT_MAX_LANES", personality.max_lanes);
	publish_number("WEFT_EAGER_MAX", personality.eager_max);
	publish_number("WEFT_STRIPE_MIN", personality.stripe_min);
}

void personality_print(void)
{
	fprintf(stderr,
		"family %d: %s, %s, protocol %s; %d and %d rails; queues of %zu and %zu; transfers "
		"of %zu; %u endpoints; %u lanes; eager to %u; stripes from %u%s\n",
		personality.family, personality.provider, personality.fabric, personality.protocol,
		personality.rails[0], personality.rails[1], personality.queue_depth,
		personality.max_completions, personality.max_transfer, personality.endpoints,
		personality.max_lanes, personality.eager_max, personality.stripe_min,
		personality.fails_over ? "; failover" : "");
}
