#include "support/link.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"

enum { MISALIGNMENT = 1, GUARD = 16 };

struct handshake handshake_begin(const struct net *sender, const struct net *receiver)
{
	struct handshake handshake = {
		.link = { .tx = { .net = *sender, .sends = true }, .rx = { .net = *receiver } },
		.handle = (char *)check_alloc(1, MISALIGNMENT + HANDLE_BYTES) + MISALIGNMENT,
	};
	char guarded[MISALIGNMENT + HANDLE_BYTES + GUARD];
	char *handle = guarded + MISALIGNMENT;

	memset(guarded, JUNK, sizeof(guarded));
	CHECK_OK(net_listen(receiver, 0, handle, &handshake.listener));
	CHECK(is_junk(guarded, MISALIGNMENT) && is_junk(handle + HANDLE_BYTES, GUARD));
	memcpy(handshake.handle, handle, HANDLE_BYTES);
	return handshake;
}

void handshake_drop_handle(struct handshake *handshake)
{
	if (!handshake->handle)
		return;
	free(handshake->handle - MISALIGNMENT);
	handshake->handle = NULL;
}

bool handshake_connect(struct handshake *handshake)
{
	struct end *tx = &handshake->link.tx;

	if (!tx->comm)
		CHECK_OK(net_connect(&tx->net, 0, handshake->handle, &tx->comm));
	if (tx->comm)
		handshake_drop_handle(handshake);
	return tx->comm;
}

bool handshake_accept(struct handshake *handshake)
{
	struct end *rx = &handshake->link.rx;

	if (rx->comm)
		return true;
	CHECK_OK(net_accept(&rx->net, handshake->listener, &rx->comm));
	if (!rx->comm)
		return false;
	CHECK_OK(net_close_listen(&rx->net, handshake->listener));
	handshake->listener = NULL;
	return true;
}

struct link handshake_finish(struct handshake *handshake)
{
	for (;; sched_yield()) {
		bool connected = handshake_connect(handshake);

		if (handshake_accept(handshake) && connected)
			return handshake->link;
	}
}

struct link link_connect(const struct net *sender, const struct net *receiver)
{
	struct handshake handshake = handshake_begin(sender, receiver);

	return handshake_finish(&handshake);
}

void link_disconnect(const struct link *link)
{
	CHECK_OK(net_close_comm(&link->tx));
	CHECK_OK(net_close_comm(&link->rx));
}

struct link link_open(int version)
{
	struct net sender = net_open(version), receiver = net_open(version);

	return link_connect(&sender, &receiver);
}

void end_close(const struct end *end)
{
	CHECK_OK(net_close_comm(end));
	net_close(&end->net);
}

void link_close(const struct link *link)
{
	end_close(&link->tx);
	end_close(&link->rx);
}
