/*
 * NCCL lends a plugin no idle time, yet a peer may need a retry, an acknowledgement or a refusal
 * from here. So one thread per process, which mostly sleeps, polls the lanes that nobody else does.
 * It runs while there is a lane, and only ever tries a lane's lock.
 */
#ifndef WEFT_TRANSPORT_KEEPER_H
#define WEFT_TRANSPORT_KEEPER_H

#include "transport/lane.h"

/* These two are called without the lane's lock. */
enum status keeper_adopt(struct lane *lane);
void keeper_dismiss(struct lane *lane);

/* Makes it look soon. Not for the data path. */
void keeper_wake(void);

#endif
