#include "platform/protocols.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/findings.h"

bool protocols_are_simple(const char *value)
{
	struct choices choices;
	bool are_simple = choices_parse(CHOICE_OF_PROTOCOLS, value, &choices);

	for (int i = 0; i < CHOICE_COLLECTIVES; i++)
		are_simple &= choices.allowed[i] == ALLOWS_SIMPLE;
	return are_simple;
}

/* As NCCL reads a number. */
static bool number_is(const char *name, long long number)
{
	const char *value = environment_get(name);

	return value && strtoll(value, NULL, 0) == number;
}

bool protocols_p2p_may_use_ll(void)
{
	return number_is("NCCL_ALLOC_P2P_NET_LL_BUFFERS", 1) ||
	       number_is("NCCL_NET_SHARED_BUFFERS", 0);
}

/* It becomes part of the environment, so it is never freed. Without memory, the strictest value. */
static const char *assignment_of(enum choice_kind kind, const struct choices *choices)
{
	bool is_protocol = kind == CHOICE_OF_PROTOCOLS;
	const char *strictest = is_protocol ? "NCCL_PROTO=simple" : "NCCL_ALGO=ring";
	char value[CHOICE_TEXT_SIZE], *assignment;

	choices_format(kind, choices, value);
	if (!strcmp(value, "ll,simple"))
		return "NCCL_PROTO=^LL128";
	if (!strcmp(value, "simple") ||
	    asprintf(&assignment, "%s=%s", is_protocol ? "NCCL_PROTO" : "NCCL_ALGO", value) < 0)
		return strictest;
	return assignment;
}

/* Takes out what is unsafe, and leaves the rest. A collective with nothing left gets Simple. */
static const char *restrict_protocols(unsigned int unsafe, int nccl_version)
{
	const char *value = environment_get("NCCL_PROTO");
	/* Such a release takes "LL128;allreduce:LL" for one unknown name, and skips it. */
	bool is_misread = value && nccl_version && nccl_version < 22400 && strpbrk(value, ":;");
	struct choices choices;
	bool is_safe = choices_parse(CHOICE_OF_PROTOCOLS, is_misread ? NULL : value, &choices);

	for (int i = 0; i < CHOICE_COLLECTIVES; i++) {
		uint8_t left = choices.allowed[i] & ~unsafe;

		is_safe &= left && left == choices.allowed[i];
		choices.allowed[i] = left ? left : ALLOWS_SIMPLE;
		choices.named |= 1u << i;
	}
	return is_safe ? NULL : assignment_of(CHOICE_OF_PROTOCOLS, &choices);
}

/*
 * NCCL 2.19 to 2.21 run a collective that NCCL_ALGO leaves no algorithm as a ring, in any protocol.
 */
static const char *restrict_algorithms(int nccl_version)
{
	const char *value = getenv("NCCL_ALGO");
	struct choices choices;

	if (!value || nccl_version < 21900 || nccl_version >= 22200)
		return NULL;

	bool is_list = *value && !strpbrk(value, ":;");

	choices_parse(CHOICE_OF_ALGORITHMS, is_list ? value : "ring", &choices);
	if (is_list && choices.allowed[0] & ALLOWS_RING)
		return NULL;
	for (int i = 0; i < CHOICE_COLLECTIVES; i++)
		choices.allowed[i] |= ALLOWS_RING;
	return assignment_of(CHOICE_OF_ALGORITHMS, &choices);
}

/* Send and receive pay no heed to NCCL_PROTO. */
static const char *restrict_p2p(unsigned int unsafe)
{
	bool is_needed = unsafe & ALLOWS_LL && protocols_p2p_may_use_ll() &&
			 !number_is("NCCL_P2P_LL_THRESHOLD", 0);

	return is_needed ? "NCCL_P2P_LL_THRESHOLD=0" : NULL;
}

static void warn_of_override(const char *assignment, const char *reason, bool *has_warned)
{
	char name[32];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(assignment, "="), assignment);

	const char *value = environment_get(name);

	if (!value || *has_warned)
		return;
	*has_warned = true;
	finding_warn(FINDING_UNSAFE_PROTOCOL,
		     "%s=\"%.64s\" could let NCCL run a protocol that gives wrong results here, as "
		     "%s. weft sets %s instead.",
		     name, value, reason, assignment);
}

size_t protocols_restrict(struct unsafe_protocols unsafe_protocols, int nccl_version,
			  const char *assignments[MAX_RESTRICTIONS])
{
	static bool has_warned[MAX_RESTRICTIONS];
	size_t count = 0;

	if (!unsafe_protocols.unsafe)
		return 0;

	const char *needed[MAX_RESTRICTIONS] = {
		restrict_protocols(unsafe_protocols.unsafe, nccl_version),
		restrict_algorithms(nccl_version),
		restrict_p2p(unsafe_protocols.unsafe),
	};

	for (size_t i = 0; i < MAX_RESTRICTIONS; i++)
		if (needed[i]) {
			warn_of_override(needed[i], unsafe_protocols.reason, &has_warned[i]);
			assignments[count++] = needed[i];
		}
	return count;
}

size_t protocols_restrict_ahead(struct unsafe_protocols unsafe_protocols,
				const char *assignments[MAX_RESTRICTIONS])
{
	const char *p2p = restrict_p2p(unsafe_protocols.unsafe);
	size_t count = 0;

	if (unsafe_protocols.unsafe && !environment_get("NCCL_PROTO"))
		assignments[count++] = restrict_protocols(unsafe_protocols.unsafe, 0);
	if (p2p)
		assignments[count++] = p2p;
	return count;
}
