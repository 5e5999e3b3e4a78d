/*
 * What the stats file says of NCCL: its settings, and the collectives that each communicator has
 * been asked for. The tuner sees those on every rank, also on one that never touches the network.
 * So `weft why` can tell a rank that is late from one that waits for another within its host.
 */
#ifndef WEFT_NCCL_JOURNAL_H
#define WEFT_NCCL_JOURNAL_H

#include <weft/stats.h>

#include "host/host.h"
#include "nccl/caller.h"

/* Of one communicator. NCCL lets one thread at a time use that. */
struct journal {
	struct weft_stats *stats; /* NULL if nothing is kept */
	struct weft_stats_communicator *entry;
	uint64_t count;
	uint32_t digest;
};

/* Once NCCL's variables are final. */
void journal_note_settings(const struct host *host, struct caller caller);

void journal_open(struct journal *journal, uint64_t communicator, size_t ranks, size_t hosts);
/*
 * NCCL is making a connection to receive on. The id is 0 where it does not name the communicator.
 */
void journal_note_receiver(uint64_t communicator);
void journal_note_collective(struct journal *journal, uint32_t type, size_t bytes);
void journal_close(struct journal *journal);

#endif
