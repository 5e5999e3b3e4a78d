/* Shared by the parts of the spy. */
#ifndef SUPPORT_SPY_INTERNAL_H
#define SUPPORT_SPY_INTERNAL_H

#include <rdma/fi_endpoint.h>

#include "support/spy.h"

void spy_add(enum spy_value value, int64_t amount);
void spy_set(enum spy_value value, int64_t amount);

/* Counts the refusal, if this kind of call is being refused. */
bool spy_refuses(enum spy_refusal kind);
int spy_verdict(enum spy_call_kind kind, const void *data);
size_t spy_message_limit(void);
void spy_note_piece(const void *data, size_t size);

/* A lasting copy of one of libfabric's tables, changed once by `patch`; and the way back. */
void *spy_table(void *real, void (*patch)(void *copy));
void *spy_real_table(const void *copy);
#define REAL(table) ((__typeof__(table))spy_real_table(table))

void spy_on_posts(struct fid_ep *endpoint);

#endif
