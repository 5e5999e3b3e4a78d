/* One round: every host posts at its appointed time, and polls until its requests are done. */
#ifndef WEFT_BENCH_ROUND_H
#define WEFT_BENCH_ROUND_H

#include "host.h"

/* All hosts call it together. Afterwards the board has their results. 0, or -1 after a complaint.
 */
int round_time(struct host *host, const struct step *step);

#endif
