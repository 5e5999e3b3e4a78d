/* simulation [--list] [CASE...], or simulation --seeds FIRST COUNT. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "fabric/headers.h"
#include "simulation/seeds.h"
#include "support/case.h"

/* The runner's hooks. There is no real provider to detect, and each run makes its own checks. */
bool setup_detect(void)
{
	return true;
}

bool setup_has(unsigned int features)
{
	return !features || features == WITH_GPU;
}

void case_begin(void)
{
}

void case_end(void)
{
	exit(EXIT_SUCCESS);
}

void case_end_with_leftovers(void)
{
	_exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	static const char *const settings[] = { "WEFT_MAX_RAILS", "WEFT_DMABUF", "NCCL_NET",
						"FI_EFA_USE_UNSOLICITED_WRITE_RECV" };
	uint64_t first, count;

	for (int i = 0; i < LENGTH(settings); i++)
		unsetenv(settings[i]);
	if (argc < 2 || strcmp(argv[1], "--seeds") != 0)
		return runner_main(argc, argv);
	if (argc != 4 || !parse_number(argv[2], &first) || !parse_number(argv[3], &count) ||
	    !count || first + count < first) {
		fprintf(stderr, "usage: %s --seeds FIRST COUNT\n", argv[0]);
		return 2;
	}
	printf("1..1\n");

	bool passed = seeds_pass(first, count);

	printf("%s 1 - seeds from %" PRIu64 " on\n", passed ? "ok" : "not ok", first);
	return !passed;
}
