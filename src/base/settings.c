#include "base/settings.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/parse.h"

struct setting {
	const char *name;
	size_t offset;
	bool (*parse)(const char *text, uint64_t *value);
	uint64_t least, most, fallback;
	const char *accepted;
};

static const char *const protocol_names[] = { "auto", "write", "tagged" };

const char *protocol_name(unsigned int protocol)
{
	return protocol < LENGTH(protocol_names) ? protocol_names[protocol] : "unknown";
}

static bool parse_protocol(const char *text, uint64_t *protocol)
{
	for (*protocol = 0; *protocol < LENGTH(protocol_names); ++*protocol)
		if (parse_is_word(text, protocol_names[*protocol]))
			return true;
	return false;
}

#define FIELD(name) offsetof(struct settings, name)

static const struct setting table[] = {
	{ "WEFT_PROTOCOL", FIELD(protocol), parse_protocol, PROTOCOL_AUTO, PROTOCOL_TAGGED,
	  PROTOCOL_AUTO, "auto, write or tagged" },
	{ "WEFT_MAX_RAILS", FIELD(max_rails), parse_number, 1, MAX_RAILS, MAX_RAILS,
	  "a number from 1 to 8" },
	{ "WEFT_MAX_LANES", FIELD(max_lanes), parse_number, 1, 4096, 32,
	  "a number from 1 to 4096" },
	{ "WEFT_EAGER_MAX", FIELD(eager_max), parse_size, 0, MAX_EAGER, MAX_EAGER,
	  "a size from 0 to 8KiB" },
	{ "WEFT_STRIPE_MIN", FIELD(stripe_min), parse_size, ORDERED_LINE, MAX_MESSAGE, 128 << 10,
	  "a size from 128 to 1GiB" },
	{ "WEFT_DMABUF", FIELD(dmabuf), parse_switch, 0, 1, 1, "0 or 1" },
	{ "WEFT_TUNER", FIELD(tuner), parse_switch, 0, 1, 1, "0 or 1" },
};

static bool load(const struct setting *setting, uint64_t *value)
{
	const char *text = getenv(setting->name);

	if (!text || parse_is_word(text, "")) {
		*value = setting->fallback;
		return true;
	}
	if (setting->parse(text, value) && *value >= setting->least && *value <= setting->most)
		return true;
	log_warn("%s=\"%.64s\" is not valid. Fix: set it to %s, or unset it.", setting->name, text,
		 setting->accepted);
	return false;
}

enum status settings_load(struct settings *settings)
{
	enum status status = STATUS_OK;

	for (size_t i = 0; i < LENGTH(table); i++)
		if (!load(&table[i], (uint64_t *)((char *)settings + table[i].offset)))
			status = STATUS_USAGE;
	settings->tuner_file = getenv("WEFT_TUNER_FILE");
	if (settings->tuner_file && !*settings->tuner_file)
		settings->tuner_file = NULL;
	return status;
}
