#include "cli/why/verdict.h"

#include "cli/array.h"
#include "cli/texts.h"

struct suspect suspect_of_rank(const struct rank *rank, const char *reason)
{
	return (struct suspect){ rank->rank, rank->pid, rank->node->name, "", reason };
}

struct suspect suspect_of_peer(const struct job *job, const struct condition *condition,
			       const char *reason)
{
	if (condition->peer)
		return suspect_of_rank(condition->peer, reason);

	const struct node *node = cluster_find_node(job->cluster, condition->peer_host);

	return (struct suspect){ condition->peer_rank, condition->peer_pid,
				 node ? node->name : condition->peer_host, "", reason };
}

const char *suspect_name(const struct suspect *suspect)
{
	if (*suspect->nic && suspect->rank >= 0)
		return text_format("NIC %s of rank %d on %s", suspect->nic, suspect->rank,
				   suspect->host);
	if (*suspect->nic)
		return text_format("NIC %s on %s", suspect->nic, suspect->host);
	if (suspect->rank >= 0 && suspect->pid >= 0)
		return text_format("rank %d on %s (process %d)", suspect->rank, suspect->host,
				   suspect->pid);
	if (suspect->rank >= 0)
		return text_format("rank %d%s%s", suspect->rank, *suspect->host ? " on " : "",
				   suspect->host);
	if (suspect->pid >= 0)
		return text_format("process %d on %s", suspect->pid, suspect->host);
	return *suspect->host ? text_format("host %s", suspect->host) : "a peer";
}

const char *rank_name(const struct rank *rank)
{
	const struct suspect suspect = suspect_of_rank(rank, "");

	return suspect_name(&suspect);
}

void verdict_blame(struct verdict *verdict, enum cause cause, struct suspect suspect)
{
	verdict->cause = verdict->cause ?: cause;
	*APPEND(verdict->suspects, verdict->suspect_count) = suspect;
}

void verdict_doubt(struct verdict *verdict, const char *doubt)
{
	verdict->doubt = verdict->doubt ?: doubt;
}

void verdict_add_evidence(struct verdict *verdict, const char *format, ...)
{
	va_list arguments;

	if (verdict->evidence_count == MAX_EVIDENCE)
		return;
	va_start(arguments, format);

	const char *line = text_vformat(format, arguments);

	va_end(arguments);
	for (size_t i = 0; i < verdict->evidence_count; i++)
		if (verdict->evidence[i] == line)
			return;
	verdict->evidence[verdict->evidence_count++] = line;
}

static const char *describe(const struct condition *condition, const char *peer)
{
	const char *path = text_format("from its %s to %s of %s", condition->nic,
				       *condition->peer_nic ? condition->peer_nic : "a NIC", peer);
	double seconds = condition->seconds;

	switch (condition->state) {
	case WEFT_STATS_OWN_NIC_FAILED:
		return text_format("had an error of its own NIC %s, %.0f s ago", condition->nic,
				   seconds);
	case WEFT_STATS_PEER_GONE:
		return text_format("found the endpoint of %s gone, %.0f s ago", peer, seconds);
	case WEFT_STATS_PATH_FAILED:
		return text_format("lost a connection on the path %s, %.0f s ago", path, seconds);
	case WEFT_STATS_PATH_SILENT:
		return text_format("has had no answer for %.0f s on the path %s", seconds, path);
	case WEFT_STATS_PATH_DOWN:
		return text_format("has gone round the path %s for %.0f s", path, seconds);
	case WEFT_STATS_PATH_SLOW:
		return text_format("finds the path %s slow", path);
	case WEFT_STATS_PEER_LEFT:
		return text_format("had a connection closed by %s, %.0f s ago", peer, seconds);
	case WEFT_STATS_RECEIVING:
		return text_format("has waited %.0f s to hear from %s", seconds, peer);
	case WEFT_STATS_SENDING:
		return text_format("has waited %.0f s to send to %s", seconds, peer);
	default:
		return text_format("has waited %.0f s for a peer to connect", seconds);
	}
}

void verdict_add_condition(struct verdict *verdict, const struct job *job, const struct rank *rank,
			   const struct condition *condition)
{
	if (verdict->evidence_count == MAX_EVIDENCE)
		return;

	const struct suspect peer = suspect_of_peer(job, condition, "");

	verdict_add_evidence(verdict, "%s %s.", rank_name(rank),
			     describe(condition, suspect_name(&peer)));
}

void verdict_free(struct verdict *verdict)
{
	free(verdict->suspects);
	*verdict = (struct verdict){ 0 };
}
