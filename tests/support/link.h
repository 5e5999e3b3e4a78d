/* Connections with both ends in this process, on device 0. */
#ifndef SUPPORT_LINK_H
#define SUPPORT_LINK_H

#include "support/net.h"

struct link {
	struct end tx, rx;
};

/* A connection on its way. Each side stops calling the plugin once it has its comm. */
struct handshake {
	struct link link;
	void *listener;
	char *handle; /* the sender's copy: on the heap, and misaligned */
};

/* Listens, and hands the handle over. */
struct handshake handshake_begin(const struct net *sender, const struct net *receiver);

/* One call each; true once that side has its comm. */
bool handshake_connect(struct handshake *handshake);
bool handshake_accept(struct handshake *handshake);
struct link handshake_finish(struct handshake *handshake);

/* Frees the sender's handle without a word to the plugin, as an abort does. */
void handshake_drop_handle(struct handshake *handshake);

struct link link_connect(const struct net *sender, const struct net *receiver);
void link_disconnect(const struct link *link);

/* The same, between two communicators that live as long as the link. */
struct link link_open(int version);
void link_close(const struct link *link);

/* Closes a comm and its communicator. */
void end_close(const struct end *end);

#endif
