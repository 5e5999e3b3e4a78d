/*
 * What decides how NCCL cuts and routes a collective. NCCL compares none of it between ranks: with
 * a difference it connects, and then hangs or corrupts data in the collectives that it touches.
 */
#ifndef WEFT_WIRE_JOB_SETTINGS_H
#define WEFT_WIRE_JOB_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

#include "platform/choices.h"

/* Part of the wire format. Each is text, padded with zeros; an empty one agrees with any other. */
struct job_settings {
	char buffer[12], ll_buffer[12], ll128_buffer[12];
	char p2p_chunk[12], nvls_chunk[12], nvls_tree_chunk[12];
	char protocols[32], algorithms[32];
	char latency[12], tuner[12];
	char min_channels[12], max_channels[12];
	struct choices meanings[2]; /* of `protocols` and `algorithms`, by enum choice_kind */
};

/* Once NCCL's variables are final. `tuner_hash` is 0 if the tuner is idle. */
void job_settings_read(struct job_settings *job_settings, unsigned int latency_us,
		       unsigned int tuner_hash);

/* Reads again what NCCL reads for each communicator. Empty settings stay empty. */
void job_settings_refresh(struct job_settings *job_settings);

/* For a process whose NCCL no longer asks the tuner. Empty settings stay empty. */
void job_settings_drop_tuner(struct job_settings *job_settings);

/* One by one. The value ends in a zero only in settings that were read here. */
enum { JOB_SETTINGS = 12 };
const char *job_settings_name(size_t index);
const char *job_settings_value(const struct job_settings *job_settings, size_t index);

/* If they differ in meaning, says how: "NCCL_BUFFSIZE is 8388608 here and 4194304 there; ...". */
bool job_settings_differ(const struct job_settings *ours, const struct job_settings *theirs,
			 char *text, size_t size);

/*
 * Whether they differ in something that every kind of collective depends on. Any other difference
 * harms only some jobs: those that use a certain collective, protocol or range of sizes.
 */
bool job_settings_conflict(const struct job_settings *ours, const struct job_settings *theirs);

#endif
