/*
 * NCCL lends a plugin no idle time, yet a peer may need a retry, an acknowledgement or a refusal
 * from here. So one thread per process, which mostly sleeps, polls the lanes that nobody else does.
 * It runs while there is a lane, and only ever tries a lane's lock.
 */
#ifndef WEFT_TRANSPORT_API_PROGRESS_THREAD_H
#define WEFT_TRANSPORT_API_PROGRESS_THREAD_H

#include "transport/lane/lane.h"

/* These two are called without the lane's lock. */
enum status progress_thread_add(struct lane *lane);
void progress_thread_remove(struct lane *lane);

/* Has it poll soon. Not for the data path. */
void progress_thread_wake(void);

#endif
