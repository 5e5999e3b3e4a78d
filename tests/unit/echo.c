#include "base/echo.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "unit/unit.h"

static char printed[4096];

static bool is_shown(int line, const char *text, uint64_t now)
{
	int original = dup(STDERR_FILENO), file = memfd_create("stderr", 0);

	dup2(file, STDERR_FILENO);
	echo_warning(__FILE__, line, text, now);
	dup2(original, STDERR_FILENO);
	memset(printed, 0, sizeof(printed));
	EXPECT(pread(file, printed, sizeof(printed) - 1, 0) >= 0);
	close(file);
	close(original);
	return strstr(printed, text);
}

UNIT_TEST(repeated_warning_is_shown_again_only_after_a_long_pause)
{
	EXPECT(is_shown(1, "down", 0));
	EXPECT(!is_shown(1, "down", 1) && !is_shown(2, "down", ECHO_MEMORY));
	EXPECT(!is_shown(1, "down", 2 * ECHO_MEMORY - 1));
	EXPECT(is_shown(1, "down", 3 * ECHO_MEMORY));
}

UNIT_TEST(flood_of_one_kind_is_cut_short_and_hides_no_other)
{
	const uint64_t now = 10 * ECHO_MEMORY;
	char text[32];

	for (int peer = 0; peer < 1000; peer++) {
		snprintf(text, sizeof(text), "peer %d", peer);
		EXPECT(is_shown(3, text, now) == (peer < ECHO_BURST));
		EXPECT(!strstr(printed, "NCCL_DEBUG=WARN") == (peer != ECHO_BURST - 1));
	}
	EXPECT(is_shown(4, "another kind", now));
	EXPECT(!is_shown(3, "peer 0", now + ECHO_INTERVAL));
	EXPECT(is_shown(3, "peer 999", now + ECHO_INTERVAL));
	EXPECT(!is_shown(3, "peer 998", now + ECHO_INTERVAL));
}
