/*
 * What a lane does when a path or a NIC fails. There are two policies: in lane/fail_fast.c every
 * path is needed, and in failover/ any one will do. None of these is called on the data path.
 */
#ifndef WEFT_TRANSPORT_LANE_POLICY_H
#define WEFT_TRANSPORT_LANE_POLICY_H

#include "transport/lane/failure.h"

struct lane;
struct operation;
struct peer;
struct iface;
struct keepalive_allowance;
struct route;

struct path_policy {
	unsigned int handshake_paths; /* how many of its first paths a handshake may take */
	uint64_t timer_period;

	void (*iface_failed)(struct lane *lane, struct iface *iface, struct failure failure);
	/* The route's address could not be added. Returns the error, or 0 to go on without it. */
	int (*route_unusable)(struct route *route, int error);

	/* `error` is NULL for an answer. */
	void (*keepalive_ended)(struct lane *lane, struct route *control,
				const struct fabric_error *error);
	/* One tick's work for a peer that is waited for or in doubt. True while it needs more. */
	bool (*review_peer)(struct lane *lane, struct peer *peer,
			    struct keepalive_allowance *allowance);

	/* Returns true to have the control message sent again, and false if it is lost. */
	bool (*control_should_retry)(struct lane *lane, struct operation *tx,
				     struct failure failure, bool was_posted);
	/* The peer had no receive posted for it. It will be sent again on the same path. */
	void (*control_bounced)(struct lane *lane, struct operation *tx);
	/* Asked before each repeat. Returns true if its path cannot take it now. */
	bool (*control_must_wait)(struct lane *lane, struct operation *tx);
};

extern const struct path_policy fail_fast_policy;

#endif
