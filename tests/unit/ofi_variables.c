#include "base/ofi_variables.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/settings.h"
#include "unit/unit.h"

static struct settings settings;

/* Whether the environment is valid, and gives the setting this value from this source. */
static bool is_now(const char *name, const char *value, const char *source)
{
	struct setting_report report = { 0 };

	for (size_t i = 0; i < settings_count() && (!i || strcmp(report.name, name) != 0); i++)
		settings_report(i, &report);
	return !settings_load(&settings) && report.name && !strcmp(report.name, name) &&
	       !strcmp(report.value, value) &&
	       (source ? report.source && !strcmp(report.source, source) : !report.source);
}

UNIT_TEST(old_variables_become_settings)
{
	static const char *const rows[][4] = {
		{ "OFI_NCCL_PROTOCOL", " rdma\r", "WEFT_PROTOCOL", "write" },
		{ "OFI_NCCL_PROTOCOL", "SENDRECV", "WEFT_PROTOCOL", "tagged" },
		{ "OFI_NCCL_FORCE_NUM_RAILS", "2", "WEFT_MAX_RAILS", "2" },
		{ "OFI_NCCL_FORCE_NUM_RAILS", "32", "WEFT_MAX_RAILS", "8" },
		{ "OFI_NCCL_FORCE_NUM_RAILS", "2", "WEFT_TUNER", "0" },
		{ "OFI_NCCL_TUNER_TYPE", "Internal", "WEFT_TUNER", "0" },
		{ "OFI_NCCL_TUNER_TYPE", "MODEL", "WEFT_TUNER", "1" },
		{ "OFI_NCCL_EAGER_MAX_SIZE", "-1", "WEFT_EAGER_MAX", "0" },
		{ "OFI_NCCL_EAGER_MAX_SIZE", "4k", "WEFT_EAGER_MAX", "4096" },
		{ "OFI_NCCL_EAGER_MAX_SIZE", "65536", "WEFT_EAGER_MAX", "8192" },
		{ "OFI_NCCL_MIN_STRIPE_SIZE", "0", "WEFT_STRIPE_MIN", "128" },
		{ "OFI_NCCL_MIN_STRIPE_SIZE", "8 GiB", "WEFT_STRIPE_MIN", "1073741824" },
		{ "OFI_NCCL_DISABLE_DMABUF", "True", "WEFT_DMABUF", "0" },
		{ "OFI_NCCL_DISABLE_DMABUF", "0", "WEFT_DMABUF", "1" },
		{ "OFI_NCCL_GDR_FLUSH_DISABLE", "2", "WEFT_FLUSH", "0" },
		{ "OFI_NCCL_USE_LOW_LATENCY_TC", "off", "WEFT_CONTROL_PRIORITY", "0" },
		{ "OFI_NCCL_EXCLUDE_TCP_IF", "lo,eth1", "WEFT_TCP_EXCLUDE", "lo,eth1" },
		{ "OFI_NCCL_PLATFORM", "default", "WEFT_INSTANCE", "unknown" },
		{ "OFI_NCCL_FORCE_PRODUCT_NAME", "p5.48xlarge", "WEFT_INSTANCE", "p5.48xlarge" },
		{ "OFI_NCCL_SKIP_NICS_WITHOUT_ACCEL_AT_SAME_PCI_LEVEL", "1", "WEFT_NEAR_NICS_ONLY",
		  "1" },
		{ "OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK", "1", "WEFT_EXPECT_GPUDIRECT", "0" },
		{ "OFI_NCCL_NET_LATENCY", "150.0", "WEFT_LATENCY", "150" },
		{ "OFI_NCCL_ABORT_ON_ERROR", "ON", "WEFT_EXIT_ON_ERROR", "1" },
	};

	for (size_t i = 0; i < LENGTH(rows); i++) {
		setenv(rows[i][0], rows[i][1], 1);
		unit_expect(is_now(rows[i][2], rows[i][3], rows[i][0]), rows[i][0], __FILE__,
			    __LINE__);
		unsetenv(rows[i][0]);
	}
}

UNIT_TEST(old_defaults_leave_the_settings_alone)
{
	setenv("OFI_NCCL_FORCE_NUM_RAILS", "0", 1);
	setenv("OFI_NCCL_PLATFORM", "AWS", 1);
	EXPECT(is_now("WEFT_MAX_RAILS", "8", NULL) && is_now("WEFT_TUNER", "1", NULL));
	EXPECT(is_now("WEFT_INSTANCE", "", NULL));
	unsetenv("OFI_NCCL_FORCE_NUM_RAILS");
	unsetenv("OFI_NCCL_PLATFORM");
}

UNIT_TEST(own_setting_wins_even_over_a_bad_old_one)
{
	setenv("OFI_NCCL_PROTOCOL", "pigeon", 1);
	setenv("WEFT_PROTOCOL", "write", 1);
	EXPECT(is_now("WEFT_PROTOCOL", "write", "WEFT_PROTOCOL"));
	EXPECT(settings.protocol == PROTOCOL_WRITE);
	settings_review_names();
	EXPECT(!strcmp(unit_note(), "OFI_NCCL_PROTOCOL gives way to WEFT_PROTOCOL."));
	unsetenv("WEFT_PROTOCOL");
	unsetenv("OFI_NCCL_PROTOCOL");
}

UNIT_TEST(bad_old_variable_is_named_with_what_it_accepts)
{
	char junk[300] = "";

	memset(junk, '?', sizeof(junk) - 1);
	for (const struct ofi_variable *row = ofi_variables; row->name; row++) {
		setenv(row->name, junk, 1);
		EXPECT(settings_load(&settings) == STATUS_USAGE);
		EXPECT(strstr(unit_warning(), row->name) && !strstr(unit_warning(), "(null)"));
		EXPECT(!row->accepted || strstr(unit_warning(), row->accepted));
		unsetenv(row->name);
	}
}

UNIT_TEST(any_other_old_variable_is_noted_and_harmless)
{
	setenv("OFI_NCCL_RDMA_MIN_POSTED_BOUNCE_BUFFERS", "anything", 1);
	settings_review_names();
	EXPECT(strstr(unit_note(), "POSTED_BOUNCE_BUFFERS has no effect"));
	EXPECT(!settings_load(&settings) && !unit_warning()[0]);
	unsetenv("OFI_NCCL_RDMA_MIN_POSTED_BOUNCE_BUFFERS");
}

static void expect_row(const char *path, const char *start)
{
	FILE *document = fopen(path, "re");
	bool found = false;

	for (char line[1024]; document && !found && fgets(line, sizeof(line), document);)
		found = !strncmp(line, start, strlen(start));
	unit_expect(found, start, path, 1);
	if (document)
		fclose(document);
}

UNIT_TEST(documents_agree_with_the_tables)
{
	char row[256];

	for (size_t i = 0; i < settings_count(); i++) {
		struct setting_report report;

		settings_report(i, &report);
		snprintf(row, sizeof(row),
			 report.default_value[0] ? "| `%s` | `%s` |" : "| `%s` | |", report.name,
			 report.default_value);
		expect_row(DOCS "/settings.md", row);
	}
	for (const struct ofi_variable *ofi = ofi_variables; ofi->name; ofi++) {
		snprintf(row, sizeof(row), "| `%s` | `%s` |", ofi->name + strlen(OFI_PREFIX),
			 ofi->setting);
		expect_row(DOCS "/migrating.md", row);
	}
}
