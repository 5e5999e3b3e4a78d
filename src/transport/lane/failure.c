#include "transport/lane/failure.h"

#include <rdma/fi_errno.h>
#include <stdio.h>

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
	[CAUSE_REVOKED] =
		"its endpoints were closed, as another connection gave up memory that a "
		"transfer could still reach. That is expected only when a communicator is "
		"aborted; if it was another communicator, the NIC had too few endpoints to "
		"keep the two apart",
	[CAUSE_NO_MEMORY] = "this host is out of memory",
	[CAUSE_ABSENT] = "that rank has not come to this collective step within WEFT_PEER_TIMEOUT. "
			 "Check that all ranks register the same windows, and look at its log",
	[CAUSE_ABORTED] = "the communicator was aborted",
	[CAUSE_LOGGED] = "see the warning before this one",
	[CAUSE_SILENCE] = "keepalives neither arrive nor fail. See dmesg on both hosts",
	[CAUSE_NO_PATH] = "no path is left that both ends can use. See dmesg on both hosts",
	[CAUSE_FLUSH_STALLED] = "none of this host's NICs answers the read that would show a "
				"message to be in GPU memory. See dmesg",
	[CAUSE_COPY_STALLED] = "none of this host's NICs completes the write that would put a "
			       "message into GPU memory. See dmesg",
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
	case CAUSE_MISMATCH:
		return STATUS_USAGE;
	case CAUSE_LOGGED:
		return (enum status)failure->error.code;
	case CAUSE_NO_MEMORY:
	case CAUSE_ABORTED:
	case CAUSE_OWN_NIC:
	case CAUSE_DEREGISTERED:
	case CAUSE_REVOKED:
	case CAUSE_FENCE_FAILED:
	case CAUSE_FLUSH_STALLED:
	case CAUSE_COPY_STALLED:
	case CAUSE_TOO_LONG:
		return STATUS_SYSTEM;
	default:
		return STATUS_REMOTE;
	}
}

bool failure_is_loss_of_peer(const struct failure *failure)
{
	return failure->cause == CAUSE_NO_PATH || failure->cause == CAUSE_SILENCE ||
	       (failure->cause == CAUSE_FABRIC && failure_status(failure) == STATUS_REMOTE &&
		failure->error.code != -FI_ETRUNC &&
		fabric_error_scope(failure->rail->provider, failure->error) != SCOPE_REQUEST);
}

void failure_describe(const struct failure *failure, char *text, size_t size)
{
	snprintf(
		text, size, "%s on %s ended with \"%s\" (provider status %d). %s", failure->what,
		failure->rail->name, fabric_error_text(failure->error.code), failure->error.detail,
		failure->cause == CAUSE_OWN_NIC
			? "That is a transfer within this host, through its own NIC, so no peer is "
			  "to blame. See dmesg here."
			: fabric_error_advice(failure->rail->provider, failure->error));
}

void failure_log(const struct failure *failure, const char *subject, const char *more)
{
	bool has_evidence = failure->what && failure->rail;
	char silence[80] = "", evidence[FAILURE_TEXT];

	if (failure->silent_seconds)
		snprintf(silence, sizeof(silence),
			 "the peer has not answered for %u s (WEFT_PEER_TIMEOUT); ",
			 failure->silent_seconds);
	if (has_evidence)
		failure_describe(failure, evidence, sizeof(evidence));

	if (has_evidence)
		log_warn("%s failed: %s%s%s%s", subject, silence,
			 failure->cause == CAUSE_NO_PATH ? "no path is left; " : "", evidence,
			 more);
	else if (failure->cause == CAUSE_FENCE_FAILED)
		log_warn("%s failed: a write to %s is in doubt, and the fence that would keep it "
			 "from landing later has failed or blocks, so it cannot safely be sent "
			 "again. That NIC has failed: see dmesg.%s",
			 subject, failure->rail->name, more);
	else if (failure->cause == CAUSE_MISMATCH)
		log_warn("%s failed: a message was larger than its receive, so the two ranks cut "
			 "their data differently. %s%s",
			 subject, failure->what, more);
	else if (failure->cause == CAUSE_VIOLATION)
		log_warn("%s failed: the peer sent %s. Its memory may be corrupt; otherwise this "
			 "is a bug in weft.%s",
			 subject, failure->what, more);
	else
		log_warn("%s failed: %s%s.%s", subject, silence, explanations[failure->cause],
			 more);
	fatal_error();
}
