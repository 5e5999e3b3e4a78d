#include "platform/protocols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "unit/unit.h"

enum { BOTH = ALLOWS_LL | ALLOWS_LL128 };

/* Whether, with this one variable set, that is all that is assigned, and it is enough. */
static bool needs(unsigned int unsafe, int nccl, const char *name, const char *value,
		  const char *expected)
{
	/* Assignments belong to the environment for good, and unsetenv would lose them. */
	static const char *kept[256][2 * MAX_RESTRICTIONS];
	static size_t calls;

	EXPECT(calls < sizeof(kept) / sizeof(kept[0]));

	const char **assignments = kept[calls++];

	setenv("NCCL_PROTO", "simple", true);
	setenv(name, value, true);

	size_t count =
		protocols_restrict((struct unsafe_protocols){ unsafe, "told" }, nccl, assignments);

	EXPECT(environment_publish_all(assignments, count));
	EXPECT(!protocols_restrict((struct unsafe_protocols){ unsafe, "told" }, nccl,
				   &assignments[count]));
	unsetenv(name);
	unsetenv("NCCL_P2P_LL_THRESHOLD");
	unsetenv("NCCL_PROTO");
	return expected ? count == 1 && !strcmp(assignments[0], expected) : count == 0;
}

static bool becomes(unsigned int unsafe, int nccl, const char *value, const char *expected)
{
	char assignment[128];

	snprintf(assignment, sizeof(assignment), "NCCL_PROTO=%s", expected ? expected : "");
	return needs(unsafe, nccl, "NCCL_PROTO", value, expected ? assignment : NULL);
}

UNIT_TEST(no_spelling_lets_an_unsafe_protocol_through)
{
	static const char *const values[] = {
		"",
		",",
		"^",
		"LL",
		"^Simple",
		"^LL, LL128",
		"allreduce:Simple",
		"simple;reduce:LL",
		"^LL,LL128,Simple",
		"fast",
		NULL,
	};

	for (const char *const *value = values; *value; value++)
		EXPECT(becomes(BOTH, 0, *value, "simple"));
	EXPECT(becomes(BOTH, 22400, "^LL,LL128;reduce:Simple", NULL));
	EXPECT(becomes(BOTH, 22304, "^LL,LL128;reduce:Simple", "simple"));
}

UNIT_TEST(only_the_unsafe_protocol_is_taken_out)
{
	EXPECT(becomes(0, 0, "LL128", NULL));
	EXPECT(becomes(ALLOWS_LL128, 0, "LL", NULL));
	EXPECT(becomes(ALLOWS_LL128, 0, "LL128", "simple"));
	EXPECT(becomes(ALLOWS_LL128, 0, "allreduce:^LL128", "^LL128"));
	EXPECT(becomes(ALLOWS_LL128, 0, "allreduce:LL,LL128", "ll,simple;allreduce:ll"));
}

UNIT_TEST(ring_stays_allowed_where_nccl_would_fall_back_to_it_in_any_protocol)
{
	EXPECT(needs(BOTH, 21903, "NCCL_ALGO", "Tree", "NCCL_ALGO=tree,ring"));
	EXPECT(needs(BOTH, 22105, "NCCL_ALGO", "allreduce:ring", "NCCL_ALGO=ring"));
	EXPECT(needs(BOTH, 22105, "NCCL_ALGO", "", "NCCL_ALGO=ring"));
	EXPECT(needs(BOTH, 22105, "NCCL_ALGO", "^Tree", NULL));
	EXPECT(needs(BOTH, 21806, "NCCL_ALGO", "Tree", NULL));
	EXPECT(needs(BOTH, 22203, "NCCL_ALGO", "Tree", NULL));
}

UNIT_TEST(send_and_receive_are_kept_from_ll_where_they_have_its_buffers)
{
	EXPECT(needs(BOTH, 0, "NCCL_ALLOC_P2P_NET_LL_BUFFERS", "1", "NCCL_P2P_LL_THRESHOLD=0"));
	EXPECT(needs(BOTH, 0, "NCCL_NET_SHARED_BUFFERS", "0", "NCCL_P2P_LL_THRESHOLD=0"));
	EXPECT(needs(BOTH, 0, "NCCL_NET_SHARED_BUFFERS", "1", NULL));
	EXPECT(needs(ALLOWS_LL128, 0, "NCCL_NET_SHARED_BUFFERS", "0", NULL));
}
