/* All that weft sets in NCCL's environment: the platform's defaults, protocols and topology. */
#ifndef WEFT_NCCL_VARIABLES_H
#define WEFT_NCCL_VARIABLES_H

#include "host/host.h"
#include "nccl/caller.h"

/*
 * Publishes them in one store. A later call only restricts the protocols again, since NCCL reads
 * those for each communicator, and the program may have changed them. Calls must not overlap.
 */
enum status variables_publish(const struct host *host, struct caller caller);

/*
 * For a first communicator over another network. NCCL then reads its sizes for good, so a later
 * communicator over weft needs them set now, and alike on ranks that had no such first one.
 */
enum status variables_publish_ahead(const struct host *host, struct caller caller);

/* Whether NCCL might run LL, where that is unsafe, whatever the environment says by now. */
bool variables_may_not_stop_ll(const struct host *host);

#endif
