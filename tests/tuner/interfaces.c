/* The exported tuner, called in each version as NCCL calls it. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "nccl/tuner.h"
#include "support/suite.h"

enum { OLDEST = 2, NEWEST = 6, ALGORITHMS = 7, PROTOCOLS = 3, PAIRS = ALGORITHMS * PROTOCOLS };
enum { UNCHANGED = -1, USUAL_COST = 1000 };

#define PAIR(algorithm, protocol) (NCCL_##algorithm * PROTOCOLS + NCCL_##protocol)

static const char site[] = "version 1\n"
			   "methods allreduce\n"
			   "nodes tree/ll tree/ll128 nccl nvlstree/simple ring/simple\n"
			   "1-8   1K      2K         3K   4K              max\n"
			   "methods allgather\n"
			   "nodes pat/simple\n"
			   "1-8   max\n"
			   "channels allreduce ring/simple\n"
			   "nodes 12\n"
			   "1-8   max\n"
			   "chunks allreduce ring/simple\n"
			   "nodes 64K\n"
			   "1-8   1M\n";

struct tuner {
	const void *table;
	void *context;
	int version;
};

struct query {
	enum nccl_collective collective;
	size_t bytes;
	int algorithms, channels;
	bool lacks_nvls; /* in v2 */
	float costs[PAIRS];
};

static struct net open_site(void)
{
	char path[] = "/tmp/weft-XXXXXX";
	int fd = mkstemp(path);

	CHECK(write(fd, site, strlen(site)) == (ssize_t)strlen(site));
	close(fd);
	setting("WEFT_TUNER_FILE", path);

	struct net net = net_open(NEWEST_VERSION);

	unlink(path);
	return net;
}

static struct tuner tuner_open(int version, size_t nodes)
{
	char symbol[32];

	snprintf(symbol, sizeof(symbol), "ncclTunerPlugin_v%d", version);

	struct tuner tuner = { dlsym(net_load_library(), symbol), symbol, version };
	const struct nccl_tuner_v2 *v2 = tuner.table;
	const struct nccl_tuner_v5 *v5 = tuner.table;

	CHECK(tuner.table && !strcmp(v2->name, "weft"));
	CHECK_OK(version < 5 ? v2->init(nodes, nodes, log_capture, &tuner.context)
			     : v5->init(&tuner.context, 1, nodes, nodes, log_capture, NULL, NULL));
	CHECK(tuner.context != symbol);
	return tuner;
}

static void tuner_close(const struct tuner *tuner)
{
	CHECK_OK(((const struct nccl_tuner_v2 *)tuner->table)->finalize(tuner->context));
}

static struct query query_of(enum nccl_collective collective, size_t bytes)
{
	struct query query = { .collective = collective, .bytes = bytes, .algorithms = ALGORITHMS };

	for (int i = 0; i < PAIRS; i++)
		query.costs[i] = USUAL_COST + i;
	return query;
}

/* The pair that the tuner chose. It may lower that one's cost, and change no other. */
static int choose(const struct tuner *tuner, struct query *query)
{
	const struct nccl_tuner_v2 *v2 = tuner->table;
	const struct nccl_tuner_v3 *v3 = tuner->table;
	const struct nccl_tuner_v4 *v4 = tuner->table;
	struct query before = *query;
	int algorithm = -1, protocol = -1, chosen = UNCHANGED;

	if (tuner->version == 2) {
		CHECK_OK(v2->get_coll_info(tuner->context, query->collective, query->bytes, 0,
					   !query->lacks_nvls, 1, &algorithm, &protocol,
					   &query->channels));
		CHECK((algorithm < 0) == (protocol < 0));
		return algorithm < 0 ? UNCHANGED : algorithm * PROTOCOLS + protocol;
	}
	CHECK_OK(tuner->version == 3
			 ? v3->get_coll_info(tuner->context, query->collective, query->bytes, 1,
					     query->costs, query->algorithms, PROTOCOLS,
					     &query->channels)
			 : v4->get_coll_info(tuner->context, query->collective, query->bytes, 1,
					     query->costs, query->algorithms, PROTOCOLS, 1,
					     &query->channels));
	for (int i = 0; i < PAIRS; i++)
		if (query->costs[i] != before.costs[i]) {
			CHECK(chosen == UNCHANGED && query->costs[i] == 0);
			chosen = i;
		}
	return chosen;
}

static int choose_freely(const struct tuner *tuner, enum nccl_collective collective, size_t bytes)
{
	struct query query = query_of(collective, bytes);

	return choose(tuner, &query);
}

TEST_CASE(tuner_follows_its_tables_in_every_version, ON_TCP)
{
	struct net net = open_site();

	for (int version = OLDEST; version <= NEWEST; version++) {
		struct tuner tuner = tuner_open(version, 4);
		struct query large = query_of(NCCL_ALL_REDUCE, MIB);

		CHECK_INT(choose_freely(&tuner, NCCL_ALL_REDUCE, KIB), ==, PAIR(TREE, LL));
		CHECK_INT(choose_freely(&tuner, NCCL_ALL_REDUCE, 3 * KIB), ==, UNCHANGED);
		CHECK_INT(choose_freely(&tuner, NCCL_ALL_REDUCE, 4 * KIB), ==,
			  PAIR(NVLS_TREE, SIMPLE));
		CHECK_INT(choose_freely(&tuner, NCCL_BROADCAST, KIB), ==, UNCHANGED);
		CHECK_INT(choose_freely(&tuner, (enum nccl_collective)14, KIB), ==, UNCHANGED);
		CHECK_INT(choose(&tuner, &large), ==, PAIR(RING, SIMPLE));
		CHECK_INT(large.channels, ==, version == 2 ? 0 : 12);
		tuner_close(&tuner);
	}
	net_close(&net);
}

TEST_CASE(tuner_never_revives_what_nccl_ruled_out, ON_TCP)
{
	struct net net = open_site();
	uint64_t random = 1;

	for (int version = 3; version <= NEWEST; version++) {
		struct tuner tuner = tuner_open(version, 4);

		for (int round = 0; round < 1000; round++) {
			struct query query =
				query_of(round % 2 ? NCCL_ALL_REDUCE : NCCL_ALL_GATHER, round * 6);
			int wish = choose_freely(&tuner, query.collective, query.bytes);

			query.algorithms -= random_below(&random, 2); /* NCCL 2.22 has six. */
			for (int i = 0; i < PAIRS; i++)
				if (round % 100 == 0 || random_below(&random, 2))
					query.costs[i] = -1;
			if (wish != UNCHANGED &&
			    (wish >= query.algorithms * PROTOCOLS || query.costs[wish] < 0))
				wish = UNCHANGED;
			CHECK_INT(choose(&tuner, &query), ==, wish);
			CHECK(!query.channels || query.costs[PAIR(RING, SIMPLE)] >= 0);
		}
		tuner_close(&tuner);
	}
	net_close(&net);
}

TEST_CASE(tuner_does_not_choose_a_ring_that_nccl_relegated_for_its_precision, ON_TCP)
{
	struct net net = open_site();
	struct tuner tuner = tuner_open(NEWEST, 4);
	struct query slow = query_of(NCCL_ALL_REDUCE, MIB), lossy = slow;

	slow.costs[PAIR(RING, SIMPLE)] *= 20;
	CHECK_INT(choose(&tuner, &slow), ==, PAIR(RING, SIMPLE));
	lossy.costs[PAIR(RING, SIMPLE)] = 0.5f * USUAL_COST * 1024;
	CHECK_INT(choose(&tuner, &lossy), ==, UNCHANGED);
	CHECK_INT(lossy.channels, ==, 0);
	tuner_close(&tuner);
	net_close(&net);
}

TEST_CASE(tuner_v2_chooses_only_what_is_sure_to_work, ON_TCP)
{
	struct net net = open_site();
	struct tuner tuner = tuner_open(2, 4), alone = tuner_open(2, 1);
	struct query query = query_of(NCCL_ALL_REDUCE, 4 * KIB);

	query.lacks_nvls = true;
	CHECK_INT(choose(&tuner, &query), ==, UNCHANGED);
	CHECK_INT(choose_freely(&alone, NCCL_ALL_REDUCE, 4 * KIB), ==, UNCHANGED);
	CHECK_INT(choose_freely(&tuner, NCCL_ALL_REDUCE, 2 * KIB), ==, UNCHANGED); /* LL128 */
	CHECK_INT(choose_freely(&tuner, NCCL_ALL_GATHER, KIB), ==, UNCHANGED);     /* PAT */
	setting("NCCL_PROTO", "simple");
	CHECK_INT(choose_freely(&tuner, NCCL_ALL_REDUCE, KIB), ==, UNCHANGED);
	tuner_close(&alone);
	tuner_close(&tuner);
	net_close(&net);
}

static size_t chunk_for(const struct tuner *tuner, size_t bytes, int protocol)
{
	const struct nccl_tuner_v6 *v6 = tuner->table;
	size_t chunk = 1;

	CHECK_OK(v6->get_chunk_size(tuner->context, NCCL_ALL_REDUCE, bytes, NCCL_RING, protocol, 1,
				    &chunk));
	return chunk;
}

TEST_CASE(tuner_sets_chunks_only_for_the_method_of_their_table, ON_TCP)
{
	struct net net = open_site();
	struct tuner tuner = tuner_open(NEWEST, 4);

	CHECK_INT(chunk_for(&tuner, MIB, NCCL_SIMPLE), ==, 64 * KIB);
	CHECK_INT(chunk_for(&tuner, MIB + 1, NCCL_SIMPLE), ==, 1);
	CHECK_INT(chunk_for(&tuner, MIB, NCCL_LL), ==, 1);
	tuner_close(&tuner);
	net_close(&net);
}

static void check_idle(size_t nodes)
{
	for (int version = OLDEST; version <= NEWEST; version++) {
		struct tuner tuner = tuner_open(version, nodes);
		struct query query = query_of(NCCL_ALL_REDUCE, MIB);

		CHECK(choose(&tuner, &query) == UNCHANGED && !query.channels);
		CHECK(version < 6 || chunk_for(&tuner, MIB, NCCL_SIMPLE) == 1);
		tuner_close(&tuner);
	}
}

TEST_CASE(tuner_is_idle_unless_weft_is_the_network_and_a_table_applies, ON_TCP)
{
	check_idle(4); /* NCCL loads the tuner even if it never started the network. */

	struct net net = open_site();

	check_idle(9);
	setting("NCCL_NET", "Socket");
	check_idle(4);
	net_close(&net);
}

static void check_chooses(void)
{
	for (int version = OLDEST; version <= NEWEST; version++) {
		struct tuner tuner = tuner_open(version, 4);

		CHECK_INT(choose_freely(&tuner, NCCL_ALL_REDUCE, MIB), ==, PAIR(RING, SIMPLE));
		tuner_close(&tuner);
	}
}

TEST_CASE(users_choice_of_method_holds_for_the_communicators_made_under_it, ON_TCP)
{
	setting("NCCL_ALGO", "Tree");

	struct net net = open_site();

	check_idle(4);
	CHECK_OK(unsetenv("NCCL_ALGO"));
	check_chooses();
	setting("NCCL_PROTO", "LL128");
	check_idle(4);
	net_close(&net);
}

/* Otherwise ranks that agree on all-reduce would choose differently for it, and hang. */
TEST_CASE(users_choice_counts_by_its_meaning_and_for_its_collective, ON_TCP)
{
	struct net net = open_site();

	setting("NCCL_ALGO", "allgather:ring");
	setting("NCCL_PROTO", "^LL128,ll");
	check_chooses();
	setting("NCCL_PROTO", "^LL128");
	check_chooses();
	setting("NCCL_ALGO", "allreduce:tree");
	check_idle(4);
	net_close(&net);
}

TEST_CASE(keeping_to_the_simple_protocol_leaves_the_algorithm_to_the_tuner, ON_TCP)
{
	setting("NCCL_PROTO", "Simple");

	struct net net = open_site();

	check_chooses();
	net_close(&net);
}
