/* The WEFT_* variables. */
#ifndef WEFT_BASE_SETTINGS_H
#define WEFT_BASE_SETTINGS_H

#include <stddef.h>
#include <stdint.h>

#include "base/ofi_variables.h"
#include "base/status.h"

/* These numbers are part of the wire format. */
enum protocol { PROTOCOL_AUTO, PROTOCOL_WRITE, PROTOCOL_TAGGED };

/* How a signal gets into GPU memory, from the best way to the one that always works. */
enum signal_way { SIGNALS_AUTO, SIGNALS_BY_DMABUF, SIGNALS_BY_GDRCOPY, SIGNALS_BY_LOOPBACK };

/* The value of a number or a switch that weft decides. */
#define SETTING_AUTO UINT64_MAX

/* One field for each variable; settings.c describes them. */
struct settings {
	uint64_t protocol;
	uint64_t max_rails;
	uint64_t max_lanes;
	uint64_t eager_max;
	uint64_t stripe_min;
	uint64_t dmabuf;
	uint64_t signals;
	uint64_t flush;
	uint64_t control_priority;
	uint64_t near_nics_only;
	uint64_t expect_gpudirect;
	uint64_t latency_us;
	uint64_t tuner;
	uint64_t fallback;
	uint64_t exit_on_error;
	uint64_t abort_timeout; /* seconds, or SETTING_AUTO */
	uint64_t compare;
	uint64_t failover;
	uint64_t rma;
	uint64_t keepalive_interval, patience, peer_timeout; /* seconds */
	char instance[64];
	char tcp_exclude[256];
	char tuner_path[1024];
	const char *tuner_file; /* tuner_path, or NULL if that is empty */
};

/*
 * Reads the environment. An empty variable counts as unset. Every bad one is named, and leaves its
 * default behind, so that the others can be used even then.
 */
enum status settings_load(struct settings *settings);

/* Warns of WEFT_* names that do not exist, and notes what becomes of each OFI_NCCL_* variable. */
void settings_review_names(void);

/* A setting as the environment has it now, for showing to people. */
struct setting_report {
	const char *name, *meaning, *accepted, *default_value;
	const char *value;  /* may point into the report itself */
	const char *source; /* the variable that gave the value; NULL for the default */
	char translated[OFI_NUMBER_SIZE];
};

size_t settings_count(void);
void settings_report(size_t index, struct setting_report *report);

const char *protocol_name(unsigned int protocol);
const char *signal_way_name(enum signal_way way);

#endif
