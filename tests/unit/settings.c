#include "base/settings.h"

#include <stdlib.h>
#include <string.h>

#include "base/environment.h"
#include "base/macros.h"
#include "base/parse.h"
#include "platform/instance.h"
#include "platform/protocols.h"
#include "unit/unit.h"

UNIT_TEST(sizes_are_read_as_people_type_them)
{
	static const char *const good[] = {
		"8192", "8k", "8K", " 8 KiB ", "8kb", "8192B", "8k\r\n"
	};
	static const char *const bad[] = {
		"", "k", "-1", "1.5k", "8 k b", "0x10", "18446744073709551616", "17179869184G",
	};
	uint64_t size;

	for (size_t i = 0; i < LENGTH(good); i++)
		EXPECT(parse_size(good[i], &size) && size == 8192);
	for (size_t i = 0; i < LENGTH(bad); i++)
		EXPECT(!parse_size(bad[i], &size));
	EXPECT(parse_size("3 GiB", &size) && size == UINT64_C(3) << 30);
}

UNIT_TEST(switches_are_read_as_people_type_them)
{
	uint64_t on;

	EXPECT(parse_switch(" ON ", &on) && on == 1);
	EXPECT(parse_switch("False", &on) && on == 0);
	EXPECT(!parse_switch("2", &on) && !parse_switch("onward", &on));
}

static enum status load_with(const char *name, const char *value, struct settings *settings)
{
	setenv(name, value, 1);

	enum status status = settings_load(settings);

	unsetenv(name);
	return status;
}

UNIT_TEST(bad_setting_is_named_with_what_is_accepted)
{
	struct settings settings;

	EXPECT(load_with("WEFT_PROTOCOL", " Tagged", &settings) == STATUS_OK);
	EXPECT(settings.protocol == PROTOCOL_TAGGED);
	EXPECT(load_with("WEFT_MAX_RAILS", "", &settings) == STATUS_OK && settings.max_rails == 8);
	EXPECT(load_with("WEFT_MAX_RAILS", "0", &settings) == STATUS_USAGE);
	EXPECT(load_with("WEFT_MAX_RAILS", "9", &settings) == STATUS_USAGE);
	EXPECT(strstr(unit_warning(), "WEFT_MAX_RAILS=\"9\"") && strstr(unit_warning(), "1 to 8"));
}

UNIT_TEST(text_and_times_are_read_as_people_type_them)
{
	struct settings settings;

	EXPECT(!load_with("WEFT_TUNER_FILE", " /my tables/a.txt\r", &settings));
	EXPECT(settings.tuner_file && !strcmp(settings.tuner_file, "/my tables/a.txt"));
	EXPECT(!load_with("WEFT_TUNER_FILE", " ", &settings) && !settings.tuner_file);
	EXPECT(!load_with("WEFT_LATENCY", "35.5 US", &settings) && settings.latency_us == 35);
	EXPECT(!load_with("WEFT_LATENCY", "Auto", &settings) &&
	       settings.latency_us == SETTING_AUTO);
	EXPECT(load_with("WEFT_LATENCY", "35 ms", &settings));
	EXPECT(load_with("WEFT_LATENCY", "18446744073709551615", &settings));
	EXPECT(parse_lists("lo, Docker*", "docker0") && !parse_lists("lo,,docker*", "lom1"));
}

UNIT_TEST(bad_setting_leaves_its_default_and_spoils_no_other)
{
	struct settings settings;

	setenv("WEFT_FALLBACK", "yes", 1);
	EXPECT(load_with("WEFT_MAX_RAILS", "99", &settings) == STATUS_USAGE);
	EXPECT(settings.max_rails == 8 && settings.fallback);
	unsetenv("WEFT_FALLBACK");
}

UNIT_TEST(misspelt_name_gets_the_nearest_real_one)
{
	static const char *const names[][2] = {
		{ "WEFT_PROTOCL", "is WEFT_PROTOCOL." },
		{ "WEFT_FALL_BACK", "is WEFT_FALLBACK." },
		{ "WEFT_TUNNER", "is WEFT_TUNER." },
		{ "WEFT_RAILS", "is WEFT_MAX_RAILS." },
		{ "WEFT_MAX_EAGER", "is WEFT_EAGER_MAX." },
		{ "WEFT_MIN_STRIPE_SIZE", "is WEFT_STRIPE_MIN." },
		{ "WEFT_ABORT_ON_ERROR", "is WEFT_EXIT_ON_ERROR." },
		{ "weft_dmabuf", "is WEFT_DMABUF." },
	};
	char long_name[500] = "WEFT_";

	setenv("WEFT_TUNER", "1", 1);
	settings_review_names();
	unsetenv("WEFT_TUNER");
	EXPECT(!unit_warning()[0]);
	for (size_t i = 0; i < LENGTH(names); i++) {
		setenv(names[i][0], "1", 1);
		settings_review_names();
		unsetenv(names[i][0]);
		unit_expect(strstr(unit_warning(), names[i][0]) &&
				    strstr(unit_warning(), names[i][1]),
			    names[i][0], __FILE__, __LINE__);
	}
	memset(long_name + 5, 'X', sizeof(long_name) - 6);
	setenv(long_name, "1", 1);
	settings_review_names();
	unsetenv(long_name);
	EXPECT(strstr(unit_warning(), "XXX is not a setting"));
}

UNIT_TEST(quoted_text_cannot_forge_a_log_line)
{
	struct settings settings;

	EXPECT(load_with("WEFT_PROTOCOL", "x\n\033[2J%s%n", &settings) == STATUS_USAGE);
	EXPECT(strstr(unit_warning(), "\"x??[2J%s%n\""));
}

UNIT_TEST(published_variable_replaces_the_old_and_keeps_the_rest)
{
	setenv("UNIT_A", "old", 1);
	setenv("UNIT_AB", "kept", 1);
	EXPECT(environment_publish("UNIT_A=new"));

	const char *replaced = getenv("UNIT_A"), *kept = getenv("UNIT_AB");

	EXPECT(replaced && !strcmp(replaced, "new"));
	EXPECT(kept && !strcmp(kept, "kept"));
}

UNIT_TEST(only_values_without_flagged_protocols_count_as_simple)
{
	static const char *const simple[] = {
		"simple",  "Simple", "^LL,LL128", "^ll128,ll", "Simple;allreduce:^LL,LL128",
		"simple;",
	};
	static const char *const flagged[] = {
		"LL",      "Simple,LL128",     "^LL128",           "^LL",
		"^Simple", "allreduce:Simple", "Simple;reduce:LL",
	};

	for (size_t i = 0; i < LENGTH(simple); i++)
		EXPECT(protocols_are_simple(simple[i]));
	for (size_t i = 0; i < LENGTH(flagged); i++)
		EXPECT(!protocols_are_simple(flagged[i]));
}

UNIT_TEST(only_p5en_is_trusted_without_the_ordering_probe)
{
	static const char *const others[] = { "p5.48xlarge", "p5e.48xlarge", "p6-b200.48xlarge",
					      "" };

	EXPECT(instance_named("p5en.48xlarge")->writes_in_line_order);
	for (size_t i = 0; i < LENGTH(others); i++)
		EXPECT(!instance_named(others[i])->writes_in_line_order);
}
