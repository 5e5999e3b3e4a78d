/* The provider's completion and event queues. */
#include <stdlib.h>

#include "simulation/machine.h"
#include "simulation/objects.h"
#include "support/check.h"

#define OWNED ((void *)0x0c0ffee0)

void mock_context_take(struct mock_endpoint *endpoint, void *context)
{
	struct fi_context2 *words = context;

	CHECK(words);
	if (words->internal[1] == OWNED)
		FAIL("a context was posted while the provider still had it");
	for (int i = 0; i < LENGTH(words->internal); i++)
		words->internal[i] = OWNED;
	endpoint->contexts++;
}

void mock_context_return(struct mock_endpoint *endpoint, void *posted)
{
	struct fi_context2 *context = posted;

	if (!context)
		return;
	for (int i = 0; i < LENGTH(context->internal); i++)
		if (context->internal[i] != OWNED)
			FAIL("a context was changed or freed while the provider had it");
	*context = (struct fi_context2){ 0 };
	endpoint->contexts--;
}

void mock_queue_add(struct mock_queue *queue, struct completion completion)
{
	struct completion *added = check_alloc(1, sizeof(*added));

	*added = completion;
	*(queue->first ? &queue->last->next : &queue->first) = added;
	queue->last = added;
	queue->count += !completion.is_extra;
	if (personality.is_direct && queue->count > queue->size)
		FAIL("a completion queue of %zu entries was overrun", queue->size);
}

static struct completion pop(struct mock_queue *queue)
{
	struct completion completion = *queue->first;

	free(queue->first);
	queue->first = completion.next;
	queue->count -= !completion.is_extra;
	completion.next = NULL;
	return completion;
}

void mock_queue_drop(struct mock_queue *queue, const struct mock_endpoint *endpoint)
{
	struct mock_queue before = *queue;

	queue->first = NULL;
	queue->count = 0;
	while (before.first) {
		struct completion completion = pop(&before);

		if (completion.endpoint != endpoint)
			mock_queue_add(queue, completion);
		else
			mock_context_return(completion.endpoint, completion.entry.op_context);
	}
}

static struct fi_cq_err_entry hand_over(struct mock_queue *queue)
{
	struct completion completion = pop(queue);

	mock_context_return(completion.endpoint, completion.entry.op_context);
	completion.endpoint->sends -= completion.frees_send_slot;
	machine_note(completion.entry.flags ^ completion.entry.data << 20 ^ completion.entry.len);
	return completion.entry;
}

static ssize_t read_completions(struct fid_cq *cq, void *buffer, size_t room)
{
	struct mock_queue *queue = object_of(cq, FI_CLASS_CQ);
	struct fi_cq_data_entry *entries = buffer;
	size_t count = 0;

	provider_check_doorbells();
	if (weather.errors[CALL_READ_QUEUE])
		return weather.errors[CALL_READ_QUEUE];
	if (!queue->first)
		return -FI_EAGAIN;
	if (one_in(weather.delay_odds))
		room = 1;
	while (count < room && queue->first && !queue->first->entry.err) {
		struct fi_cq_err_entry entry = hand_over(queue);

		entries[count++] = (struct fi_cq_data_entry){ entry.op_context, entry.flags,
							      entry.len, NULL, entry.data };
	}
	return count ? (ssize_t)count : -FI_EAVAIL;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags)
{
	struct mock_queue *queue = object_of(cq, FI_CLASS_CQ);

	CHECK_INT(entry->err_data_size, ==, 0); /* efa-direct overruns a buffer of any size. */
	if (weather.errors[CALL_READ_ERROR])
		return weather.errors[CALL_READ_ERROR];
	if (!queue->first || !queue->first->entry.err)
		return -FI_EAGAIN;
	*entry = hand_over(queue);
	return 1;
}

static ssize_t read_event(struct fid_eq *eq, struct fi_eq_err_entry *event, uint64_t flags)
{
	struct mock_queue *queue = object_of(eq, FI_CLASS_EQ);

	if (!queue->first)
		return -FI_EAGAIN;

	struct fi_cq_err_entry entry = hand_over(queue);

	*event = (struct fi_eq_err_entry){ .err = entry.err, .prov_errno = entry.prov_errno };
	return sizeof(*event);
}

int mock_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
		 void *context)
{
	static struct fi_ops_cq ops = { .size = sizeof(ops),
					.read = read_completions,
					.readerr = read_error };

	if (weather.errors[CALL_OPEN_QUEUE])
		return weather.errors[CALL_OPEN_QUEUE];
	if (attr->size > personality.max_completions)
		return -FI_EINVAL;

	struct mock_queue *queue =
		object_create(sizeof(*queue), FI_CLASS_CQ, object_of(domain, FI_CLASS_DOMAIN));

	queue->size = attr->size;
	*cq = &queue->object.cq;
	(*cq)->ops = &ops;
	return 0;
}

int mock_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq,
		 void *context)
{
	static struct fi_ops_eq ops = { .size = sizeof(ops), .readerr = read_event };

	*eq = object_create(sizeof(struct mock_queue), FI_CLASS_EQ,
			    object_of(fabric, FI_CLASS_FABRIC));
	(*eq)->ops = &ops;
	return 0;
}

void provider_report_error(uint32_t id, int error, int status, bool as_event)
{
	struct mock_endpoint *endpoint = mock_endpoint_find(id);

	CHECK(endpoint);
	mock_queue_add(as_event ? endpoint->events : endpoint->completions,
		       (struct completion){ .endpoint = endpoint,
					    .entry = { .err = error, .prov_errno = status },
					    .is_extra = true });
}
