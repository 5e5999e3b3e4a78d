/* Moves what a lane has counted, in its own memory, into the process's stats file. */
#ifndef WEFT_TRANSPORT_PROGRESS_STATS_H
#define WEFT_TRANSPORT_PROGRESS_STATS_H

#include "transport/lane/lane.h"

void stats_publish(struct lane *lane);

/* For a lane that is about to be freed. Its counts stay, and all else goes. */
void stats_withdraw(struct lane *lane);

#endif
