#include "cli/doctor/rails.h"

#include <endian.h>
#include <stdio.h>

#include "base/macros.h"
#include "cli/doctor/report.h"
#include "cli/doctor/stage.h"
#include "cli/doctor/trial.h"

/* Wide, since host memory on the other socket is slower to reach. */
enum { SLOW_FACTOR = 3 };

/* What the hosts swap before a trial, and again after it. */
struct note {
	uint32_t is_well, speed;
	unsigned char handle[NCCL_HANDLE_SIZE];
};

/* A device has no end, so each stays. */
static struct trial trials[MAX_TRIED_RAILS];

/* NULL past the last. */
static const struct rail *rail_at(const struct host *host, int index, int *device)
{
	for (*device = 0; *device < host->device_count; ++*device) {
		if (index < host->devices[*device].rail_count)
			return host->devices[*device].rails[index];
		index -= host->devices[*device].rail_count;
	}
	return NULL;
}

static void report_failure(enum finding finding, const struct rail *rail, const char *what,
			   const char *cause)
{
	char message[2 * LOG_MAX_TEXT];

	snprintf(message, sizeof(message), "%s %s: %s", rail->name, what, cause);
	report_add_logged(finding, message);
}

static enum verdict try_loopback(struct trial *trial, const struct host *host,
				 const struct rail *rail, int timeout)
{
	unsigned char handle[NCCL_HANDLE_SIZE];

	stage_begin("trying %s in loopback", rail->name);

	bool passed = trial_open(trial, host, rail, handle) &&
		      trial_run(trial, handle, TRIAL_BRIEF, timeout);

	if (!passed)
		report_failure(FINDING_LOOPBACK_FAILED, rail, "cannot send to itself",
			       trial->failure);
	trial_close(trial);
	return passed ? VERDICT_PASSED : VERDICT_FAILED;
}

static void list_rail(const struct rail *rail, int device)
{
	int index = report->rail_count++;

	report->rails[index] = (struct rail_result){ .device = device, .speed = rail->speed };
	REPORT_SET(rails[index].name, rail->name);
}

void rails_check_loopback(const struct host *host, int timeout)
{
	const struct rail *rail;

	for (int i = 0, device; (rail = rail_at(host, i, &device)); i++) {
		if (i == MAX_TRIED_RAILS) {
			report_add(FINDING_START_UP_WARNING, "only the first %d rails were tried.",
				   i);
			return;
		}
		list_rail(rail, device);
		report->rails[i].loopback = try_loopback(&trials[i], host, rail, timeout);
	}
}

/* Replaces the note with the peer's. Returns 0, or -1 once it has complained. */
static int swap(const struct channel *channel, struct note *note)
{
	note->is_well = htobe32(note->is_well);
	note->speed = htobe32(note->speed);
	if (channel_send_bytes(channel, note, sizeof(*note)) ||
	    channel_receive_bytes(channel, note, sizeof(*note)))
		return -1;
	note->is_well = be32toh(note->is_well);
	note->speed = be32toh(note->speed);
	return 0;
}

/* The second swap keeps either end from closing while the other still receives. */
static int try_wire(const struct wire_plan *plan, struct trial *trial, const struct rail *rail,
		    struct rail_result *result)
{
	struct note note = { 0 };
	bool passed = trial_open(trial, host_get(), rail, note.handle);

	note.is_well = passed;
	if (swap(&plan->channel, &note))
		return -1;
	if (passed && note.is_well)
		passed = trial_run(trial, note.handle, TRIAL_TIMED, plan->timeout);
	stage_begin("waiting for the peer's end of %s", rail->name);
	note = (struct note){ .is_well = passed, .speed = trial->speed };
	if (swap(&plan->channel, &note))
		return -1;
	if (passed && note.is_well) {
		result->wire = VERDICT_PASSED;
		result->wire_speed = MIN(trial->speed, note.speed);
		return 0;
	}
	result->wire = VERDICT_FAILED;
	report_failure(FINDING_PATH_BLOCKED, rail, "cannot exchange data with the peer",
		       passed ? PEER_END_FAILED : trial->failure);
	return 0;
}

static void compare_speeds(const struct rail_result *rail)
{
	const struct rail_result *best = rail;

	for (const struct rail_result *other = report->rails;
	     other < report->rails + report->rail_count; other++)
		if (other->speed == rail->speed && other->wire_speed > best->wire_speed)
			best = other;
	if (rail->wire == VERDICT_PASSED && rail->wire_speed < best->wire_speed / SLOW_FACTOR)
		report_add(FINDING_SLOW_RAIL,
			   "%s carried %.3g Gb/s with the peer, and %s %.3g Gb/s.", rail->name,
			   rail->wire_speed / 1000.0, best->name, best->wire_speed / 1000.0);
}

void rails_check_wire(const void *argument)
{
	const struct wire_plan *plan = argument;

	stage_begin("starting libfabric and CUDA again");

	const struct host *host = host_discover() ? NULL : host_get();

	for (int i = 0, device; i < plan->rail_count; i++) {
		const struct rail *rail = host ? rail_at(host, i, &device) : NULL;

		if (!rail) {
			report_add(FINDING_NIC_UNUSABLE,
				   "%s has gone since it was tried in loopback.",
				   i < report->rail_count ? report->rails[i].name : "a rail");
			return;
		}
		if (plan->chosen)
			list_rail(rail, device);
		if (plan->chosen && !plan->chosen[i])
			continue;
		stage_begin("trying %s with the peer", rail->name);

		int error = try_wire(plan, &trials[i], rail, &report->rails[i]);

		trial_close(&trials[i]);
		if (error) {
			report_add(FINDING_PEER_LOST, "the peer left during the trial of %s.",
				   rail->name);
			return;
		}
	}
	for (int i = 0; i < plan->rail_count; i++)
		compare_speeds(&report->rails[i]);
}
