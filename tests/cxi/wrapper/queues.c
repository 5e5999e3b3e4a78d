/* Failed completions, in cxi's words. */
#include <stdlib.h>

#include "cxi/wrapper/wrapper.h"

enum { SOME_NIC_STATUS = 1 };

struct failure {
	struct list link;
	struct fid_cq *queue;
	void *context;
	int error;
};

static struct list failures = { &failures, &failures };

void queue_add_failure(struct fid_cq *queue, void *context, int error)
{
	struct failure *failure = check_alloc(1, sizeof(*failure));

	*failure = (struct failure){ .queue = queue, .context = context, .error = error };
	wrapper_lock();
	list_append(&failures, &failure->link);
	wrapper_unlock();
}

static struct failure *first_failure(const struct fid_cq *queue, bool take)
{
	struct failure *found = NULL;

	wrapper_lock();
	list_for_each(node, &failures)
		if (!found && owner_of(node, struct failure, link)->queue == queue)
			found = owner_of(node, struct failure, link);
	if (found && take)
		list_remove(&found->link);
	wrapper_unlock();
	return found;
}

static ssize_t read_queue(struct fid_cq *queue, void *entries, size_t count)
{
	return first_failure(queue, false) ? -FI_EAVAIL : tcp.queue->read(queue, entries, count);
}

static ssize_t read_failure(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct failure *failure = first_failure(queue, true);

	if (failure) {
		entry->op_context = failure->context;
		entry->err = failure->error;
		entry->prov_errno = SOME_NIC_STATUS;
		free(failure);
		return 1;
	}

	ssize_t count = tcp.queue->readerr(queue, entry, flags);

	if (count > 0 && !(entry->flags & FI_RECV)) {
		entry->err = FI_EIO;
		entry->prov_errno = SOME_NIC_STATUS;
	}
	return count;
}

static int close_queue(struct fid *queue)
{
	for (struct failure *failure; (failure = first_failure((struct fid_cq *)queue, true));)
		free(failure);
	return tcp.queue_object->close(queue);
}

static void patch_object(void *table)
{
	((struct fi_ops *)table)->close = close_queue;
}

static void patch_queue(void *table)
{
	((struct fi_ops_cq *)table)->read = read_queue;
	((struct fi_ops_cq *)table)->readerr = read_failure;
}

void queue_wrap(struct fid_cq *queue)
{
	PATCH(queue->fid.ops, queue_object, patch_object);
	PATCH(queue->ops, queue, patch_queue);
}
