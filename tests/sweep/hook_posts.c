/* libfabric's posts. */
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "sweep/hooks.h"
#include "sweep/trial.h"

enum { COUNTED_RECEIVES = 2 };

#define POST(name, is_repeat, context, call)                                                 \
	__extension__({                                                                      \
		ssize_t injected = inject(name, (is_repeat) || ledger_was_refused(context)); \
		injected ? injected : note(endpoint, context, BELOW(call));                  \
	})

static ssize_t inject(const char *call, bool is_repeat)
{
	if (is_repeat ? fault_lasts(FAULT_FABRIC) : fault_strikes(FAULT_FABRIC, call))
		return -FI_EIO;
	if (is_repeat ? fault_lasts(FAULT_REFUSAL) : fault_strikes(FAULT_REFUSAL, call))
		return -FI_EAGAIN;
	return 0;
}

static ssize_t note(struct fid_ep *endpoint, void *context, ssize_t result)
{
	if (acting && (!result || result == -FI_EAGAIN))
		ledger_note_post(&endpoint->fid, context, !result);
	return result;
}

/* One loop fills a new endpoint. Its first turns stand for the rest. */
static bool only_fills_endpoint(struct fid_ep *endpoint, void *context)
{
	return !ledger_knows(context) && ledger_posts_on(&endpoint->fid) >= COUNTED_RECEIVES;
}

static ssize_t post_receive(struct fid_ep *endpoint, void *data, size_t size, void *descriptor,
			    fi_addr_t from, void *context)
{
	return POST("fi_recv", only_fills_endpoint(endpoint, context), context,
		    REAL(endpoint->msg)->recv(endpoint, data, size, descriptor, from, context));
}

static ssize_t post_send(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags)
{
	return POST("fi_sendmsg", false, message->context,
		    REAL(endpoint->msg)->sendmsg(endpoint, message, flags));
}

/*
 * A provider that fails a post drops the batch before it, so even a refusal is an error there. A
 * hook cannot drop a batch, so in the runs that may fail a post the device gets none.
 */
static ssize_t post_write(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
	static bool is_in_batch;
	bool may_fail = outcome->plan.kind == FAULT_FABRIC || outcome->plan.kind == FAULT_REFUSAL;
	uint64_t passed = may_fail ? flags & ~FI_MORE : flags;

	CHECK(message->msg_iov->iov_len <= spy_message_limit());

	ssize_t result = POST("fi_writemsg", false, message->context,
			      REAL(endpoint->rma)->writemsg(endpoint, message, passed));

	if (result && is_in_batch && outcome->failed_call)
		trial_expect_errors();
	is_in_batch = !result && flags & FI_MORE;
	return result;
}

static ssize_t post_read(struct fid_ep *endpoint, void *data, size_t size, void *descriptor,
			 fi_addr_t from, uint64_t address, uint64_t key, void *context)
{
	const struct fi_ops_rma *ops = REAL(endpoint->rma);

	return POST("fi_read", false, context,
		    ops->read(endpoint, data, size, descriptor, from, address, key, context));
}

static ssize_t post_tagged_send(struct fid_ep *endpoint, const void *data, size_t size,
				void *descriptor, fi_addr_t to, uint64_t tag, void *context)
{
	const struct fi_ops_tagged *ops = REAL(endpoint->tagged);

	CHECK(size <= spy_message_limit());
	return POST("fi_tsend", false, context,
		    ops->send(endpoint, data, size, descriptor, to, tag, context));
}

static ssize_t post_padded_send(struct fid_ep *endpoint, const void *data, size_t size,
				void *descriptor, uint64_t padding, fi_addr_t to, uint64_t tag,
				void *context)
{
	const struct fi_ops_tagged *ops = REAL(endpoint->tagged);

	CHECK(size <= spy_message_limit());
	return POST("fi_tsenddata", false, context,
		    ops->senddata(endpoint, data, size, descriptor, padding, to, tag, context));
}

static ssize_t post_tagged_receive(struct fid_ep *endpoint, void *data, size_t size,
				   void *descriptor, fi_addr_t from, uint64_t tag, uint64_t ignored,
				   void *context)
{
	const struct fi_ops_tagged *ops = REAL(endpoint->tagged);

	return POST("fi_trecv", false, context,
		    ops->recv(endpoint, data, size, descriptor, from, tag, ignored, context));
}

static void patch_messages(void *table)
{
	struct fi_ops_msg *ops = table;

	ops->recv = post_receive;
	ops->sendmsg = post_send;
}

static void patch_rma(void *table)
{
	struct fi_ops_rma *ops = table;

	ops->writemsg = post_write;
	ops->read = post_read;
}

static void patch_tagged(void *table)
{
	struct fi_ops_tagged *ops = table;

	ops->send = post_tagged_send;
	ops->senddata = post_padded_send;
	ops->recv = post_tagged_receive;
}

void hook_posts(struct fid_ep *endpoint)
{
	endpoint->msg = spy_table(endpoint->msg, patch_messages);
	endpoint->rma = spy_table(endpoint->rma, patch_rma);
	if (endpoint->tagged)
		endpoint->tagged = spy_table(endpoint->tagged, patch_tagged);
}
