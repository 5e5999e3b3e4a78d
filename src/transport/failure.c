#include "transport/failure.h"

#include <rdma/fi_errno.h>

#include "base/fatal.h"
#include "base/log.h"
#include "fabric/rail.h"

static const char *const explanations[] = {
	[CAUSE_PEER_REFUSED] = "the peer gave up the handshake, or no longer listens on this "
			       "handle. Look for an earlier error in its log",
	[CAUSE_PEER_CLOSED] = "the peer closed it with messages still due. That rank has probably "
			      "aborted or ended early: look at its log",
	[CAUSE_PEER_ABORTED] = "the peer gave it up after an error or an abort. Look at its log",
	[CAUSE_DEREGISTERED] = "memory was deregistered while a request still used it. That is "
			       "expected only when a communicator is aborted",
	[CAUSE_FENCED] = "its endpoints were closed, as another connection gave up memory that a "
			 "transfer could still reach. That is expected only when a communicator is "
			 "aborted; if it was another communicator, raise WEFT_MAX_LANES",
	[CAUSE_NO_PATH] = "no path is left that both ends can use. See dmesg on both hosts",
	[CAUSE_FLUSH_STALLED] =
		"a NIC that delivered a message does not answer the read that would "
		"show it to be in GPU memory, and no other NIC can. See dmesg",
	[CAUSE_TOO_LONG] =
		"with failover, a message may be at most 8 times the NIC's longest write. "
		"Fix: WEFT_FAILOVER=0",
};

enum status failure_status(const struct failure *failure)
{
	switch (failure->cause) {
	case CAUSE_FABRIC:
		return fabric_error_is_remote(failure->rail->provider, failure->error)
			       ? STATUS_REMOTE
			       : STATUS_SYSTEM;
	case CAUSE_DEREGISTERED:
	case CAUSE_FENCED:
	case CAUSE_FENCE_FAILED:
	case CAUSE_FLUSH_STALLED:
	case CAUSE_TOO_LONG:
		return STATUS_SYSTEM;
	default:
		return STATUS_REMOTE;
	}
}

bool failure_is_loss_of_peer(const struct failure *failure)
{
	return failure->cause == CAUSE_NO_PATH ||
	       (failure->cause == CAUSE_FABRIC && failure_status(failure) == STATUS_REMOTE &&
		failure->error.code != -FI_ETRUNC &&
		fabric_error_blame(failure->rail->provider, failure->error) != BLAME_REQUEST);
}

void failure_log(const struct failure *failure, const char *subject, const char *more)
{
	bool has_no_path = failure->cause == CAUSE_NO_PATH;

	if (failure->cause == CAUSE_FABRIC || (has_no_path && failure->what))
		log_warn("%s failed: %s%s on %s ended with \"%s\" (provider status %d). %s%s",
			 subject, has_no_path ? "no path is left; " : "", failure->what,
			 failure->rail->name, fabric_error_text(failure->error.code),
			 failure->error.detail,
			 fabric_error_advice(failure->rail->provider, failure->error), more);
	else if (failure->cause == CAUSE_FENCE_FAILED)
		log_warn("%s failed: a write to %s is in doubt, and the fence that would keep it "
			 "from landing later has failed or blocks, so it cannot safely be sent "
			 "again. That NIC has failed: see dmesg.%s",
			 subject, failure->rail->name, more);
	else if (failure->cause == CAUSE_VIOLATION)
		log_warn("%s failed: the peer sent %s. Its memory may be corrupt; otherwise this "
			 "is a bug in weft.%s",
			 subject, failure->what, more);
	else
		log_warn("%s failed: %s.%s", subject, explanations[failure->cause], more);
	fatal_error();
}
