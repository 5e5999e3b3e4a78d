/*
 * Which paths a put or a get takes. lane/schedule.c decides that for one that is long enough to
 * stripe, and learns the paths' rates from such.
 *
 * An expert-parallel job has none: it sends bursts of tokens, which are all on their rails before
 * the first has arrived. So now and then one short request in a deep burst is cut over all paths,
 * where its stripes time the queues ahead of them. A slow path then gets its share in whole
 * requests.
 */
#ifndef WEFT_TRANSPORT_RMA_PLAN_H
#define WEFT_TRANSPORT_RMA_PLAN_H

#include "transport/lane/schedule.h"

/* `usable` is a mask of paths, and is not 0. */
struct stripes plan_stripes(const struct lane *lane, struct peer *peer, uint32_t size,
			    unsigned int usable);

#endif
