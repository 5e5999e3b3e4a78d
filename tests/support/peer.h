/*
 * A second process in a case, with settings and, on the rig, a host of its own. It gets the same
 * final checks. Start it before the plugin or the device is used.
 */
#ifndef SUPPORT_PEER_H
#define SUPPORT_PEER_H

#include <sys/types.h>

#include "support/net.h"

/* The other process, as either of the two sees it. */
struct peer {
	pid_t pid;
	int socket;
};

struct peer peer_start(void (*run)(const struct peer *parent));

/* Lets it run to its end, which must be a pass. */
void peer_join(const struct peer *peer);
void peer_kill(const struct peer *peer);

/*
 * Stops it, progress thread and all. peer_resume() may have to be repeated: see the rig's manual.
 */
void peer_pause(const struct peer *peer);
void peer_resume(const struct peer *peer);

void peer_write(const struct peer *peer, const void *data, size_t size);
void peer_read(const struct peer *peer, void *data, size_t size);

/* Blocks, outside the plugin, until the other process calls it too. */
void peer_meet(const struct peer *peer);

/* NCCL's connection sequence, ending in a meeting. One process calls each. */
struct end peer_connect(const struct peer *peer, const struct net *net);
struct end peer_accept(const struct peer *peer, const struct net *net);

#endif
