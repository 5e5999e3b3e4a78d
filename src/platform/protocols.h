/*
 * NCCL's LL and LL128 protocols poll flags that travel with the data: one in every 8 bytes, and one
 * in every 128. Where the network does not keep a flag behind its data, results are silently wrong.
 * No property of a plugin rules a protocol out, so NCCL's variables have to.
 */
#ifndef WEFT_PLATFORM_PROTOCOLS_H
#define WEFT_PLATFORM_PROTOCOLS_H

#include "platform/choices.h"

enum { MAX_RESTRICTIONS = 3 };

struct unsafe_protocols {
	unsigned int unsafe; /* ALLOWS_LL128, with or without ALLOWS_LL; 0 if all is safe */
	const char *reason;
};

/*
 * Lists as "NAME=value" what the environment needs so that no unsafe protocol runs, and returns
 * their number. Overriding a choice of the user's gets one warning. The version is as
 * ncclGetVersion gives it, or 0 for the newest. Calls must not overlap.
 */
size_t protocols_restrict(struct unsafe_protocols unsafe_protocols, int nccl_version,
			  const char *assignments[MAX_RESTRICTIONS]);

/*
 * The part of that which cannot wait for a communicator that needs it. NCCL_PROTO is only filled
 * in.
 */
size_t protocols_restrict_ahead(struct unsafe_protocols unsafe_protocols,
				const char *assignments[MAX_RESTRICTIONS]);

/* Whether send and receive have LL's buffers over the network, which by default they lack. */
bool protocols_p2p_may_use_ll(void);

/* Whether a value of NCCL_PROTO rules out LL and LL128 for every collective. */
bool protocols_are_simple(const char *value);

#endif
