/* An error that proves a peer gone ends the job at once, so silence must never pass for one. */
#include <rdma/fi_errno.h>

#include "base/macros.h"
#include "fabric/errors.h"
#include "unit/unit.h"

static const struct provider efa = { .is_efa = true }, cxi = { .is_cxi = true },
			     tcp = { .is_software = true }, verbs;

UNIT_TEST(each_provider_tells_proof_from_silence)
{
	enum { NEITHER, SILENCE, PROOF };

	static const struct {
		const struct provider *provider;
		struct fabric_error error;
		int meaning;
	} errors[] = {
		{ &efa, { -FI_ECONNABORTED, 9 }, PROOF },
		{ &efa, { -FI_EINVAL, 7 }, PROOF },
		{ &efa, { -FI_ECONNABORTED, 13 }, SILENCE },
		{ &efa, { -FI_EHOSTUNREACH, 15 }, SILENCE },
		{ &efa, { -FI_EINVAL, 2 }, NEITHER },
		{ &cxi, { -FI_ENOTCONN, 1 }, PROOF },
		{ &cxi, { -FI_EHOSTUNREACH, 1 }, SILENCE },
		{ &cxi, { -FI_ENOMEM, 1 }, NEITHER },
		{ &cxi, { -FI_EIO, 0 }, NEITHER },
		{ &tcp, { -FI_ECONNREFUSED, 0 }, PROOF },
		{ &tcp, { -FI_ETIMEDOUT, 0 }, SILENCE },
		{ &tcp, { -FI_EHOSTUNREACH, 0 }, SILENCE },
		{ &tcp, { -FI_ENOMEM, 0 }, NEITHER },
		{ &verbs, { -FI_ECONNRESET, 0 }, NEITHER },
	};

	for (size_t i = 0; i < LENGTH(errors); i++) {
		EXPECT(fabric_error_proves_departure(errors[i].provider, errors[i].error) ==
		       (errors[i].meaning == PROOF));
		EXPECT(fabric_error_is_timeout(errors[i].provider, errors[i].error) ==
		       (errors[i].meaning == SILENCE));
	}
}

UNIT_TEST(nic_that_is_only_short_of_something_is_not_dead)
{
	EXPECT(fabric_error_is_of_dead_nic(-FI_EIO) && fabric_error_is_of_dead_nic(-FI_ENODEV));
	EXPECT(fabric_error_is_of_dead_nic(-FI_ETIMEDOUT));
	EXPECT(!fabric_error_is_of_dead_nic(-FI_ENOMEM) &&
	       !fabric_error_is_of_dead_nic(-FI_EINVAL));
}
