#include "transport/failure.h"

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
		return STATUS_SYSTEM;
	default:
		return STATUS_REMOTE;
	}
}

void failure_log(const struct failure *failure, const char *subject)
{
	if (failure->cause == CAUSE_FABRIC)
		log_warn("%s failed: %s on %s ended with \"%s\" (provider status %d). %s", subject,
			 failure->what, failure->rail->name, fabric_error_text(failure->error.code),
			 failure->error.detail,
			 fabric_error_advice(failure->rail->provider, failure->error));
	else if (failure->cause == CAUSE_VIOLATION)
		log_warn("%s failed: the peer sent %s. Its memory may be corrupt; otherwise this "
			 "is a bug in weft.",
			 subject, failure->what);
	else
		log_warn("%s failed: %s.", subject, explanations[failure->cause]);
	fatal_error();
}
