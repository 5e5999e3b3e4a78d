/*
 * One run: both ends of a connection, driven as NCCL drives them. A step that meets an error does
 * not return. It lets the other side go on for a while, aborts both, and makes the final checks.
 */
#ifndef SWEEP_TRIAL_H
#define SWEEP_TRIAL_H

#include "support/buffer.h"
#include "support/request.h"
#include "sweep/fault.h"

enum way { BY_POINTER, BY_DMABUF, BY_UNUSABLE_DMABUF };

void trial_begin(void);

/* Tears down what is still open, checks that nothing is left, and ends the process. */
_Noreturn void trial_end(void);

/* From here on an error, or a warning, needs no fault to explain it. */
void trial_expect_errors(void);
bool trial_may_complain(void);

void trial_init(enum side side, int version);
void trial_listen(void);
void trial_close_listener(void);

/* Calls connect or accept once, unless that side has its comm. True once it has. */
bool trial_shake_hands(enum side side);

/* All from listen to closeListen. */
void trial_connect(void);

/* Registers a new buffer, or a part of another once more. */
struct buffer *trial_buffer(enum side side, int memory, size_t size, enum way way);
void trial_register_again(const struct buffer *buffer, size_t offset, size_t size, int memory);
void trial_deregister(struct buffer *buffer);

/* These only describe a request. A send is filled from the seed, which the receive then checks. */
struct request *trial_send(struct slice slice, uint64_t seed);
struct request *trial_receive(int count, const struct slice *rooms, const size_t *sizes,
			      uint64_t first_seed);
void trial_flush(const struct request *received);

/* Steps this request alone until the plugin has accepted it; or so many times. */
void trial_post(struct request *request);
void trial_poll(struct request *request, int times);

/* Steps all requests until they are done; or for a while, as they may never be. */
void trial_finish(void);
void trial_linger(void);

/* Lets the progress thread deliver what is under way. */
void trial_idle(void);

/* Deregisters and closes, whatever is still open. The side's memory must stay as it is then. */
void trial_close(enum side side);

#endif
