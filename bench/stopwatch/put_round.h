/* One round of puts: each host posts its series, and polls until all have seen their signals. */
#ifndef WEFT_BENCH_PUT_ROUND_H
#define WEFT_BENCH_PUT_ROUND_H

#include "host.h"

/* The slots that each data window needs for this step. */
uint64_t put_round_slots(const struct plan *plan, const struct step *step);

/* As round_time. */
int put_round_time(struct host *host, const struct step *step);

#endif
