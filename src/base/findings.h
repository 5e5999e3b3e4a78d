/*
 * What can be wrong with a host, each with its fix. The plugin and weft doctor both speak from this
 * table. docs/troubleshooting.md lists it.
 */
#ifndef WEFT_BASE_FINDINGS_H
#define WEFT_BASE_FINDINGS_H

#include "base/log.h"

enum severity {
	SEVERITY_NOTE,    /* worth knowing */
	SEVERITY_WARNING, /* a job would run, but slower or at risk */
	SEVERITY_ERROR,   /* a job would fail, or not use weft */
};

enum finding {
	FINDING_NCCL_NOT_FOUND,
	FINDING_NCCL_UNUSABLE,
	FINDING_NCCL_HIDES_ERRORS,
	FINDING_NCCL_FORGETS_PLUGIN,
	FINDING_NCCL_TAKES_NO_PATH,
	FINDING_PLUGIN_NOT_FOUND,
	FINDING_OTHER_PLUGIN,
	FINDING_OTHER_NETWORK,
	FINDING_DISPLACED,

	FINDING_NO_RDMA_DEVICE,
	FINDING_NOT_GRANTED,
	FINDING_PARTLY_GRANTED,
	FINDING_NODE_DENIED,
	FINDING_VERBS_UNUSABLE,
	FINDING_PORT_DOWN,

	FINDING_NO_EFA_PROVIDER,
	FINDING_NIC_NOT_LISTED,
	FINDING_NO_SUCH_PROVIDER,
	FINDING_NO_NIC,
	FINDING_NIC_UNUSABLE,
	FINDING_OLD_LIBFABRIC,
	FINDING_NO_LIBFABRIC,
	FINDING_NO_HWLOC,

	FINDING_MISSING_NICS,
	FINDING_GPU_WITHOUT_NIC,
	FINDING_NO_CUDA,
	FINDING_LIBFABRIC_WITHOUT_CUDA,
	FINDING_NO_GPUDIRECT,
	FINDING_SIGNAL_WAY,

	FINDING_LOCKED_MEMORY,
	FINDING_OPEN_FILES,
	FINDING_SLOW_VARIABLE,
	FINDING_FATAL_VARIABLE,
	FINDING_UNSAFE_PROTOCOL,

	FINDING_LOOPBACK_FAILED,
	FINDING_PATH_BLOCKED,
	FINDING_SLOW_RAIL,
	FINDING_PEER_INCOMPATIBLE,
	FINDING_PEER_DIFFERS,
	FINDING_PEER_UNHEALTHY,
	FINDING_PEER_LOST,

	FINDING_START_UP_WARNING,
	FINDING_START_UP_FAILED,
	FINDING_CHECK_DIED,
	FINDING_COUNT
};

struct finding_kind {
	const char *id; /* Scripts rely on it. */
	enum severity severity;
	const char *fix;
};

extern const struct finding_kind finding_kinds[FINDING_COUNT];

/* An observer gets findings in place of the log. Set it only while no other thread finds any. */
typedef void (*finding_observer)(enum finding finding, const char *seen);
void finding_set_observer(finding_observer observer);

/* Logs what was seen, in whole sentences, and then the fix. */
__attribute__((cold, format(printf, 5, 6))) void finding_log(enum log_level level, const char *file,
							     int line, enum finding finding,
							     const char *format, ...);

#define finding_warn(...) finding_log(LOG_WARNING, __FILE__, __LINE__, __VA_ARGS__)
/* For what a job may well have meant, such as running on a host without a NIC. */
#define finding_note(...) finding_log(LOG_NOTE, __FILE__, __LINE__, __VA_ARGS__)

#endif
