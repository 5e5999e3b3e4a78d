/*
 * Posting. Each call returns 0, POST_REFUSED or another error. Only after 0 does a completion
 * follow, and only then does the provider own the context.
 */
#ifndef WEFT_FABRIC_POST_H
#define WEFT_FABRIC_POST_H

#include <rdma/fi_tagged.h>

#include "fabric/endpoint.h"

enum { POST_REFUSED = -FI_EAGAIN };

/* Registered memory of this process. */
struct local_buffer {
	struct iovec bytes;
	void *descriptor;
};

struct remote_buffer {
	fi_addr_t endpoint;
	uint64_t address, key;
};

static inline int post_send(struct endpoint *endpoint, const struct iovec *parts,
			    void **descriptors, size_t count, fi_addr_t to, uint64_t flags,
			    struct fi_context2 *context)
{
	struct fi_msg message = {
		.msg_iov = parts,
		.desc = descriptors,
		.iov_count = count,
		.addr = to,
		.context = context,
	};

	return (int)fi_sendmsg(endpoint->fid, &message, flags | FI_COMPLETION);
}

static inline int post_receive(struct endpoint *endpoint, struct local_buffer buffer,
			       struct fi_context2 *context)
{
	return (int)fi_recv(endpoint->fid, buffer.bytes.iov_base, buffer.bytes.iov_len,
			    buffer.descriptor, FI_ADDR_UNSPEC, context);
}

/*
 * With FI_MORE, the write waits for the doorbell of the endpoint's next post. That must follow
 * before any poll, and if it fails, this one may be lost without a completion.
 */
static inline int post_write_with_flags(struct endpoint *endpoint, struct local_buffer from,
					struct remote_buffer to, const uint64_t *immediate,
					uint64_t flags, struct fi_context2 *context)
{
	struct write_message *write = &endpoint->write;

	write->source = from.bytes;
	write->descriptor = from.descriptor;
	write->target = (struct fi_rma_iov){ to.address, from.bytes.iov_len, to.key };
	write->message.addr = to.endpoint;
	write->message.context = context;
	write->message.data = immediate ? *immediate & endpoint->immediate_mask : 0;
	return (int)fi_writemsg(endpoint->fid, &write->message,
				flags | (immediate ? endpoint->immediate_flags
						   : endpoint->arrival_flags | FI_COMPLETION));
}

/* Completes once the bytes have arrived. Without an immediate, the target learns nothing of it. */
static inline int post_write(struct endpoint *endpoint, struct local_buffer from,
			     struct remote_buffer to, const uint64_t *immediate,
			     struct fi_context2 *context)
{
	return post_write_with_flags(endpoint, from, to, immediate, 0, context);
}

static inline int post_read(struct endpoint *endpoint, struct local_buffer into,
			    struct remote_buffer from, struct fi_context2 *context)
{
	return (int)fi_read(endpoint->fid, into.bytes.iov_base, into.bytes.iov_len, into.descriptor,
			    from.endpoint, from.address, from.key, context);
}

/*
 * On tcp an immediate, which nobody reads, pads the header from 24 bytes to 32. The kernel copies a
 * payload to just behind it, and AMD's Zen 3 is three times slower at a copy whose destination lies
 * 1 to 31 bytes further into its page than the source does.
 */
static inline int post_tagged_send(struct endpoint *endpoint, struct local_buffer from,
				   fi_addr_t to, uint64_t tag, struct fi_context2 *context)
{
	if (endpoint->pads_tagged_sends)
		return (int)fi_tsenddata(endpoint->fid, from.bytes.iov_base, from.bytes.iov_len,
					 from.descriptor, 0, to, tag, context);
	return (int)fi_tsend(endpoint->fid, from.bytes.iov_base, from.bytes.iov_len,
			     from.descriptor, to, tag, context);
}

static inline int post_tagged_receive(struct endpoint *endpoint, struct local_buffer into,
				      uint64_t tag, struct fi_context2 *context)
{
	return (int)fi_trecv(endpoint->fid, into.bytes.iov_base, into.bytes.iov_len,
			     into.descriptor, FI_ADDR_UNSPEC, tag, 0, context);
}

/* A tagged receive that nothing has matched yet completes with an error. Others go on. */
static inline void post_cancel(struct endpoint *endpoint, struct fi_context2 *context)
{
	fi_cancel(&endpoint->fid->fid, context);
}

#endif
