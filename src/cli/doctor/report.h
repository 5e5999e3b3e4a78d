/*
 * What the doctor has learnt so far. It lies in memory that the checks share with the command, so
 * it outlives a check that crashes.
 */
#ifndef WEFT_CLI_DOCTOR_REPORT_H
#define WEFT_CLI_DOCTOR_REPORT_H

#include <limits.h>

#include "base/findings.h"
#include "cli/worker.h"
#include "wire/job_settings.h"

enum { MAX_ENTRIES = 1024, MAX_TRIED_RAILS = 256 };

enum verdict { VERDICT_UNTRIED, VERDICT_PASSED, VERDICT_FAILED };

struct rail_result {
	char name[64];
	int device;
	int speed; /* Mbit/s, as the NIC states it */
	enum verdict loopback, wire;
	uint32_t wire_speed; /* Mbit/s, as measured in the slower direction */
};

struct entry {
	enum finding finding;
	char seen[LOG_MAX_TEXT], fix[LOG_MAX_TEXT];
};

/* A text is empty, and a number 0, until it is known. */
struct report {
	char stage[64]; /* of the latest check */
	int nccl_version;
	char plugin[PATH_MAX], libfabric_path[PATH_MAX];
	char libfabric[16], instance[64], provider[64], fabric[64], protocol[16];
	bool has_gpudirect, offers_one_sided;
	char why_no_one_sided[128], signal_way[16], ways_passed_over[LOG_MAX_TEXT];
	struct job_settings job_settings;
	char peer[64];

	int rail_count;
	struct rail_result rails[MAX_TRIED_RAILS];

	int problems; /* errors and warnings, also those past MAX_ENTRIES */
	int entry_count;
	struct entry entries[MAX_ENTRIES];
};

extern struct report *report;

/* Returns 0, or -1 once it has complained. */
int report_create(void);

void report_add(enum finding finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* A message from the log, which may end in a fix of its own. */
void report_add_logged(enum finding finding, const char *message);
bool report_has(enum finding finding);

struct version_text {
	char text[24];
};

/* "2.27.3", or "" for 0. The result lasts to the end of the calling expression. */
struct version_text report_nccl_version(void);

#define REPORT_SET(field, value) snprintf(report->field, sizeof(report->field), "%s", value)

#endif
