#include "nccl/journal.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/hash.h"
#include "host/stats_file.h"
#include "tuner/tuning.h"
#include "wire/job_settings.h"

enum { FIRST_WITH_RAS = 22400, OWN_SETTINGS = 4 };

static_assert(JOB_SETTINGS + OWN_SETTINGS <= WEFT_STATS_SETTINGS, "all are published");

static struct weft_stats_setting *put(struct weft_stats_setting *setting, const char *name,
				      const char *value)
{
	snprintf(setting->value, sizeof(setting->value), "%.31s", value);
	snprintf(setting->name, sizeof(setting->name), "%.31s", name);
	return setting + 1;
}

static void note_ras(struct weft_stats *stats, struct caller caller)
{
	const char *is_enabled = environment_get("NCCL_RAS_ENABLE");

	if (caller.version >= FIRST_WITH_RAS && (!is_enabled || strcmp(is_enabled, "0") != 0))
		snprintf(stats->ras_address, sizeof(stats->ras_address), "%s",
			 environment_get("NCCL_RAS_ADDR") ?: "localhost:28028");
}

void journal_note_settings(const struct host *host, struct caller caller)
{
	struct weft_stats *stats = stats_file_get();

	if (!stats || stats->settings[0].name[0])
		return;

	struct weft_stats_setting *setting = stats->settings;
	struct job_settings job_settings;
	char nccl[32] = "";

	if (caller.version)
		snprintf(nccl, sizeof(nccl), "%d.%d.%d", caller.version / 10000,
			 caller.version / 100 % 100, caller.version % 100);
	setting = put(setting, "weft", PACKAGE_VERSION);
	setting = put(setting, "NCCL", nccl);
	setting = put(setting, "WEFT_PROTOCOL", protocol_name(host->provider.protocol));
	setting = put(setting, "WEFT_FAILOVER", host->devices[0].fails_over ? "1" : "0");
	job_settings_read(&job_settings, (unsigned int)host->latency_us, tuning_hash());
	for (size_t i = 0; i < JOB_SETTINGS; i++)
		setting = put(setting, job_settings_name(i), job_settings_value(&job_settings, i));
	note_ras(stats, caller);
}

void journal_open(struct journal *journal, uint64_t communicator, size_t ranks, size_t hosts)
{
	*journal = (struct journal){ .stats = ranks > 1 ? stats_file_get() : NULL };
	if (journal->stats)
		journal->entry = stats_file_add_communicator(communicator, ranks, hosts);
}

void journal_note_receiver(uint64_t communicator)
{
	struct weft_stats *stats = stats_file_get();
	struct weft_stats_communicator *found = NULL;
	int matches = 0;

	for (int i = 0; stats && i < WEFT_STATS_COMMUNICATORS; i++) {
		struct weft_stats_communicator *entry = &stats->communicators[i];

		if (__atomic_load_n(&entry->ranks, __ATOMIC_ACQUIRE) && entry->spans_hosts &&
		    entry->id == communicator) {
			found = entry;
			matches++;
		}
	}
	if (matches == 1)
		__atomic_store_n(&found->receives, 1, __ATOMIC_RELAXED);
}

/* A forked child has its parent's journals, but not the file that they are in. */
static bool is_kept(const struct journal *journal)
{
	return journal->stats && journal->stats == stats_file_get();
}

void journal_note_collective(struct journal *journal, uint32_t type, size_t bytes)
{
	const uint64_t step[] = { journal->digest, type, bytes };

	if (!journal->entry || !is_kept(journal))
		return;

	struct weft_stats_collective *entry =
		&journal->entry->recent[++journal->count % WEFT_STATS_RECENT];

	journal->digest = hash_bytes(step, sizeof(step));
	__atomic_exchange_n(&entry->number, 0, __ATOMIC_SEQ_CST);
	*entry = (struct weft_stats_collective){ 0, clock_ns(), bytes, type, journal->digest };
	__atomic_store_n(&entry->number, journal->count, __ATOMIC_RELEASE);
}

void journal_close(struct journal *journal)
{
	if (is_kept(journal))
		stats_file_remove_communicator(journal->entry);
}
