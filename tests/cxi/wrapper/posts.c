/* Posts. A form that is not checked here breaks a rule, so that none can slip past. */
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

#include "base/clock.h"
#include "cxi/wrapper/wrapper.h"

/* tcp refuses posts until it has connected, and for ever once the peer is gone. cxi fails them. */
static ssize_t judge(struct endpoint *endpoint, fi_addr_t to, void *context, ssize_t result)
{
	CHECK_INT(to, <, MAX_PEERS);

	struct peer *peer = &endpoint->peers[to];

	if (result != -FI_EAGAIN) {
		*peer = (struct peer){ .has_answered = true };
		return result;
	}
	if (!peer->refused_since)
		peer->refused_since = clock_ns();
	if (clock_ns() - peer->refused_since < (peer->has_answered ? 2 : 20) * SECOND)
		return result;
	queue_add_failure(endpoint->queue, context, FI_EHOSTUNREACH);
	return 0;
}

/* A send succeeds on cxi only once the target has it. */
static ssize_t send_message(struct fid_ep *fid, const struct fi_msg *message, uint64_t flags)
{
	struct endpoint *endpoint = endpoint_of(&fid->fid);

	RULE(message->iov_count == 1, "a message has one part");

	struct iovec part = *message->msg_iov;
	struct fi_msg plain = { &part, NULL, 1, message->addr, message->context, 0 };

	part.iov_base = region_reach(endpoint, message->desc ? *message->desc : NULL, part.iov_base,
				     part.iov_len, FI_SEND);
	return judge(
		endpoint, plain.addr, plain.context,
		tcp.messages->sendmsg(fid, &plain, flags | FI_COMPLETION | FI_DELIVERY_COMPLETE));
}

static ssize_t send_plain(struct fid_ep *fid, const void *data, size_t size, void *descriptor,
			  fi_addr_t to, void *context)
{
	struct iovec part = { (void *)data, size };

	return send_message(fid, &(struct fi_msg){ &part, &descriptor, 1, to, context, 0 }, 0);
}

static ssize_t receive_plain(struct fid_ep *fid, void *data, size_t size, void *descriptor,
			     fi_addr_t from, void *context)
{
	data = region_reach(endpoint_of(&fid->fid), descriptor, data, size, FI_RECV);
	return tcp.messages->recv(fid, data, size, NULL, from, context);
}

static void check_tag(uint64_t tag)
{
	RULE(!(tag >> TAG_BITS), "a tag has 48 bits");
}

static ssize_t send_tagged(struct fid_ep *fid, const void *data, size_t size, void *descriptor,
			   fi_addr_t to, uint64_t tag, void *context)
{
	struct endpoint *endpoint = endpoint_of(&fid->fid);
	const char *error = getenv("CXI_WRAPPER_SEND_ERROR");

	check_tag(tag);
	data = region_reach(endpoint, descriptor, data, size, FI_SEND);
	if (error) {
		queue_add_failure(endpoint->queue, context, (int)strtol(error, NULL, 10));
		return 0;
	}
	return judge(endpoint, to, context,
		     tcp.tagged->send(fid, data, size, NULL, to, tag, context));
}

static ssize_t receive_tagged(struct fid_ep *fid, void *data, size_t size, void *descriptor,
			      fi_addr_t from, uint64_t tag, uint64_t ignored, void *context)
{
	check_tag(tag | ignored);
	data = region_reach(endpoint_of(&fid->fid), descriptor, data, size, FI_RECV);
	return tcp.tagged->recv(fid, data, size, NULL, from, tag, ignored, context);
}

static ssize_t read_remote(struct fid_ep *fid, void *data, size_t size, void *descriptor,
			   fi_addr_t from, uint64_t offset, uint64_t key, void *context)
{
	struct endpoint *endpoint = endpoint_of(&fid->fid);

	data = region_reach(endpoint, descriptor, data, size, FI_READ);
	region_check_source(endpoint, from, key, offset, size);
	return judge(endpoint, from, context,
		     tcp.rma->read(fid, data, size, NULL, from, offset, key, context));
}

static ssize_t write_remote(struct fid_ep *fid, const struct fi_msg_rma *message, uint64_t flags)
{
	RULE(!(flags & FI_REMOTE_CQ_DATA), "a write carries no immediate");
	FAIL("cxi rule broken: the wrapper knows the call");
}

static void refuse_call(void)
{
	FAIL("cxi rule broken: the wrapper knows the call");
}

/* A table is its size, and then only functions. */
static void *refuse_all(void *table)
{
	void (**entries)(void) = table;

	for (size_t i = 1; i < *(size_t *)table / sizeof(*entries); i++)
		entries[i] = refuse_call;
	return table;
}

static void patch_messages(void *table)
{
	struct fi_ops_msg *calls = refuse_all(table);

	calls->recv = receive_plain;
	calls->send = send_plain;
	calls->sendmsg = send_message;
}

static void patch_tagged(void *table)
{
	struct fi_ops_tagged *calls = refuse_all(table);

	calls->recv = receive_tagged;
	calls->send = send_tagged;
}

static void patch_rma(void *table)
{
	struct fi_ops_rma *calls = refuse_all(table);

	calls->read = read_remote;
	calls->writemsg = write_remote;
}

void posts_wrap(struct fid_ep *fid)
{
	PATCH(fid->msg, messages, patch_messages);
	PATCH(fid->tagged, tagged, patch_tagged);
	PATCH(fid->rma, rma, patch_rma);
}
