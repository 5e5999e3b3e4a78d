#include "cli/stats/metrics.h"

const struct metric counter_metrics[WEFT_STATS_COUNTERS] = {
	[WEFT_STATS_SENT_BYTES] = { "sent_bytes", "Payload sent" },
	[WEFT_STATS_SENT_MESSAGES] = { "sent_messages", "Messages, or stripes of them, sent" },
	[WEFT_STATS_RECEIVED_BYTES] = { "received_bytes", "Payload received" },
	[WEFT_STATS_RECEIVED_MESSAGES] = { "received_messages",
					   "Messages, or stripes of them, received" },
	[WEFT_STATS_ERRORS] = { "errors", "Operations that failed" },
	[WEFT_STATS_RETRIES] = { "retries", "Posts that were refused or found the peer not ready" },
	[WEFT_STATS_FAILOVERS] = { "failovers", "Paths to a peer that went down" },
	[WEFT_STATS_REJOINS] = { "rejoins", "Paths to a peer that came back" },
	[WEFT_STATS_FENCES] = { "fences", "Times that late writes were shut out" },
	[WEFT_STATS_REPLAYS] = { "replays", "Stripes that had to be sent again" },
	[WEFT_STATS_SLOWDOWNS] = { "slowdowns", "Paths to a peer that were found to be slow" },
	[WEFT_STATS_PUTS] = { "puts", "One-sided puts that this process started" },
	[WEFT_STATS_GETS] = { "gets", "One-sided gets that this process started" },
	[WEFT_STATS_SIGNALS] = { "signals", "Signals that this process sent" },
};

const struct metric gauge_metrics[WEFT_STATS_GAUGES] = {
	[WEFT_STATS_REGISTERED_BYTES] = { "registered_bytes", "Memory that NCCL has registered" },
	[WEFT_STATS_CONNECTIONS] = { "connections", "Open connections" },
	[WEFT_STATS_REQUESTS] = { "requests", "Open sends, flushes and receive buffers" },
};
