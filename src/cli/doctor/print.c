#include "cli/doctor/print.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cli/doctor/inventory.h"
#include "cli/doctor/report.h"
#include "cli/json.h"
#include "cli/terminal.h"

static const struct {
	const char *name;
	enum colour colour;
} severities[] = {
	[SEVERITY_NOTE] = { "note", COLOUR_STRONG },
	[SEVERITY_WARNING] = { "warning", COLOUR_WARNING },
	[SEVERITY_ERROR] = { "error", COLOUR_BAD },
};

static const char *const verdicts[] = { "untried", "passed", "failed" };

static void print_fact(const char *label, const char *value)
{
	char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s", value);
	text_mask_controls(text);
	if (text[0])
		printf("%-11s%s\n", label, text);
}

static void print_rail(const struct rail_result *rail)
{
	printf("  %s (device %d, %g Gb/s): loopback %s", rail->name, rail->device,
	       rail->speed / 1000.0, verdicts[rail->loopback]);
	if (rail->wire == VERDICT_PASSED)
		printf(", %.3g Gb/s with the peer", rail->wire_speed / 1000.0);
	else if (rail->wire == VERDICT_FAILED)
		printf(", no way to the peer");
	putchar('\n');
}

static void print_one_sided(void)
{
	if (!report->offers_one_sided)
		printf("One-sided: not offered, as %s\n", report->why_no_one_sided);
	else if (!report->has_gpudirect)
		print_fact("One-sided:", "offered, for host memory only");
	else if (!report->signal_way[0])
		print_fact("One-sided:", "offered");
	else
		printf("One-sided: offered, and signals reach the GPU by %s\n", report->signal_way);
	if (report->ways_passed_over[0])
		printf("  %s\n", report->ways_passed_over);
}

/* Findings in a row that have one fix, as of each card of a host, share its line. */
static void print_findings(void)
{
	const struct entry *first = report->entries, *end = first + report->entry_count;

	for (const struct entry *entry = first; entry < end; entry++) {
		const struct finding_kind *kind = &finding_kinds[entry->finding];

		if (entry == first || strcmp(entry[-1].fix, entry->fix) != 0)
			putchar('\n');
		printf("%s%s%s [%s]: %s\n", terminal_colour(severities[kind->severity].colour),
		       severities[kind->severity].name, terminal_colour(COLOUR_PLAIN), kind->id,
		       entry->seen);
		if (entry + 1 == end || strcmp(entry[1].fix, entry->fix) != 0)
			printf("  Fix: %s\n", entry->fix);
	}
}

void print_report_as_text(void)
{
	printf("%s on %s\n\n", PACKAGE_STRING, text_of_host().text);
	print_fact("Instance:", report->instance);
	print_fact("NCCL:", report_nccl_version().text);
	print_fact("Plugin:", report->plugin);
	print_fact("libfabric:", report->libfabric);
	print_fact("", report->libfabric_path);
	print_fact("Peer:", report->peer);
	if (report->provider[0])
		printf("Provider:  %s, fabric %s, protocol %s, %s GPUDirect\n", report->provider,
		       report->fabric, report->protocol,
		       report->has_gpudirect ? "with" : "without");
	for (int i = 0; i < report->rail_count; i++)
		print_rail(&report->rails[i]);
	if (report->provider[0])
		print_one_sided();
	print_findings();
	if (report->problems)
		printf("\n%s%d problem%s found.%s\n", terminal_colour(COLOUR_BAD), report->problems,
		       report->problems == 1 ? "" : "s", terminal_colour(COLOUR_PLAIN));
	else
		printf("\n%sNo problem found.%s\n", terminal_colour(COLOUR_GOOD),
		       terminal_colour(COLOUR_PLAIN));
}

static void write_rail(struct json *json, const struct rail_result *rail)
{
	json_begin_object(json, NULL);
	json_string(json, "name", rail->name);
	json_integer(json, "device", rail->device);
	json_integer(json, "speed_mbps", rail->speed);
	json_string(json, "loopback", verdicts[rail->loopback]);
	json_string(json, "wire", verdicts[rail->wire]);
	json_integer(json, "wire_mbps", rail->wire_speed);
	json_end_object(json);
}

static void write_finding(struct json *json, const struct entry *entry)
{
	const struct finding_kind *kind = &finding_kinds[entry->finding];

	json_begin_object(json, NULL);
	json_string(json, "id", kind->id);
	json_string(json, "severity", severities[kind->severity].name);
	json_string(json, "seen", entry->seen);
	json_string(json, "fix", entry->fix);
	json_end_object(json);
}

void print_report_as_json(void)
{
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_boolean(&json, "healthy", !report->problems);
	json_optional_string(&json, "host", text_of_host().text);
	json_optional_string(&json, "peer", report->peer);
	json_optional_string(&json, "instance", report->instance);
	json_optional_string(&json, "nccl", report_nccl_version().text);
	json_optional_string(&json, "plugin", report->plugin);
	json_optional_string(&json, "libfabric", report->libfabric);
	json_optional_string(&json, "libfabric_path", report->libfabric_path);
	json_optional_string(&json, "provider", report->provider);
	json_optional_string(&json, "fabric", report->fabric);
	json_optional_string(&json, "protocol", report->protocol);
	json_boolean(&json, "gpudirect", report->has_gpudirect);
	json_boolean(&json, "one_sided", report->offers_one_sided);
	json_optional_string(&json, "one_sided_obstacle", report->why_no_one_sided);
	json_optional_string(&json, "signals", report->signal_way);
	json_optional_string(&json, "signals_passed_over", report->ways_passed_over);
	inventory_write(&json);
	json_begin_array(&json, "rails");
	for (int i = 0; i < report->rail_count; i++)
		write_rail(&json, &report->rails[i]);
	json_end_array(&json);
	json_begin_array(&json, "findings");
	for (int i = 0; i < report->entry_count; i++)
		write_finding(&json, &report->entries[i]);
	json_end_array(&json);
	json_end_object(&json);
}
