/* The built-in tables, and when they are in force. */
#include <stdlib.h>

#include "base/macros.h"
#include "nccl/tuner_variable.h"
#include "tuner/fixture.h"
#include "unit/unit.h"

static uint32_t hash_on(const char *instance_name)
{
	struct settings settings = fixture_settings(NULL);

	EXPECT(tuning_load(&settings, instance_name, true) == STATUS_OK);
	EXPECT(!tuning_hash() == !tuning_tables()->count);
	return tuning_hash();
}

/* The expected values are the answers of aws-ofi-nccl 1.21.1. */
UNIT_TEST(builtin_tables_choose_as_aws_measured)
{
	static const struct {
		const char *instance_name;
		enum collective collective;
		uint32_t nodes, ranks_per_node;
		enum algorithm algorithm;
		enum nccl_protocol protocol;
		uint64_t from, to;
	} ranges[] = {
		{ "p5.48xlarge", ALL_REDUCE, 16, 8, TREE, LL128, 0, 280 * MIB },
		{ "p5.48xlarge", ALL_REDUCE, 16, 8, RING, LL128, 300 * MIB, 2 * GIB },
		{ "p5.48xlarge", ALL_REDUCE, 16, 8, NVLS_TREE, SIMPLE, 2100 * MIB, 6 * GIB },
		{ "p5e.48xlarge", ALL_REDUCE, 64, 8, NVLS_TREE, SIMPLE, 340 * MIB, 23 * GIB },
		{ "p5e.48xlarge", ALL_GATHER, 16, 1, RING, SIMPLE, 44 * MIB, 64 * GIB },
		{ "p5en.48xlarge", ALL_REDUCE, 16, 8, TREE, LL, 8, 192 * KIB },
		{ "p5en.48xlarge", ALL_GATHER, 16, 1, PAT, SIMPLE, 8, 16 * MIB },
		{ "p5en.48xlarge", REDUCE_SCATTER, 64, 8, RING, LL128, 20 * MIB, 12 * GIB },
		{ "p6-b200.48xlarge", ALL_REDUCE, 16, 1, RING, LL128, 1100 * KIB, 28 * MIB },
		{ "p6-b300.48xlarge", ALL_REDUCE, 16, 1, TREE, SIMPLE, 1500 * KIB, 4 * MIB },
	};

	for (size_t i = 0; i < LENGTH(ranges); i++) {
		uint32_t method = method_of(ranges[i].algorithm, ranges[i].protocol);
		size_t nodes = ranges[i].nodes, ranks = nodes * ranges[i].ranks_per_node;

		hash_on(ranges[i].instance_name);
		EXPECT(fixture_method(ranges[i].collective, nodes, ranks, ranges[i].from) ==
		       method);
		EXPECT(fixture_method(ranges[i].collective, nodes, ranks, ranges[i].to) == method);
		EXPECT(fixture_method(ranges[i].collective, nodes, ranks, 2 * ranges[i].to) !=
		       method);
	}

	struct question channels = { TOPIC_CHANNELS, ALL_REDUCE, method_of(TREE, LL128) };
	struct question chunk = { TOPIC_CHUNK, ALL_GATHER, method_of(PAT, SIMPLE) };

	hash_on("p6-b200.48xlarge");
	EXPECT(fixture_answer(channels, 16, 128, 8 * MIB) == 16);
	hash_on("p5en.48xlarge");
	EXPECT(fixture_answer(chunk, 16, 16, MIB) == 64 * KIB);
}

UNIT_TEST(builtin_tables_say_nothing_without_evidence)
{
	static const size_t jobs[][2] = {
		{ 1, 8 }, { 2, 16 }, { 16, 64 }, { 16, 127 }, { 4097, 4097 }
	};
	static const char *const others[] = { "", "p4d.24xlarge", "p5.4xlarge",
					      "p6e-gb200.36xlarge" };

	EXPECT(hash_on("p5.48xlarge") != 0);
	for (size_t i = 0; i < LENGTH(jobs); i++)
		EXPECT(fixture_method(ALL_REDUCE, jobs[i][0], jobs[i][1], MIB) == LEAVE_TO_NCCL);
	EXPECT(fixture_method(BROADCAST, 16, 128, MIB) == LEAVE_TO_NCCL);
	for (size_t i = 0; i < LENGTH(others); i++)
		EXPECT(hash_on(others[i]) == 0);
}

UNIT_TEST(builtin_tables_need_efa_with_all_its_rails_and_the_tuner_on)
{
	struct settings usual = fixture_settings(NULL), off = usual, narrow = usual;

	off.tuner = 0;
	narrow.max_rails = 2;
	EXPECT(hash_on("p5.48xlarge") && !tuning_load(&usual, "p5.48xlarge", false) &&
	       !tuning_hash());
	EXPECT(!tuning_load(&off, "p5.48xlarge", true) && !tuning_tables()->count);
	EXPECT(!tuning_load(&narrow, "p5.48xlarge", true) && !tuning_tables()->count);
}

UNIT_TEST(instance_types_have_one_hash_only_if_they_choose_alike)
{
	EXPECT(hash_on("p5.48xlarge") == hash_on("p5e.48xlarge"));
	EXPECT(hash_on("p5.48xlarge") != hash_on("p5en.48xlarge"));
}

UNIT_TEST(users_choice_of_channels_is_left_alone)
{
	struct question channels = { TOPIC_CHANNELS, ALL_REDUCE, method_of(TREE, LL128) };
	uint32_t usual = hash_on("p6-b200.48xlarge");

	setenv("NCCL_MAX_CTAS", "8", 1);
	EXPECT(hash_on("p6-b200.48xlarge") != usual);
	EXPECT(fixture_answer(channels, 16, 128, 8 * MIB) == LEAVE_TO_NCCL);
	EXPECT(fixture_method(ALL_REDUCE, 16, 128, 8 * MIB) == channels.method);
	unsetenv("NCCL_MAX_CTAS");
}

UNIT_TEST(tuner_is_named_only_to_releases_that_would_lose_it)
{
	hash_on("p5.48xlarge");
	EXPECT(tuner_variable_assignment(22602) && tuner_variable_assignment(22707));
	EXPECT(!tuner_variable_assignment(22501) && !tuner_variable_assignment(22803));
	setenv("NCCL_TUNER_PLUGIN", "libm.so.6", 1); /* It loads, and is not weft. */
	EXPECT(!tuner_variable_assignment(22602));
	setenv("NCCL_TUNER_PLUGIN", "STATIC_PLUGIN", 1);
	EXPECT(!tuner_variable_assignment(22602));
	setenv("NCCL_TUNER_PLUGIN", "/proc/0/libnccl-ofi-tuner.so", 1);
	EXPECT(tuner_variable_assignment(22602));
	unsetenv("NCCL_TUNER_PLUGIN");
	hash_on("p4d.24xlarge");
	EXPECT(!tuner_variable_assignment(22602));
}
