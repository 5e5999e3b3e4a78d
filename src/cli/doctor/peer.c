#include "cli/doctor/peer.h"

#include <assert.h>
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/settings.h"
#include "base/text.h"
#include "cli/doctor/report.h"

#define MAGIC "weftdoct"

enum { EXCHANGE_VERSION = 1, MAX_FACTS = 64 };

/* The facts that come first. Hosts that differ in one of them cannot connect at all. */
enum { FACT_PROVIDER, FACT_FABRIC, FACT_PROTOCOL, VITAL_FACTS };

/* Every version starts with this. Numbers are big-endian on the wire. */
struct greeting {
	char magic[sizeof(MAGIC) - 1];
	uint32_t version, profile_size;
	char release[32];
};

/* The peer's texts need not end in a zero. An empty value is unknown, and agrees with any. */
struct fact {
	char name[32], value[64];
};

struct profile {
	uint32_t problems, rail_count;
	char host[64];
	struct fact facts[MAX_FACTS];
	struct job_settings job_settings;
};

static struct fact *put(struct fact *fact, const char *name, const char *value)
{
	snprintf(fact->name, sizeof(fact->name), "%s", name);
	snprintf(fact->value, sizeof(fact->value), "%.63s", value);
	return fact + 1;
}

static void list_facts(struct fact facts[MAX_FACTS])
{
	struct fact *fact = facts;
	struct setting_report setting;
	char rails[16] = "";

	if (report->rail_count)
		snprintf(rails, sizeof(rails), "%d", report->rail_count);
	fact = put(fact, "the provider", report->provider);
	/* Other fabrics are named for their subnet. */
	fact = put(fact, "the fabric", strcmp(report->provider, "efa") ? "" : report->fabric);
	fact = put(fact, "the protocol", report->protocol);
	fact = put(fact, "weft", PACKAGE_VERSION);
	fact = put(fact, "libfabric", report->libfabric);
	fact = put(fact, "NCCL", report_nccl_version().text);
	fact = put(fact, "the instance type", report->instance);
	fact = put(fact, "the number of rails", rails);
	assert(fact + settings_count() <= facts + MAX_FACTS);
	for (size_t i = 0; i < settings_count(); i++) {
		settings_report(i, &setting);
		fact = put(fact, setting.name, setting.value[0] ? setting.value : "unset");
	}
}

static void describe_host(struct profile *profile)
{
	/* The trial would crash in the same way. */
	bool is_safe = !report_has(FINDING_FATAL_VARIABLE) && !report_has(FINDING_CHECK_DIED);

	memset(profile, 0, sizeof(*profile));
	profile->problems = htobe32(report->problems);
	profile->rail_count = htobe32(is_safe ? report->rail_count : 0);
	memcpy(profile->host, text_of_host().text, sizeof(profile->host));
	list_facts(profile->facts);
	profile->job_settings = report->job_settings;
}

static bool is_lost(void)
{
	report_add(FINDING_PEER_LOST,
		   "the peer left, or fell silent, before it had described its host.");
	return false;
}

static bool swap_profiles(const struct channel *channel, const struct profile *ours,
			  struct profile *theirs)
{
	const struct greeting own = { MAGIC, htobe32(EXCHANGE_VERSION), htobe32(sizeof(*ours)),
				      PACKAGE_VERSION };
	struct greeting peer;

	if (channel_send_bytes(channel, &own, sizeof(own)) ||
	    channel_receive_bytes(channel, &peer, sizeof(peer)))
		return is_lost();
	if (memcmp(own.magic, peer.magic, sizeof(own.magic)) != 0) {
		report_add(FINDING_PEER_LOST, "the peer is not weft doctor.");
		return false;
	}
	if (own.version != peer.version || own.profile_size != peer.profile_size) {
		report_add(FINDING_PEER_INCOMPATIBLE,
			   "weft is %s here and %.32s there, and the two doctors cannot talk.",
			   own.release, peer.release);
		return false;
	}
	if (channel_send_bytes(channel, ours, sizeof(*ours)) ||
	    channel_receive_bytes(channel, theirs, sizeof(*theirs)))
		return is_lost();
	return true;
}

static bool differs(const struct fact *ours, const struct profile *peer, enum finding finding)
{
	for (const struct fact *theirs = peer->facts; theirs < peer->facts + MAX_FACTS; theirs++) {
		if (strncmp(ours->name, theirs->name, sizeof(ours->name)) != 0 || !ours->value[0] ||
		    !theirs->value[0] ||
		    !strncasecmp(ours->value, theirs->value, sizeof(ours->value)))
			continue;
		report_add(finding, "%s is %s here and %.64s there.", ours->name, ours->value,
			   theirs->value);
		return true;
	}
	return false;
}

int peer_compare(const struct channel *channel)
{
	struct profile ours, theirs;
	char difference[LOG_MAX_TEXT - 1];
	bool can_connect = true;

	describe_host(&ours);
	if (!swap_profiles(channel, &ours, &theirs))
		return 0;
	snprintf(report->peer, sizeof(report->peer), "%.63s", theirs.host);
	if (theirs.problems)
		report_add(FINDING_PEER_UNHEALTHY, "the peer has problems of its own: %u.",
			   be32toh(theirs.problems));
	for (int i = 0; i < VITAL_FACTS; i++)
		can_connect &= !differs(&ours.facts[i], &theirs, FINDING_PEER_INCOMPATIBLE);
	if (job_settings_differ(&ours.job_settings, &theirs.job_settings, difference,
				sizeof(difference)))
		report_add(job_settings_conflict(&ours.job_settings, &theirs.job_settings)
				   ? FINDING_PEER_INCOMPATIBLE
				   : FINDING_PEER_DIFFERS,
			   "%s.", difference);
	for (int i = VITAL_FACTS; i < MAX_FACTS; i++)
		differs(&ours.facts[i], &theirs, FINDING_PEER_DIFFERS);
	return can_connect ? (int)MIN(be32toh(ours.rail_count), be32toh(theirs.rail_count)) : 0;
}
