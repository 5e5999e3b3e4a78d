/*
 * The tuner's exported tables. A context is a struct tuner, or NULL where weft is not the network.
 */
#include <assert.h>
#include <nccl/tuner.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/environment.h"
#include "base/log.h"
#include "nccl/context.h"
#include "nccl/journal.h"
#include "nccl/plugin.h"
#include "platform/choices.h"
#include "tuner/plan.h"
#include "tuner/tuning.h"

#define SAME(name) ((int)(name) == (int)NCCL_##name)

static_assert(SAME(BROADCAST) && SAME(REDUCE) && SAME(ALL_GATHER) && SAME(REDUCE_SCATTER) &&
		      SAME(ALL_REDUCE),
	      "collectives");
static_assert(SAME(TREE) && SAME(RING) && SAME(NVLS) && SAME(NVLS_TREE) && SAME(PAT), "algorithms");
static_assert(SAME(LL) && SAME(LL128) && SAME(SIMPLE), "protocols");

/*
 * NCCL multiplies a ring's cost by 1,024 where it would lose precision, as in 8-bit floats, and
 * does not tell a tuner the type. A ring that costs this many times the cheapest method is such a
 * one.
 */
enum { RELEGATED_RING = 256 };

struct costs {
	float *values;
	int algorithms, protocols;
};

struct tuner {
	struct plan *plan; /* NULL where NCCL is left alone */
	struct journal journal;
};

static const struct plan *plan_of(const struct tuner *tuner)
{
	return tuner ? tuner->plan : NULL;
}

static enum status make_plan(size_t ranks, size_t nodes, struct plan **plan)
{
	const char *variable = tuning_overruled_by();
	unsigned int overruled = tuning_overruled_collectives();

	if (!tuning_tables()->count)
		return STATUS_OK;
	if (variable)
		log_note("the tuner leaves %s to NCCL: %s is set.",
			 overruled == (1u << CHOICE_COLLECTIVES) - 1 ? "every choice"
								     : "some collectives",
			 variable);

	enum status status = plan_make(tuning_tables(), ranks, nodes, overruled, plan);

	if (!status && (*plan || !variable))
		log_note("the tuner has %s for %zu ranks on %zu nodes.",
			 *plan ? "choices" : "no table", ranks, nodes);
	return status;
}

static enum nccl_result init_v5(void **context, uint64_t communicator, size_t ranks, size_t nodes,
				nccl_logger logger, struct nccl_nvlink_domains *domains,
				struct nccl_tuner_constants *constants)
{
	*context = NULL;
	if (!plugin_is_the_network())
		return NCCL_SUCCESS;

	struct tuner *tuner = calloc(1, sizeof(*tuner));

	if (!tuner) {
		log_warn("cannot start the tuner: out of memory.");
		return NCCL_SYSTEM_ERROR;
	}

	enum status status = make_plan(ranks, nodes, &tuner->plan);

	if (status) {
		free(tuner);
		return result_of(status);
	}
	journal_open(&tuner->journal, communicator, ranks, nodes);
	*context = tuner;
	return NCCL_SUCCESS;
}

static enum nccl_result init_v3(size_t ranks, size_t nodes, nccl_logger logger, void **context)
{
	return init_v5(context, 0, ranks, nodes, logger, NULL, NULL);
}

static enum nccl_result finalize(void *context)
{
	struct tuner *tuner = context;

	if (tuner) {
		journal_close(&tuner->journal);
		free(tuner->plan);
	}
	free(tuner);
	return NCCL_SUCCESS;
}

static void note_collective(struct tuner *tuner, enum nccl_collective collective, size_t bytes)
{
	if (tuner)
		journal_note_collective(&tuner->journal, collective, bytes);
}

static atomic_int communicators_in_v2;

static enum nccl_result init_v2(size_t ranks, size_t nodes, nccl_logger logger, void **context)
{
	atomic_fetch_add(&communicators_in_v2, 1);
	return init_v3(ranks, nodes, logger, context);
}

/* NCCL 2.21 drops its tuner with the last communicator, and no variable brings it back. */
static enum nccl_result finalize_v2(void *context)
{
	if (atomic_fetch_sub(&communicators_in_v2, 1) == 1 && tuning_tables()->count) {
		log_note("NCCL 2.21 has dropped the tuner for good. If later communicators include "
			 "processes that still have it, set WEFT_TUNER=0 on all.");
		context_drop_tuner();
	}
	return finalize(context);
}

static uint32_t method_for(const struct plan *plan, enum nccl_collective collective, size_t bytes)
{
	return plan_answer(plan, (struct question){ TOPIC_METHOD, collective, 0 }, bytes);
}

/* NULL if NCCL has ruled the method out, or does not know it. */
static float *cost_of(struct costs costs, uint32_t method)
{
	int algorithm = method_algorithm(method), protocol = method_protocol(method);

	if (method == LEAVE_TO_NCCL || algorithm >= costs.algorithms || protocol >= costs.protocols)
		return NULL;

	float *cost = &costs.values[algorithm * costs.protocols + protocol];

	return *cost >= 0 ? cost : NULL;
}

/* As NCCL finds it: the first of equals. */
static const float *cheapest(struct costs costs)
{
	const float *best = NULL;

	for (int i = 0; i < costs.algorithms * costs.protocols; i++)
		if (costs.values[i] >= 0 && (!best || costs.values[i] < *best))
			best = &costs.values[i];
	return best;
}

static uint32_t answer_for_method(const struct plan *plan, enum topic topic,
				  enum nccl_collective collective, int algorithm, int protocol,
				  size_t bytes)
{
	if (algorithm < 0 || protocol < 0 || protocol >= NCCL_PROTOCOLS)
		return LEAVE_TO_NCCL;
	return plan_answer(plan,
			   (struct question){ topic, collective, method_of(algorithm, protocol) },
			   bytes);
}

/* An error would fail the collective, whatever NCCL's header says, so there is none. */
static enum nccl_result choose_v3(void *context, enum nccl_collective collective, size_t bytes,
				  int operations, float *values, int algorithms, int protocols,
				  int *channels)
{
	struct costs costs = { values, algorithms, protocols };
	const struct plan *plan = plan_of(context);
	const float *winner = plan ? cheapest(costs) : NULL;

	note_collective(context, collective, bytes);
	if (!winner)
		return NCCL_SUCCESS;

	uint32_t method = method_for(plan, collective, bytes);
	float *cost = cost_of(costs, method);

	if (cost && !(method_algorithm(method) == RING && *cost > *winner * RELEGATED_RING)) {
		*cost = 0;
		winner = cost;
	}

	int index = winner - values;
	uint32_t count = answer_for_method(plan, TOPIC_CHANNELS, collective, index / protocols,
					   index % protocols, bytes);

	if (count != LEAVE_TO_NCCL)
		*channels = count;
	return NCCL_SUCCESS;
}

/* Whether a buffer is registered may differ between ranks, so it must not count. */
static enum nccl_result choose_v4(void *context, enum nccl_collective collective, size_t bytes,
				  int operations, float *costs, int algorithms, int protocols,
				  int is_registered, int *channels)
{
	return choose_v3(context, collective, bytes, operations, costs, algorithms, protocols,
			 channels);
}

/*
 * NCCL 2.21 shows no costs, and obeys without a check. So only what is sure to work is chosen: no
 * channels, and never LL128, which corrupts data on paths where NCCL would have turned it off.
 */
static bool is_sure_in_v2(uint32_t method, bool has_nvls)
{
	int algorithm = method_algorithm(method), protocol = method_protocol(method);

	if (protocol == LL128 || (protocol == LL && environment_get("NCCL_PROTO")))
		return false;
	return algorithm == RING || algorithm == TREE || (algorithm == NVLS_TREE && has_nvls);
}

static enum nccl_result choose_v2(void *context, enum nccl_collective collective, size_t bytes,
				  int has_collnet, int has_nvls, int operations, int *algorithm,
				  int *protocol, int *channels)
{
	uint32_t method = method_for(plan_of(context), collective, bytes);

	note_collective(context, collective, bytes);
	if (method != LEAVE_TO_NCCL &&
	    is_sure_in_v2(method, has_nvls && plan_spans_nodes(plan_of(context)))) {
		*algorithm = method_algorithm(method);
		*protocol = method_protocol(method);
	}
	return NCCL_SUCCESS;
}

static enum nccl_result choose_chunk(void *context, enum nccl_collective collective, size_t bytes,
				     int algorithm, int protocol, int channels, size_t *chunk_size)
{
	uint32_t size = answer_for_method(plan_of(context), TOPIC_CHUNK, collective, algorithm,
					  protocol, bytes);

	if (size != LEAVE_TO_NCCL)
		*chunk_size = size;
	return NCCL_SUCCESS;
}

#define EXPORTED __attribute__((visibility("default")))

EXPORTED struct nccl_tuner_v2 ncclTunerPlugin_v2 = { "weft", init_v2, choose_v2, finalize_v2 };
EXPORTED struct nccl_tuner_v3 ncclTunerPlugin_v3 = { "weft", init_v3, choose_v3, finalize };
EXPORTED struct nccl_tuner_v4 ncclTunerPlugin_v4 = { "weft", init_v3, choose_v4, finalize };
EXPORTED struct nccl_tuner_v5 ncclTunerPlugin_v5 = { "weft", init_v5, choose_v4, finalize };
EXPORTED struct nccl_tuner_v6 ncclTunerPlugin_v6 = { "weft", init_v5, choose_v4, finalize,
						     choose_chunk };
