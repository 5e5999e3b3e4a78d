/* What keeps a stranger out: tokens, keys, and the access that a region grants. */
#include <rdma/fi_domain.h>
#include <stdatomic.h>

#include "base/slots.h"
#include "support/messages.h"
#include "support/suite.h"

enum { SAMPLES = 256, TOKEN_BITS = 41, KEY_BITS = 63 };

static _Atomic uint64_t latest;
static atomic_int wanted_type;

/* Each bit is set in about half, and no step from one to the next recurs, as a counter's would. */
static void check_look_random(const uint64_t *samples, int bits)
{
	for (int bit = 0; bit < bits; bit++) {
		int set = 0;

		for (int i = 0; i < SAMPLES; i++)
			set += samples[i] >> bit & 1;
		CHECK(set > SAMPLES / 4 && set < 3 * SAMPLES / 4); /* 8 standard deviations */
	}
	for (int i = 1; i < SAMPLES; i++)
		for (int j = 1; j < i; j++)
			CHECK(samples[i] - samples[i - 1] != samples[j] - samples[j - 1]);
}

static uint64_t (*draw)(const struct link *link);

static void draw_samples(uint64_t *samples)
{
	struct link link = link_open(NEWEST_VERSION);

	for (int i = 0; i < SAMPLES; i++)
		samples[i] = draw(&link);
	link_close(&link);
}

static void draw_in_twin(const struct peer *parent)
{
	uint64_t samples[SAMPLES];

	draw_samples(samples);
	peer_write(parent, samples, sizeof(samples));
}

/* A process that starts from the same state and does the same must draw other values. */
static void check_unpredictable(uint64_t (*draw_one)(const struct link *link), int bits)
{
	uint64_t ours[SAMPLES], theirs[SAMPLES];

	draw = draw_one;

	struct peer twin = peer_start(draw_in_twin);
	peer_read(&twin, theirs, sizeof(theirs));
	peer_join(&twin);
	draw_samples(ours);
	check_look_random(ours, bits);
	for (int i = 0; i < SAMPLES; i++)
		CHECK(ours[i] != theirs[i]);
}

static int note_addressee(struct spy_call call)
{
	if ((int)message_type(call) == wanted_type)
		latest = message_token(call);
	return 0;
}

static uint64_t draw_token(const struct link *neighbour)
{
	struct link link = link_connect(&neighbour->tx.net, &neighbour->rx.net);

	link_disconnect(&link);
	return latest >> SLOTS_INDEX_BITS;
}

static void check_addressee_of(enum message_type type)
{
	wanted_type = type;
	spy_intercept(note_addressee);
	check_unpredictable(draw_token, TOKEN_BITS);
}

TEST_CASE(listener_tokens_are_unpredictable, ANYWHERE)
{
	check_addressee_of(HELLO);
}

TEST_CASE(connection_tokens_are_unpredictable, ANYWHERE)
{
	check_addressee_of(READY);
}

static uint64_t latest_key, latest_access, all_access, writable_bytes;

static int note_registration(struct spy_call call)
{
	const struct fi_mr_attr *attr = call.data;

	if (call.kind == CALL_REGISTER) {
		latest_key = attr->requested_key;
		latest_access = attr->access;
		all_access |= attr->access;
		writable_bytes += attr->access & FI_REMOTE_WRITE ? attr->mr_iov->iov_len : 0;
	}
	return 0;
}

static void register_once(const struct end *end, int memory)
{
	struct buffer buffer = buffer_open(end, memory, KIB);

	buffer_close(&buffer);
}

static uint64_t draw_key(const struct link *link)
{
	register_once(&link->rx, MEMORY_HOST);
	return latest_key;
}

/* On EFA the NIC picks them. */
TEST_CASE(keys_that_the_plugin_picks_are_unpredictable, ON_TCP)
{
	spy_intercept(note_registration);
	check_unpredictable(draw_key, KEY_BITS);
}

/* A flush reads a receive buffer, and an eager message is written into one, by the own NIC. */
TEST_CASE(regions_get_only_the_access_that_they_need, ANYWHERE)
{
	const int memories[] = { MEMORY_HOST, setup_memory() };
	bool writes = setup_has(IN_WRITE);
	struct net sender = net_open(NEWEST_VERSION), receiver = net_open(NEWEST_VERSION);

	spy_intercept(note_registration);

	struct link link = link_connect(&sender, &receiver);
	bool writes_keepalives = setup_has(ON_EFA_FULL);

	CHECK_INT(all_access, ==,
		  FI_SEND | FI_RECV | FI_READ | (writes ? FI_WRITE : 0) |
			  (writes_keepalives ? FI_WRITE | FI_REMOTE_WRITE : 0));
	CHECK_INT(writable_bytes, ==, writes_keepalives ? 2 * 64 * setup.rails : 0);
	for (int i = 0; i < LENGTH(memories); i++) {
		register_once(&link.tx, memories[i]);
		CHECK_INT(latest_access, ==, FI_SEND | (writes ? FI_WRITE : 0));
		register_once(&link.rx, memories[i]);
		CHECK_INT(latest_access, ==, FI_REMOTE_READ | (writes ? FI_REMOTE_WRITE : FI_RECV));
	}
	link_close(&link);
}
