#include "base/settings.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/environment.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/ofi_variables.h"
#include "base/parse.h"
#include "base/text.h"

#define PREFIX "WEFT_"

struct setting {
	const char *name, *default_value, *meaning;
	size_t offset;
	bool (*parse)(const char *text, uint64_t *value); /* NULL if the field holds text */
	uint64_t least, most; /* of the value, or of the text's length */
	const char *accepted;
};

static const char *const protocol_names[] = { "auto", "write", "tagged" };

const char *protocol_name(unsigned int protocol)
{
	return protocol < LENGTH(protocol_names) ? protocol_names[protocol] : "unknown";
}

static const char *const signal_way_names[] = { "auto", "dmabuf", "gdrcopy", "loopback" };

const char *signal_way_name(enum signal_way way)
{
	return signal_way_names[way];
}

static bool parse_name(const char *text, const char *const *names, size_t count, uint64_t *index)
{
	for (*index = 0; *index < count; ++*index)
		if (parse_is_word(text, names[*index]))
			return true;
	return false;
}

static bool parse_protocol(const char *text, uint64_t *protocol)
{
	return parse_name(text, protocol_names, LENGTH(protocol_names), protocol);
}

static bool parse_signal_way(const char *text, uint64_t *way)
{
	return parse_name(text, signal_way_names, LENGTH(signal_way_names), way);
}

static bool parse_auto(const char *text, uint64_t *value)
{
	*value = SETTING_AUTO;
	return parse_is_word(text, "auto");
}

static bool parse_switch_or_auto(const char *text, uint64_t *on)
{
	return parse_auto(text, on) || parse_switch(text, on);
}

static bool parse_latency(const char *text, uint64_t *us)
{
	return parse_auto(text, us) || (parse_microseconds(text, us) && *us <= MAX_LATENCY_US);
}

static bool parse_abort_timeout(const char *text, uint64_t *seconds)
{
	return parse_auto(text, seconds) || (parse_number(text, seconds) && *seconds <= 86400);
}

#define FIELD(field) offsetof(struct settings, field)
#define SWITCH(field) FIELD(field), parse_switch, 0, 1, "0 or 1"
#define TEXT(field) FIELD(field), NULL, 0, sizeof(((struct settings *)0)->field) - 1

static const struct setting table[] = {
	{ "WEFT_PROTOCOL", "auto", "How messages travel", FIELD(protocol), parse_protocol,
	  PROTOCOL_AUTO, PROTOCOL_TAGGED, "auto, write or tagged" },
	{ "WEFT_MAX_RAILS", "8", "Use at most this many of a GPU's NICs", FIELD(max_rails),
	  parse_number, 1, MAX_RAILS, "a number from 1 to 8" },
	{ "WEFT_MAX_LANES", "32",
	  "Communicators per device with endpoints of their own, on efa-direct", FIELD(max_lanes),
	  parse_number, 1, 4096, "a number from 1 to 4096" },
	{ "WEFT_EAGER_MAX", "8KiB", "Largest message that may leave before its receive is posted",
	  FIELD(eager_max), parse_size, 0, MAX_EAGER, "a size from 0 to 8KiB" },
	{ "WEFT_STRIPE_MIN", "32KiB", "Smallest part of a message that gets a rail of its own",
	  FIELD(stripe_min), parse_size, ORDERED_LINE, MAX_MESSAGE, "a size from 128 to 1GiB" },
	{ "WEFT_DMABUF", "1", "Register GPU memory by dma-buf where that works", SWITCH(dmabuf) },
	{ "WEFT_SIGNALS", "auto", "How the signals of one-sided operations reach a GPU",
	  FIELD(signals), parse_signal_way, SIGNALS_AUTO, SIGNALS_BY_LOOPBACK,
	  "auto, dmabuf, gdrcopy or loopback" },
	{ "WEFT_FLUSH", "1", "Flush received data into the GPU when NCCL asks", SWITCH(flush) },
	{ "WEFT_CONTROL_PRIORITY", "1", "Send control messages in EFA's low-latency class",
	  SWITCH(control_priority) },
	{ "WEFT_TCP_EXCLUDE", "lo,docker*", "Interfaces that tcp uses only if there is no other",
	  TEXT(tcp_exclude), "a list of at most 255 characters" },
	{ "WEFT_INSTANCE", "", "The instance type to assume, in place of the DMI product name",
	  TEXT(instance), "a name of at most 63 characters" },
	{ "WEFT_NEAR_NICS_ONLY", "auto", "Leave out the NICs that share no PCI switch with a GPU",
	  FIELD(near_nics_only), parse_switch_or_auto, 0, SETTING_AUTO, "auto, 0 or 1" },
	{ "WEFT_EXPECT_GPUDIRECT", "auto", "Warn if GPU data must pass through host memory",
	  FIELD(expect_gpudirect), parse_switch_or_auto, 0, SETTING_AUTO, "auto, 0 or 1" },
	{ "WEFT_LATENCY", "auto", "The latency that NCCL's cost model is told", FIELD(latency_us),
	  parse_latency, 0, SETTING_AUTO, "auto, or microseconds from 0 to 1000000" },
	{ "WEFT_TUNER", "1", "Choose NCCL's algorithm and protocol from a table", SWITCH(tuner) },
	{ "WEFT_TUNER_FILE", "", "A site's own table for the tuner", TEXT(tuner_path),
	  "a path of at most 1023 characters" },
	{ "WEFT_COMPARE", "1", "Compare NCCL's settings with each peer's", SWITCH(compare) },
	{ "WEFT_FALLBACK", "0", "Let NCCL use another network if the job's NICs are unusable",
	  SWITCH(fallback) },
	{ "WEFT_FAILOVER", "0", "Survive the loss of a rail", SWITCH(failover) },
	{ "WEFT_RMA", "auto",
	  "Offer NCCL one-sided operations; auto, if the NIC reaches its memory", FIELD(rma),
	  parse_switch_or_auto, 0, SETTING_AUTO, "auto, 0 or 1" },
	{ "WEFT_PROBE_INTERVAL", "1",
	  "Seconds between keepalives to a peer that is waited for; 0 for none",
	  FIELD(keepalive_interval), parse_number, 0, 86400, "a number from 0 to 86400" },
	{ "WEFT_PATIENCE", "60", "Seconds without progress before a warning; 0 for never",
	  FIELD(patience), parse_number, 0, 86400, "a number from 0 to 86400" },
	{ "WEFT_PEER_TIMEOUT", "300",
	  "Seconds that a peer which is waited for may stay silent; 0 for ever",
	  FIELD(peer_timeout), parse_number, 0, 86400, "a number from 0 to 86400" },
	{ "WEFT_EXIT_ON_ERROR", "auto",
	  "End the process after a network error; auto, if NCCL drops it", FIELD(exit_on_error),
	  parse_switch_or_auto, 0, SETTING_AUTO, "auto, 0 or 1" },
	{ "WEFT_ABORT_TIMEOUT", "auto",
	  "Seconds that a program has to abort after NCCL drops an error", FIELD(abort_timeout),
	  parse_abort_timeout, 1, SETTING_AUTO, "auto, or a number from 1 to 86400" },
};

size_t settings_count(void)
{
	return LENGTH(table);
}

/* Returns the OFI_NCCL_* variable that should have given the value but is bad, if there is one. */
static const struct ofi_variable *look_up(const struct setting *setting,
					  struct setting_report *report)
{
	const char *own = environment_get(setting->name);

	*report = (struct setting_report){
		.name = setting->name,
		.meaning = setting->meaning,
		.accepted = setting->accepted,
		.default_value = setting->default_value,
		.value = own ? own : setting->default_value,
		.source = own ? setting->name : NULL,
	};
	for (const struct ofi_variable *ofi = ofi_variables; ofi->name && !report->source; ofi++) {
		const char *text = environment_get(ofi->name);

		if (!text || strcmp(ofi->setting, setting->name) != 0)
			continue;

		const char *value = ofi->translate(text, report->translated);

		if (!value)
			return ofi;
		if (*value) {
			report->value = value;
			report->source = ofi->name;
		}
	}
	return NULL;
}

void settings_report(size_t index, struct setting_report *report)
{
	look_up(&table[index], report);
}

static bool store(const struct setting *setting, const char *text, struct settings *settings)
{
	void *field = (char *)settings + setting->offset;
	uint64_t *value = field;

	if (!setting->parse)
		return parse_text(text, field, setting->most + 1);
	return setting->parse(text, value) && *value >= setting->least && *value <= setting->most;
}

static bool load(const struct setting *setting, struct settings *settings)
{
	struct setting_report report;
	const struct ofi_variable *bad = look_up(setting, &report);

	if (!bad && store(setting, report.value, settings))
		return true;

	const char *name = bad ? bad->name : report.source;

	log_warn("%s=\"%.64s\" is not valid. Fix: set it to %s, or unset it.", name,
		 bad ? environment_get(name) : report.value,
		 bad ? bad->accepted : setting->accepted);
	store(setting, setting->default_value, settings);
	return false;
}

enum status settings_load(struct settings *settings)
{
	enum status status = STATUS_OK;

	for (size_t i = 0; i < LENGTH(table); i++)
		if (!load(&table[i], settings))
			status = STATUS_USAGE;
	settings->tuner_file = settings->tuner_path[0] ? settings->tuner_path : NULL;
	return status;
}

/* Words are often swapped or left out, so each whole word of the setting counts for it too. */
static long remoteness(const char *name, const char *setting)
{
	long score = (long)text_distance(name, setting);

	for (const char *word = setting + strlen(PREFIX); *word; word += *word == '_') {
		size_t length = strcspn(word, "_");

		if (memmem(name, strlen(name), word, length))
			score -= 2 * (long)length;
		word += length;
	}
	return score;
}

static void review_own(const char *name)
{
	const struct setting *nearest = table;

	for (size_t i = 0; i < LENGTH(table); i++) {
		if (!strcmp(name, table[i].name))
			return;
		if (remoteness(name, table[i].name) < remoteness(name, nearest->name))
			nearest = &table[i];
	}
	log_warn("%s is not a setting, and has no effect. The nearest one is %s.", name,
		 nearest->name);
}

static void review_ofi(const char *name)
{
	bool is_honoured = false;

	for (size_t i = 0; i < LENGTH(table); i++) {
		struct setting_report report;

		if (!ofi_variable_governs(name, table[i].name))
			continue;
		is_honoured = true;
		look_up(&table[i], &report);
		if (report.source && !strcmp(report.source, name))
			log_note("%s is taken as %s=%.64s.", name, report.name, report.value);
		else if (report.source)
			log_note("%s gives way to %s.", name, report.source);
	}
	if (!is_honoured)
		log_note("%s has no effect on weft.", name);
}

void settings_review_names(void)
{
	for (char **entry = environ; entry && *entry; entry++) {
		size_t length = strcspn(*entry, "=");
		char name[TEXT_MAX_COMPARED + 1];

		if (!(*entry)[length] || parse_is_word(*entry + length + 1, ""))
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)MIN(length, sizeof(name)), *entry);
		if (!strncasecmp(name, PREFIX, strlen(PREFIX)))
			review_own(name);
		else if (!strncmp(name, OFI_PREFIX, strlen(OFI_PREFIX)))
			review_ofi(name);
	}
}
