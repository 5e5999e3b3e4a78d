#include "cli/check/intake.h"
#include "base/parse.h"

#include <arpa/inet.h>

#include "base/macros.h"
#include "cli/array.h"
#include "cli/check/remarks.h"
#include "cli/doctor/report.h"
#include "cli/texts.h"

enum { MAX_ADDRESSES = 256, MAX_SETTINGS = 256 };

static const struct {
	const char *key, *name;
	bool is_minor;
} versions[] = {
	{ "version", "weft", false },
	{ "nccl", "NCCL", false },
	{ "libfabric", "libfabric", false },
	{ "instance", "the instance type", false },
	{ "provider", "the provider", false },
	{ "protocol", "the protocol", false },
	{ "kernel", "the kernel", true },
	{ "efa_driver", "the EFA driver", true },
	{ "gpu_driver", "the GPU driver", true },
};

static bool has_array(const struct json_object *answer, const char *key)
{
	return json_object_is_type(json_field(answer, key), json_type_array);
}

struct json_object *intake_find_report(const struct fleet_answer *answer, const char **silence)
{
	struct json_object *found = json_find_report(answer->output, answer->length);

	*silence = NULL;
	if (*json_text(found, "version") && has_array(found, "rails") &&
	    has_array(found, "findings"))
		return found;
	json_object_put(found);
	*silence = text_keep(answer->status ? answer->ending
					    : "its answer is no report of weft doctor");
	return NULL;
}

const char *intake_find_finding(const struct json_object *answer, const char *id, const char *nic)
{
	const struct json_object *findings = json_field(answer, "findings");

	for (size_t i = 0; i < MIN(json_length(findings), MAX_ENTRIES); i++) {
		const char *seen = json_text(json_at(findings, i), "seen");

		if (strcmp(json_text(json_at(findings, i), "id"), id) == 0 &&
		    (!nic || (strncmp(seen, nic, strlen(nic)) == 0 && seen[strlen(nic)] == ' ')))
			return text_keep(seen);
	}
	return NULL;
}

static void take_rails(struct site_host *host, const struct json_object *answer)
{
	const struct json_object *rails = json_field(answer, "rails");

	host->rail_count = (int)MIN(json_length(rails), MAX_TRIED_RAILS);
	host->nics = must(calloc(host->rail_count + 1, sizeof(*host->nics)));
	host->nics[host->rail_count].grade = GRADE_UNTESTED;
	for (int i = 0; i < host->rail_count; i++) {
		const struct json_object *rail = json_at(rails, i);
		struct site_nic *nic = &host->nics[i];

		nic->name = text_keep(json_text(rail, "name"));
		nic->stated_mbps = MAX(json_count(rail, "speed_mbps"), 0);
		if (strcmp(json_text(rail, "loopback"), "failed") == 0)
			nic->loopback_failure =
				intake_find_finding(answer, "loopback-failed", nic->name)
					?: text_format("%s cannot send to itself.", nic->name);
		nic->grade = nic->loopback_failure ? GRADE_DEAD : GRADE_UNTESTED;
	}
}

/* Addresses become arguments on other hosts, so nothing else may pass for one. */
static bool is_routable(const char *text)
{
	struct in_addr four;
	struct in6_addr six;

	if (inet_pton(AF_INET, text, &four) == 1)
		return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
	return inet_pton(AF_INET6, text, &six) == 1 && !IN6_IS_ADDR_LOOPBACK(&six) &&
	       !IN6_IS_ADDR_LINKLOCAL(&six);
}

static void take_addresses(struct site_host *host, const struct json_object *addresses)
{
	host->network = text_keep("");
	for (size_t i = 0; i < MIN(json_length(addresses), MAX_ADDRESSES); i++) {
		const char *text = json_object_get_string(json_at(addresses, i));

		if (text && is_routable(text))
			*APPEND(host->addresses, host->address_count) = text_keep(text);
	}
	for (size_t i = 0; i < host->address_count; i++)
		host->network = text_format("%s %s", host->network, host->addresses[i]);
}

static void add_fact(struct site *site, struct site_host *host, const char *name, const char *value,
		     bool is_minor)
{
	if (*value)
		*APPEND(site->facts, site->fact_count) =
			(struct site_fact){ text_keep(name), text_keep(value), host, is_minor };
}

static void take_settings(struct site *site, struct site_host *host, struct json_object *settings)
{
	if (!json_object_is_type(settings, json_type_object))
		return;

	struct json_object_iterator at = json_object_iter_begin(settings);
	struct json_object_iterator end = json_object_iter_end(settings);

	for (int count = 0; count < MAX_SETTINGS && !json_object_iter_equal(&at, &end); count++) {
		const char *name = json_object_iter_peek_name(&at);
		/* Only with these does a difference keep the host from working with the rest. */
		bool is_vital = parse_lists("NCCL_BUFFSIZE,WEFT_PROTOCOL,WEFT_FAILOVER", name);

		add_fact(site, host, name, json_text(settings, name), !is_vital);
		json_object_iter_next(&at);
	}
}

/* Such as "32 of 100 Gb/s", or "2 of 200 Gb/s and 1 of 100 Gb/s". */
static const char *describe_rails(const struct site_host *host)
{
	const char *text = "";

	for (int first = 0, end = 0; first < host->rail_count; first = end) {
		int mbps = host->nics[first].stated_mbps;

		while (end < host->rail_count && host->nics[end].stated_mbps == mbps)
			end++;
		text = text_format("%s%s%d of %g Gb/s", text, first ? " and " : "", end - first,
				   mbps / 1000.0);
	}
	return text;
}

static void take_facts(struct site *site, struct site_host *host, const struct json_object *answer)
{
	const char *provider = json_text(answer, "provider"), *rails = describe_rails(host);
	/* Other fabrics are named for their subnet. */
	const char *fabric = strcmp(provider, "efa") == 0 ? json_text(answer, "fabric") : "";

	for (size_t i = 0; i < LENGTH(versions); i++)
		add_fact(site, host, versions[i].name, json_text(answer, versions[i].key),
			 versions[i].is_minor);
	add_fact(site, host, "the fabric", fabric, false);
	add_fact(site, host, "the set of rails", rails, false);
	take_settings(site, host, json_field(answer, "settings"));
	host->kind =
		text_format("%s/%s/%s/%s/%s/%s", json_text(answer, "version"), provider, fabric,
			    json_text(answer, "protocol"), json_text(answer, "instance"), rails);
}

static void take_finding(struct site *site, struct site_host *host,
			 const struct json_object *finding)
{
	const char *severity = json_text(finding, "severity");
	struct remark remark = { .id = text_keep(json_text(finding, "id")),
				 .seen = text_keep(json_text(finding, "seen")),
				 .fix = text_keep(json_text(finding, "fix")),
				 .severity = SEVERITY_ERROR,
				 .rule = DRAIN_UNLESS_ALL };

	if (strcmp(remark.id, "loopback-failed") == 0)
		return; /* It becomes a dead NIC. */
	if (!*remark.id) {
		remark.id = "no-answer";
		remark.seen = "a finding in its report cannot be read.";
		remark.fix = "run weft doctor there.";
	} else if (strcmp(severity, "note") == 0) {
		remark.severity = SEVERITY_NOTE;
		remark.rule = DRAIN_NEVER;
	} else if (strcmp(severity, "warning") == 0) {
		remark.severity = SEVERITY_WARNING;
		remark.rule = DRAIN_UNLESS_MOST;
	}
	remarks_add(site, host, remark);
}

/* A doctor that lists no addresses is of a release that cannot run in pairs. */
static void take_version(struct site *site, struct site_host *host,
			 const struct json_object *answer)
{
	const char *version = json_text(answer, "version");
	bool is_able = has_array(answer, "addresses");

	/* After these two findings, a trial would crash in the same way. */
	host->can_pair = is_able && host->rail_count &&
			 !intake_find_finding(answer, "fatal-variable", NULL) &&
			 !intake_find_finding(answer, "check-died", NULL);
	if (is_able && strcmp(version, PACKAGE_VERSION) == 0)
		return;
	remarks_add(site, host,
		    (struct remark){
			    .id = "other-version",
			    .seen = text_format(
				    "the doctor there is of weft %.32s%s, and this command of %s.",
				    version, is_able ? "" : ", which cannot run in pairs",
				    PACKAGE_VERSION),
			    .fix = "install one release everywhere, or name it with --weft.",
			    .severity = SEVERITY_WARNING });
}

void intake_take_answer(void *context, const struct fleet_answer *answer)
{
	struct site *site = context;
	struct site_host *host = &site->hosts[answer->host];
	struct json_object *found = intake_find_report(answer, &host->silence);
	const struct json_object *findings = json_field(found, "findings");

	if (!found)
		return;
	host->has_answered = true;
	site->answered++;
	take_rails(host, found);
	take_addresses(host, json_field(found, "addresses"));
	take_facts(site, host, found);
	take_version(site, host, found);
	for (size_t i = 0; i < MIN(json_length(findings), MAX_ENTRIES); i++)
		take_finding(site, host, json_at(findings, i));
	json_object_put(found);
}
