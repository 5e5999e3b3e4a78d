#include "base/ofi_variables.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/bounds.h"
#include "base/macros.h"
#include "base/parse.h"

static const char *within(uint64_t value, uint64_t least, uint64_t most, char *number)
{
	snprintf(number, OFI_NUMBER_SIZE, "%" PRIu64, MIN(MAX(value, least), most));
	return number;
}

static const char *unchanged(const char *text, char *number)
{
	return text;
}

/* Any number is a truth value there. */
static const char *same_switch(const char *text, char *number)
{
	uint64_t on;

	if (parse_switch(text, &on) || parse_number(text, &on))
		return on ? "1" : "0";
	return parse_is_word(text, "-1") ? "1" : NULL;
}

static const char *opposite_switch(const char *text, char *number)
{
	const char *on = same_switch(text, number);

	return !on ? NULL : *on == '1' ? "0" : "1";
}

/* Left on, the check still depends on the instance type. */
static const char *check_turned_off(const char *text, char *number)
{
	const char *on = opposite_switch(text, number);

	return on && *on == '1' ? "" : on;
}

static const char *protocol(const char *text, char *number)
{
	if (parse_is_word(text, "RDMA"))
		return "write";
	return parse_is_word(text, "SENDRECV") ? "tagged" : NULL;
}

static const char *rails(const char *text, char *number)
{
	uint64_t count;

	if (!parse_number(text, &count))
		return NULL;
	return count ? within(count, 1, MAX_RAILS, number) : "";
}

/* The tuner's figures were measured with all rails. A bad count is reported by the row above. */
static const char *tuner_under_rails(const char *text, char *number)
{
	const char *count = rails(text, number);

	return count && *count ? "0" : "";
}

static const char *tuner_type(const char *text, char *number)
{
	if (parse_is_word(text, "INTERNAL"))
		return "0";
	return parse_is_word(text, "REGION") || parse_is_word(text, "MODEL") ? "1" : NULL;
}

static const char *eager_size(const char *text, char *number)
{
	uint64_t size;

	if (parse_is_word(text, "-1"))
		return "0";
	return parse_size(text, &size) ? within(size, 0, MAX_EAGER, number) : NULL;
}

static const char *stripe_size(const char *text, char *number)
{
	uint64_t size;

	return parse_size(text, &size) ? within(size, ORDERED_LINE, MAX_MESSAGE, number) : NULL;
}

static const char *latency(const char *text, char *number)
{
	uint64_t us;

	if (parse_is_word(text, "-1"))
		return "";
	return parse_microseconds(text, &us) ? within(us, 0, MAX_LATENCY_US, number) : NULL;
}

static const char *platform(const char *text, char *number)
{
	if (parse_is_word(text, "Default"))
		return "unknown";
	return parse_is_word(text, "AWS") ? "" : NULL;
}

#define SWITCH "0 or 1"

const struct ofi_variable ofi_variables[] = {
	{ "OFI_NCCL_PROTOCOL", "WEFT_PROTOCOL", protocol, "RDMA or SENDRECV" },
	{ "OFI_NCCL_FORCE_NUM_RAILS", "WEFT_MAX_RAILS", rails, "a number, 0 for all rails" },
	{ "OFI_NCCL_FORCE_NUM_RAILS", "WEFT_TUNER", tuner_under_rails, NULL },
	{ "OFI_NCCL_TUNER_TYPE", "WEFT_TUNER", tuner_type, "REGION, MODEL or INTERNAL" },
	{ "OFI_NCCL_EAGER_MAX_SIZE", "WEFT_EAGER_MAX", eager_size, "a size, or -1 for none" },
	{ "OFI_NCCL_MIN_STRIPE_SIZE", "WEFT_STRIPE_MIN", stripe_size, "a size" },
	{ "OFI_NCCL_DISABLE_DMABUF", "WEFT_DMABUF", opposite_switch, SWITCH },
	{ "OFI_NCCL_GDR_FLUSH_DISABLE", "WEFT_FLUSH", opposite_switch, SWITCH },
	{ "OFI_NCCL_USE_LOW_LATENCY_TC", "WEFT_CONTROL_PRIORITY", same_switch, SWITCH },
	{ "OFI_NCCL_EXCLUDE_TCP_IF", "WEFT_TCP_EXCLUDE", unchanged, NULL },
	{ "OFI_NCCL_PLATFORM", "WEFT_INSTANCE", platform, "AWS or Default" },
	{ "OFI_NCCL_FORCE_PRODUCT_NAME", "WEFT_INSTANCE", unchanged, NULL },
	{ "OFI_NCCL_SKIP_NICS_WITHOUT_ACCEL_AT_SAME_PCI_LEVEL", "WEFT_NEAR_NICS_ONLY", same_switch,
	  SWITCH },
	{ "OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK", "WEFT_EXPECT_GPUDIRECT", check_turned_off,
	  SWITCH },
	{ "OFI_NCCL_NET_LATENCY", "WEFT_LATENCY", latency, "a number of microseconds" },
	{ "OFI_NCCL_ABORT_ON_ERROR", "WEFT_EXIT_ON_ERROR", same_switch, SWITCH },
	{ 0 },
};

bool ofi_variable_governs(const char *name, const char *setting)
{
	for (const struct ofi_variable *row = ofi_variables; row->name; row++)
		if (!strcmp(row->name, name) && !strcmp(row->setting, setting))
			return true;
	return false;
}
