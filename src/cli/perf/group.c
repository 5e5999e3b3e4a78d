#include "cli/perf/group.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/complain.h"

int group_listen(struct group *group, struct plugin *plugin, void *handle)
{
	int max_recvs;

	*group = (struct group){ .plugin = plugin };
	if (plugin_open_rma(plugin, &max_recvs))
		return -1;
	group->depth = MIN(NCCL_MAX_REQUESTS * MAX(max_recvs, 1), MAX_QUEUE_DEPTH);
	return plugin_check("listen", plugin->rma->listen(plugin->rma_instance, plugin->device,
							  handle, &group->listen_comm));
}

int group_connect(struct group *group, void *handles[], int ranks, int rank)
{
	struct nccl_rma_config_v14 config = { 1, .traffic_class = INT_MIN, .rank_stride = 1 };
	const struct nccl_rma_v15 *rma = group->plugin->rma;

	group->ranks = ranks;
	group->rank = rank;
	group->partners = calloc(ranks, sizeof(*group->partners));
	if (!group->partners)
		return fail("out of memory");
	if (plugin_check("connect", rma->connect(group->plugin->rma_instance, handles, ranks, rank,
						 group->listen_comm, &group->comm)) ||
	    plugin_check("closeListen", rma->close_listen(group->listen_comm)))
		return -1;
	return plugin_check("createContext",
			    rma->create_context(group->comm, &config, &group->context));
}

static int register_window(const struct group *group, struct buffer *buffer, uint64_t flags)
{
	const struct nccl_rma_v15 *rma = group->plugin->rma;
	int type = buffer->registration == REGISTRATION_HOST ? NCCL_PTR_HOST : NCCL_PTR_CUDA, fd;
	struct span *span = &buffer->region;

	if (buffer->registration != REGISTRATION_DMABUF || !rma->reg_mr_sym_dmabuf)
		return plugin_check("regMrSym", rma->reg_mr_sym(group->comm, span->data, span->size,
								type, flags, &span->mhandle));
	if (buffer_export(span, &fd))
		return -1;

	enum nccl_result result = rma->reg_mr_sym_dmabuf(group->comm, span->data, span->size, type,
							 0, fd, flags, &span->mhandle);

	close(fd);
	return plugin_check("regMrSymDmaBuf", result);
}

int group_create_windows(struct group *group, enum registration registration, unsigned slot_count,
			 size_t largest_put)
{
	static const uint64_t flags[SIGNAL_KINDS] = {
		[SIGNAL_INDEXED] = NCCL_MR_FORCE_SO | NCCL_MR_SIGNAL_NEVER_RESET,
	};

	for (int kind = 0; kind < SIGNAL_KINDS; kind++) {
		struct words *words = &group->signals[kind];

		if (words_create(words, registration, group->ranks) ||
		    register_window(group, &words->buffer, flags[kind]))
			return -1;
	}
	if (buffer_create(&group->outgoing, registration, slot_count, largest_put) ||
	    buffer_create(&group->incoming, registration, slot_count, largest_put) ||
	    register_window(group, &group->outgoing, 0))
		return -1;
	return register_window(group, &group->incoming, 0);
}

static int deregister(const struct group *group, const struct buffer *buffer)
{
	return plugin_check("deregMrSym",
			    group->plugin->rma->dereg_mr_sym(group->comm, buffer->region.mhandle));
}

/* In NCCL's order: the user's windows, the context, and then the context's own window. */
int group_close(struct group *group)
{
	const struct nccl_rma_v15 *rma = group->plugin->rma;

	if (deregister(group, &group->outgoing) || deregister(group, &group->incoming) ||
	    deregister(group, &group->signals[SIGNAL_VA].buffer) ||
	    plugin_check("destroyContext", rma->destroy_context(group->context)) ||
	    deregister(group, &group->signals[SIGNAL_INDEXED].buffer) ||
	    plugin_check("closeColl", rma->close_group(group->comm)))
		return -1;
	buffer_destroy(&group->outgoing);
	buffer_destroy(&group->incoming);
	for (int kind = 0; kind < SIGNAL_KINDS; kind++)
		words_destroy(&group->signals[kind]);
	free(group->partners);
	return plugin_check("finalize", rma->finalize(group->plugin->rma_instance));
}
