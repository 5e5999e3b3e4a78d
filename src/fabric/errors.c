#include "fabric/errors.h"

#include <rdma/fi_errno.h>

#include "base/macros.h"

enum { EFA_FLUSHED = 1, EFA_INTERNAL = 2, EFA_BAD_REMOTE_KEY = 7, EFA_NOT_READY = 10 };

struct meaning {
	int status;
	bool remote;
	const char *advice;
};

static const char peer_is_gone[] = "The peer's endpoint is gone, so its process has probably ended "
				   "or aborted. Look for an earlier error in that process's log.";
static const char peer_fell_silent[] =
	"The peer's NIC has stopped answering: that host, either NIC or the path is down. Check "
	"the host, and dmesg on both.";
static const char peer_never_answered[] =
	"The peer's NIC has never answered. Check that the security group allows all traffic from "
	"and to itself, and that both hosts are in one availability zone.";
static const char nic_failed[] = "The local NIC or its driver has failed: see dmesg.";

/* The provider folds many statuses into one error code, and not alike in each release. */
static const struct meaning efa_meanings[] = {
	{ EFA_FLUSHED, false, "The endpoint was stopped by an earlier fault: see dmesg." },
	{ EFA_INTERNAL, false, nic_failed },
	{ 5, false, "The buffer is no longer registered." },
	{ EFA_BAD_REMOTE_KEY, true,
	  "The peer has deregistered the buffer, as NCCL does when it aborts." },
	{ 8, true, peer_is_gone },
	{ 9, true, peer_is_gone },
	{ 12, true, "The peer's NIC gave an unexpected answer: see dmesg on that host." },
	{ 13, true, peer_fell_silent },
	{ 14, true, peer_is_gone },
	{ 15, true, peer_never_answered },
	{ 18, true,
	  "The two NICs treat immediate data differently. Use the same instance type, driver and "
	  "FI_EFA_USE_UNSOLICITED_WRITE_RECV on both hosts." },
	{ 4124, true, peer_fell_silent },
	{ 4126, true, peer_never_answered },
};

/* cxi has three codes for all that the NIC can report. */
static const struct meaning cxi_meanings[] = {
	{ FI_EHOSTUNREACH, true, peer_fell_silent },
	{ FI_ENOTCONN, true,
	  "The peer's NIC does not know this job's network id. Either its process has ended, "
	  "or the two were started with different SLINGSHOT_VNIS, as in separate job steps." },
	{ FI_EIO, true,
	  "Most often the peer's process has ended or aborted: look for an earlier error in its "
	  "log. FI_LOG_LEVEL=warn names the NIC's status." },
};

static struct meaning meaning_of(const struct provider *provider, struct fabric_error error)
{
	for (size_t i = 0; provider->is_efa && i < LENGTH(efa_meanings); i++)
		if (efa_meanings[i].status == error.detail)
			return efa_meanings[i];
	for (size_t i = 0; provider->is_cxi && error.detail && i < LENGTH(cxi_meanings); i++)
		if (cxi_meanings[i].status == -error.code)
			return cxi_meanings[i];

	switch (-error.code) {
	case FI_ECANCELED:
	case FI_ECONNABORTED:
	case FI_ECONNREFUSED:
	case FI_ECONNRESET:
	case FI_EHOSTUNREACH:
	case FI_ENOTCONN:
	case FI_EREMOTEIO:
	case FI_ESHUTDOWN:
	case FI_ETIMEDOUT:
	case EPIPE:
		return (struct meaning){
			.remote = true,
			.advice = "The peer's process has probably ended, or cannot be reached. "
				  "Look for an earlier error in its log, and check any firewall.",
		};
	case FI_ETRUNC:
		return (struct meaning){
			.remote = true,
			.advice = "The message was larger than its receive, and the provider could "
				  "not truncate it. Check that all ranks pass the same counts, and "
				  "have the same NCCL_BUFFSIZE and NCCL_P2P_NET_CHUNKSIZE.",
		};
	case FI_ENOMEM:
		return (struct meaning){ .advice = "This host is short of memory." };
	default:
		return (struct meaning){ .advice = "See dmesg, or run with FI_LOG_LEVEL=warn." };
	}
}

const char *fabric_error_text(int code)
{
	return fi_strerror(-code);
}

bool fabric_error_is_not_ready(const struct provider *provider, struct fabric_error error)
{
	return provider->is_efa_direct && error.detail == EFA_NOT_READY;
}

bool fabric_error_is_fatal(const struct provider *provider, struct fabric_error error)
{
	return provider->is_efa && (error.detail == EFA_FLUSHED || error.detail == EFA_INTERNAL);
}

bool fabric_error_is_remote(const struct provider *provider, struct fabric_error error)
{
	return meaning_of(provider, error).remote;
}

bool fabric_error_is_timeout(const struct provider *provider, struct fabric_error error)
{
	const char *advice = meaning_of(provider, error).advice;

	return advice == peer_fell_silent || advice == peer_never_answered ||
	       error.code == -FI_ETIMEDOUT || error.code == -FI_EHOSTUNREACH;
}

bool fabric_error_proves_departure(const struct provider *provider, struct fabric_error error)
{
	struct meaning meaning = meaning_of(provider, error);

	/* A keepalive's key is unknown only if another process has come by that endpoint's number.
	 */
	if (provider->is_efa)
		return meaning.advice == peer_is_gone || error.detail == EFA_BAD_REMOTE_KEY;
	/* verbs reports a peer that is gone just as it does a link that is down. */
	return (provider->is_software || provider->is_cxi) && meaning.remote &&
	       !fabric_error_is_timeout(provider, error);
}

const char *fabric_error_advice(const struct provider *provider, struct fabric_error error)
{
	return meaning_of(provider, error).advice;
}

enum error_scope fabric_error_scope(const struct provider *provider, struct fabric_error error)
{
	switch (provider->is_efa ? error.detail : 0) {
	case 3:
	case 5:
	case 6:
	case EFA_BAD_REMOTE_KEY:
	case 11:
	case 18:
		return SCOPE_REQUEST;
	case 8:
	case 9:
		return SCOPE_ENDPOINT;
	default:
		return SCOPE_PATH;
	}
}

bool fabric_error_is_of_dead_nic(int code)
{
	return code == -FI_EIO || code == -FI_ENODEV || code == -FI_ETIMEDOUT;
}
