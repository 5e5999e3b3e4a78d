/* What becomes of a lane's connections when it has news for them. */
#ifndef WEFT_TRANSPORT_CONN_EVENTS_H
#define WEFT_TRANSPORT_CONN_EVENTS_H

#include "transport/lane/events.h"

extern const struct lane_events connection_events;

#endif
