/* libfabric's polls. A poll is a fault point if it finds something, or is its side's first. */
#include "sweep/hooks.h"
#include "sweep/lockstep.h"

/* A completion that is to be read as an error. weft does so before it polls again. */
static void *spoiled;

static bool poll_fails(const char *call, bool is_fruitful, bool *was_counted)
{
	int before = outcome->points[FAULT_FABRIC][acting];

	if (!is_fruitful && *was_counted)
		return fault_lasts(FAULT_FABRIC);

	bool fails = fault_strikes(FAULT_FABRIC, call);

	*was_counted |= !is_fruitful && outcome->points[FAULT_FABRIC][acting] > before;
	return fails;
}

static bool spoils(const struct fi_cq_data_entry *entry)
{
	return !(entry->flags & (FI_RECV | FI_REMOTE_WRITE)) &&
	       fault_strikes(FAULT_COMPLETION, "completion");
}

/* Reads one entry at a time, so that each is a point. A failed poll loses what it found. */
static ssize_t read_completion(struct fid_cq *queue, void *entries, size_t count)
{
	static bool was_counted[SIDES];
	const struct fi_ops_cq *ops = REAL(queue->ops);
	const struct fi_cq_data_entry *entry = entries;

	if (!acting || !count)
		return ops->read(queue, entries, count);
	if (lockstep_is_progress_thread())
		act_as((enum side)(uintptr_t)queue->fid.context);

	ssize_t result = BELOW(ops->read(queue, entries, 1));

	if (poll_fails("fi_cq_read", result != -FI_EAGAIN, &was_counted[acting])) {
		if (result == -FI_EAVAIL)
			BELOW(ops->readerr(queue, &(struct fi_cq_err_entry){ 0 }, 0));
		return -FI_EIO;
	}
	if (result == 1 && spoils(entry)) {
		spoiled = entry->op_context;
		return -FI_EAVAIL;
	}
	if (result == 1)
		ledger_note_completion(entry->op_context);
	return result;
}

static ssize_t read_failure(struct fid_cq *queue, struct fi_cq_err_entry *entry, uint64_t flags)
{
	ssize_t result = 1;

	if (spoiled)
		*entry = (struct fi_cq_err_entry){ .op_context = spoiled, .err = FI_EIO };
	else
		result = BELOW(REAL(queue->ops)->readerr(queue, entry, flags));
	spoiled = NULL;
	if (fault_strikes(FAULT_FABRIC, "fi_cq_readerr"))
		return -FI_EIO;
	if (acting && result > 0)
		ledger_note_completion(entry->op_context);
	return result;
}

static void patch_completions(void *table)
{
	struct fi_ops_cq *ops = table;

	ops->read = read_completion;
	ops->readerr = read_failure;
}

/* The progress thread works for the side that opened the queue it polled last. */
void hook_completions(struct fid_cq *queue)
{
	queue->fid.context = (void *)(uintptr_t)acting;
	queue->ops = spy_table(queue->ops, patch_completions);
}

static ssize_t read_event(struct fid_eq *queue, struct fi_eq_err_entry *entry, uint64_t flags)
{
	static bool was_counted[SIDES];
	ssize_t result = BELOW(REAL(queue->ops)->readerr(queue, entry, flags));

	return poll_fails("fi_eq_readerr", result > 0, &was_counted[acting]) ? -FI_EIO : result;
}

static void patch_events(void *table)
{
	((struct fi_ops_eq *)table)->readerr = read_event;
}

void hook_events(struct fid_eq *queue)
{
	queue->ops = spy_table(queue->ops, patch_events);
}
