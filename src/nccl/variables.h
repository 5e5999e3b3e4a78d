/* All that weft sets in NCCL's environment: the platform's defaults, protocol and topology. */
#ifndef WEFT_NCCL_VARIABLES_H
#define WEFT_NCCL_VARIABLES_H

#include <nccl/net.h>

#include "transport/host.h"

/*
 * Publishes them in one store. A later call acts only if NCCL_PROTO has gone, since NCCL reads
 * that again for each communicator. The logger tells which NCCL is calling. Calls must not overlap.
 */
enum status variables_publish(const struct host *host, nccl_logger logger);

#endif
