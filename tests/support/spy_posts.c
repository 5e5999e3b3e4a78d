/* The spy's hold on posts, in the forms that the plugin uses. */
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "support/spy_internal.h"

static ssize_t note_post(ssize_t result, const struct iovec *parts, size_t count)
{
	size_t total = 0;

	if (result)
		return result;
	for (size_t i = 0; i < count; i++) {
		spy_note_piece(parts[i].iov_base, parts[i].iov_len);
		total += parts[i].iov_len;
	}
	spy_add(SPY_OVERSIZED_POSTS, total > spy_message_limit());
	return 0;
}

static ssize_t post_send(struct fid_ep *endpoint, const struct fi_msg *message, uint64_t flags)
{
	if (spy_refuses(SPY_REFUSE_SENDS))
		return -FI_EAGAIN;
	return note_post(spy_verdict(CALL_SEND, message->msg_iov->iov_base)
				 ?: REAL(endpoint->msg)->sendmsg(endpoint, message, flags),
			 message->msg_iov, message->iov_count);
}

static ssize_t post_tagged(struct fid_ep *endpoint, const void *data, size_t size, void *descriptor,
			   fi_addr_t to, uint64_t tag, void *context)
{
	if (spy_refuses(SPY_REFUSE_SENDS))
		return -FI_EAGAIN;
	return note_post(
		spy_verdict(CALL_TAGGED_SEND, data)
			?: REAL(endpoint->tagged)
				   ->send(endpoint, data, size, descriptor, to, tag, context),
		&(struct iovec){ (void *)data, size }, 1);
}

static ssize_t post_padded(struct fid_ep *endpoint, const void *data, size_t size, void *descriptor,
			   uint64_t padding, fi_addr_t to, uint64_t tag, void *context)
{
	const struct fi_ops_tagged *ops = REAL(endpoint->tagged);

	if (spy_refuses(SPY_REFUSE_SENDS))
		return -FI_EAGAIN;

	ssize_t result = spy_verdict(CALL_TAGGED_SEND, data)
				 ?: ops->senddata(endpoint, data, size, descriptor, padding, to,
						  tag, context);

	spy_add(SPY_PADDED_SENDS, !result);
	return note_post(result, &(struct iovec){ (void *)data, size }, 1);
}

static ssize_t post_write(struct fid_ep *endpoint, const struct fi_msg_rma *message, uint64_t flags)
{
	if (spy_refuses(SPY_REFUSE_WRITES))
		return -FI_EAGAIN;
	return note_post(spy_verdict(CALL_WRITE, message)
				 ?: REAL(endpoint->rma)->writemsg(endpoint, message, flags),
			 message->msg_iov, message->iov_count);
}

static ssize_t post_read(struct fid_ep *endpoint, void *data, size_t size, void *descriptor,
			 fi_addr_t from, uint64_t address, uint64_t key, void *context)
{
	if (spy_refuses(SPY_REFUSE_READS))
		return -FI_EAGAIN;

	ssize_t result = spy_verdict(CALL_READ, NULL)
				 ?: REAL(endpoint->rma)
					    ->read(endpoint, data, size, descriptor, from, address,
						   key, context);
	if (!result) {
		spy_add(SPY_READS, 1);
		spy_set(SPY_LAST_READ_ADDRESS, address);
	}
	return result;
}

static ssize_t post_receive(struct fid_ep *endpoint, void *data, size_t size, void *descriptor,
			    fi_addr_t from, void *context)
{
	return spy_verdict(CALL_RECEIVE, NULL)
		       ?: REAL(endpoint->msg)
				  ->recv(endpoint, data, size, descriptor, from, context);
}

static ssize_t post_tagged_receive(struct fid_ep *endpoint, void *data, size_t size,
				   void *descriptor, fi_addr_t from, uint64_t tag, uint64_t ignored,
				   void *context)
{
	return spy_verdict(CALL_TAGGED_RECEIVE, NULL)
		       ?: REAL(endpoint->tagged)
				  ->recv(endpoint, data, size, descriptor, from, tag, ignored,
					 context);
}

static void patch_messages(void *table)
{
	((struct fi_ops_msg *)table)->recv = post_receive;
	((struct fi_ops_msg *)table)->sendmsg = post_send;
}

static void patch_tagged(void *table)
{
	((struct fi_ops_tagged *)table)->recv = post_tagged_receive;
	((struct fi_ops_tagged *)table)->send = post_tagged;
	((struct fi_ops_tagged *)table)->senddata = post_padded;
}

static void patch_rma(void *table)
{
	((struct fi_ops_rma *)table)->writemsg = post_write;
	((struct fi_ops_rma *)table)->read = post_read;
}

void spy_on_posts(struct fid_ep *endpoint)
{
	endpoint->msg = spy_table(endpoint->msg, patch_messages);
	if (endpoint->tagged)
		endpoint->tagged = spy_table(endpoint->tagged, patch_tagged);
	if (endpoint->rma)
		endpoint->rma = spy_table(endpoint->rma, patch_rma);
}
