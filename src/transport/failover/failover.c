#include "transport/failover/failover.h"

#include "base/log.h"
#include "base/pages.h"
#include "transport/failover/divert.h"
#include "transport/failover/ops.h"
#include "transport/failover/paths.h"
#include "transport/failover/replay.h"

/* The lane goes on without that NIC, for as long as it has another. */
static void iface_failed(struct lane *lane, struct iface *iface, struct failure failure)
{
	if (iface->failure.cause)
		return;
	iface->failure = failure;
	/* An open queue is still read: peers take what this NIC acknowledges for delivered. */
	if (!iface->queue.completions)
		queue_ignore(&iface->queue);
	if (lane_working_rails(lane))
		log_warn("%s has failed in %s, so this communicator goes on without it. See dmesg.",
			 iface->rail->name, failure.what);
	else
		lane_fail(lane, failure);
}

static const struct path_policy failover_policy = {
	.handshake_paths = MAX_RAILS,
	.timer_period = SHORT_TICK,
	.iface_failed = iface_failed,
	.route_unusable = path_write_off,
	.keepalive_ended = path_take_keepalive,
	.review_peer = paths_review,
	.control_should_retry = divert_after_error,
	.control_bounced = divert_after_bounce,
	.control_must_wait = divert_if_path_is_down,
};

bool failover_attach(struct lane *lane)
{
	lane->failover = pages_map(sizeof(*lane->failover));
	if (!lane->failover)
		return false;
	list_init(&lane->failover->senders);
	lane->policy = &failover_policy;
	lane->conn.sender_ops = &failover_sender_ops;
	lane->conn.receiver_ops = &failover_receiver_ops;
	return true;
}

void failover_detach(struct lane *lane)
{
	pages_unmap(lane->failover, sizeof(*lane->failover));
}
