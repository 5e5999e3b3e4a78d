#include "cli/doctor/report.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define FIX " Fix: "

struct report *report;

int report_create(void)
{
	report = shared_memory_allocate(sizeof(*report));
	return report ? 0 : -1;
}

static void add(enum finding finding, const char *seen, size_t length, const char *fix)
{
	report->problems += finding_kinds[finding].severity != SEVERITY_NOTE;
	if (report->entry_count == MAX_ENTRIES)
		return;

	struct entry *entry = &report->entries[report->entry_count];

	entry->finding = finding;
	snprintf(entry->seen, sizeof(entry->seen), "%.*s", (int)length, seen);
	snprintf(entry->fix, sizeof(entry->fix), "%s", fix ? fix : finding_kinds[finding].fix);
	text_mask_controls(entry->seen); /* It quotes users and peers. */
	report->entry_count++;
}

void report_add(enum finding finding, const char *format, ...)
{
	char seen[LOG_MAX_TEXT];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(seen, sizeof(seen), format, arguments);
	va_end(arguments);
	add(finding, seen, strlen(seen), NULL);
}

void report_add_logged(enum finding finding, const char *message)
{
	const char *fix = strstr(message, FIX);

	add(finding, message, fix ? (size_t)(fix - message) : strlen(message),
	    fix ? fix + strlen(FIX) : NULL);
}

bool report_has(enum finding finding)
{
	for (int i = 0; i < report->entry_count; i++)
		if (report->entries[i].finding == finding)
			return true;
	return false;
}

struct version_text report_nccl_version(void)
{
	struct version_text result = { "" };
	int version = report->nccl_version;
	int major_unit = version < 10000 ? 1000 : 10000; /* It grew with 2.9. */

	if (version)
		snprintf(result.text, sizeof(result.text), "%d.%d.%d", version / major_unit,
			 version % major_unit / 100, version % 100);
	return result;
}
