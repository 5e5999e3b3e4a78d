#include "wire/job_settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "unit/unit.h"

static char difference[600];

static struct job_settings settings_with(const char *name, const char *value)
{
	struct job_settings job_settings;

	setenv(name, value, 1);
	job_settings_read(&job_settings, 75, 0);
	unsetenv(name);
	return job_settings;
}

static bool differ(const char *name, const char *here, const char *there)
{
	struct job_settings ours = settings_with(name, here), theirs = settings_with(name, there);

	return job_settings_differ(&ours, &theirs, difference, sizeof(difference));
}

UNIT_TEST(each_size_is_compared_as_nccl_reads_it)
{
	static const char *const names[] = {
		"NCCL_BUFFSIZE",          "NCCL_LL_BUFFSIZE",    "NCCL_LL128_BUFFSIZE",
		"NCCL_P2P_NET_CHUNKSIZE", "NCCL_NVLS_CHUNKSIZE", "NCCL_NVLSTREE_MAX_CHUNKSIZE",
	};

	for (size_t i = 0; i < LENGTH(names); i++) {
		EXPECT(differ(names[i], "4096", "") && strstr(difference, names[i]));
		EXPECT(!differ(names[i], "4096", " 0x1000\r") && !differ(names[i], "", "large"));
		EXPECT(differ(names[i], "9000000000000000001", "9000000000000000002"));
	}
}

UNIT_TEST(long_lists_that_differ_only_at_the_end_differ)
{
	const char *list = "allreduce:tree;allgather:ring;reducescatter:ring";

	EXPECT(differ("NCCL_ALGO", list, "allreduce:tree;allgather:ring;reducescatter:pat"));
	EXPECT(strstr(difference, "NCCL_ALGO is allreduce:tree;allgath~"));
	EXPECT(!differ("NCCL_ALGO", list, "AllReduce:Tree;AllGather:Ring;ReduceScatter:Ring"));
}

UNIT_TEST(every_difference_is_listed)
{
	struct job_settings ours, theirs;

	job_settings_read(&ours, 75, 0xabc);
	job_settings_read(&theirs, 35, 0);
	EXPECT(job_settings_differ(&ours, &theirs, difference, sizeof(difference)));
	EXPECT(strstr(difference, "WEFT_LATENCY is 75 here and 35 there; the tuner's table"));
	EXPECT(strstr(difference, "is 00000abc here and unused there"));
}

UNIT_TEST(peers_terms_need_no_terminator_and_overrun_nothing)
{
	struct job_settings ours = settings_with("NCCL_ALGO", "ring"), theirs;
	char small[40];

	memset(&theirs, 'x', sizeof(theirs));
	EXPECT(job_settings_differ(&ours, &theirs, difference, sizeof(difference)));
	EXPECT(strstr(difference, "4194304 here and xxxxxxxxxxxx there"));
	EXPECT(job_settings_differ(&ours, &theirs, small, sizeof(small)) && strlen(small) == 39);
}

static bool conflict(const char *name, const char *here, const char *there)
{
	struct job_settings ours = settings_with(name, here), theirs = settings_with(name, there);

	EXPECT(job_settings_conflict(&ours, &theirs) == job_settings_conflict(&theirs, &ours));
	return job_settings_conflict(&ours, &theirs);
}

UNIT_TEST(lists_are_compared_by_their_meaning)
{
	EXPECT(!differ("NCCL_PROTO", "Simple", "^LL128,ll"));
	EXPECT(!differ("NCCL_PROTO", "ll,simple", "^LL128;allreduce:Simple,LL"));
	EXPECT(!differ("NCCL_ALGO", "Tree,Ring", "ring,tree"));
	EXPECT(!differ("NCCL_ALGO", "", "^"));
	/* Unset, LL128 runs only where NCCL trusts the topology. */
	EXPECT(differ("NCCL_PROTO", "", "ll,ll128,simple"));
}

UNIT_TEST(only_what_every_collective_depends_on_is_a_conflict)
{
	static const char *const partial[][3] = {
		{ "NCCL_ALGO", "", "allreduce:tree" },    { "NCCL_ALGO", "ring", "tree" },
		{ "NCCL_PROTO", "", "allreduce:simple" }, { "NCCL_PROTO", "", "^LL128" },
		{ "NCCL_P2P_NET_CHUNKSIZE", "", "4096" }, { "NCCL_LL_BUFFSIZE", "", "4096" },
		{ "NCCL_NVLS_CHUNKSIZE", "", "4096" },    { "NCCL_MAX_NCHANNELS", "", "64" },
	};

	for (size_t i = 0; i < LENGTH(partial); i++) {
		EXPECT(differ(partial[i][0], partial[i][1], partial[i][2]));
		EXPECT(!conflict(partial[i][0], partial[i][1], partial[i][2]));
	}
	EXPECT(conflict("NCCL_BUFFSIZE", "", "4096"));
	EXPECT(conflict("NCCL_PROTO", "", "simple") && conflict("NCCL_PROTO", "ll", "ll128"));
	EXPECT(!conflict("NCCL_PROTO", "Simple", "^LL128,ll"));
}

UNIT_TEST(end_that_states_no_settings_agrees_with_any)
{
	struct job_settings some = settings_with("NCCL_BUFFSIZE", "4096"), none = { 0 };

	job_settings_drop_tuner(&none);
	EXPECT(!job_settings_conflict(&some, &none) && !job_settings_conflict(&none, &some));
	EXPECT(!job_settings_differ(&some, &none, difference, sizeof(difference)));
	EXPECT(!job_settings_differ(&none, &some, difference, sizeof(difference)));
}
