#include "platform/defaults.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "unit/unit.h"

#define SIZES "NCCL_BUFFSIZE=8388608 NCCL_P2P_NET_CHUNKSIZE=524288 "
#define NVLS "NCCL_NVLS_CHUNKSIZE=524288 NCCL_NVLSTREE_MAX_CHUNKSIZE=524288 "
#define NO_FLUSH "NCCL_NET_FORCE_FLUSH=0 "
#define ONE_DEVICE "NCCL_NETDEVS_POLICY=max:1 "

static bool gets(struct platform platform, const char *expected)
{
	const char *assignments[MAX_DEFAULTS];
	size_t count = defaults_missing(&platform, assignments);
	char list[512] = "";

	for (size_t i = 0, used = 0; i < count; i++)
		used += (size_t)snprintf(list + used, sizeof(list) - used, "%s ", assignments[i]);
	return !strcmp(list, expected);
}

/* As aws-ofi-nccl 1.21.1 was seen to set them, on the software EFA under each name. */
UNIT_TEST(each_instance_type_gets_its_defaults)
{
	static const char *const types[][2] = {
		{ "p4d.24xlarge", SIZES },
		{ "p5.4xlarge", "" },
		{ "p5.48xlarge", SIZES NVLS NO_FLUSH },
		{ "p5e.48xlarge", SIZES NVLS NO_FLUSH },
		{ "p5en.48xlarge", SIZES NVLS NO_FLUSH ONE_DEVICE },
		{ "p6-b200.48xlarge", SIZES NVLS NO_FLUSH ONE_DEVICE },
		{ "p6-b300.48xlarge", SIZES NVLS NO_FLUSH },
		{ "p6e-gb200.36xlarge", SIZES NVLS NO_FLUSH },
		{ "g5.48xlarge", "" },
		{ "g6e.48xlarge", "" },
		{ "g7e.8xlarge", SIZES },
		{ "g7e.48xlarge", SIZES },
	};

	for (size_t i = 0; i < LENGTH(types); i++)
		EXPECT(gets((struct platform){ types[i][0], 22809, true }, types[i][1]));
}

UNIT_TEST(gpu_is_not_held_to_one_device_where_each_nic_is_one)
{
	EXPECT(gets((struct platform){ "p5en.48xlarge", 22809, false }, SIZES NVLS NO_FLUSH));
}

UNIT_TEST(nvls_is_turned_off_only_for_releases_known_to_be_old)
{
	EXPECT(gets((struct platform){ "", 21803, true }, "NCCL_NVLS_ENABLE=0 "));
	EXPECT(gets((struct platform){ "", 21805, true }, ""));
	EXPECT(gets((struct platform){ "", 0, true }, ""));
}

UNIT_TEST(tree_chunk_never_exceeds_the_users_nvls_chunk)
{
	const struct platform p5 = { "p5.48xlarge", 22809, true };

	setenv("NCCL_NVLS_CHUNKSIZE", "131072", 1);
	EXPECT(gets(p5, SIZES NO_FLUSH));
	setenv("NCCL_NVLS_CHUNKSIZE", "1048576", 1);
	EXPECT(gets(p5, SIZES "NCCL_NVLSTREE_MAX_CHUNKSIZE=524288 " NO_FLUSH));
	unsetenv("NCCL_NVLS_CHUNKSIZE");
}

UNIT_TEST(fork_safety_is_not_set_against_the_users_choice)
{
	EXPECT(defaults_for_forks("5.4.0-1103-aws") && defaults_for_forks("4.18.0"));
	EXPECT(!defaults_for_forks("5.13.0") && !defaults_for_forks("10.0"));
	setenv("FI_EFA_USE_HUGE_PAGE", "1", 1);
	EXPECT(!defaults_for_forks("5.10.0"));
	setenv("FI_EFA_USE_HUGE_PAGE", "0", 1);
	EXPECT(defaults_for_forks("5.10.0"));
	unsetenv("FI_EFA_USE_HUGE_PAGE");
	setenv("FI_EFA_FORK_SAFE", "0", 1);
	EXPECT(!defaults_for_forks("5.10.0"));
	unsetenv("FI_EFA_FORK_SAFE");
}
