/* Posted receives, and the control messages that arrive in them. */
#ifndef WEFT_TRANSPORT_INBOX_H
#define WEFT_TRANSPORT_INBOX_H

#include "transport/lane.h"

void inbox_post_all(struct lane *lane, struct port *port);

/* Posts an inbox or a spare receive again. Returns false if it had to go on the retry list. */
bool inbox_post(struct lane *lane, struct operation *inbox);

/* In place of inbox_post, once its port or lane has failed. */
void inbox_drop(struct operation *inbox);

/* Acts on its message. The inbox is posted again, at once or by whoever keeps it. */
void inbox_deliver(struct lane *lane, struct operation *inbox, size_t length);

#endif
