/* weft env: the settings, as the plugin would read them from this environment. */
#include <stdio.h>

#include "base/log.h"
#include "base/settings.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/report_command.h"
#include "cli/terminal.h"

static void print_json(bool valid)
{
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_boolean(&json, "valid", valid);
	json_begin_array(&json, "settings");
	for (size_t i = 0; i < settings_count(); i++) {
		struct setting_report setting;

		settings_report(i, &setting);
		json_begin_object(&json, NULL);
		json_string(&json, "name", setting.name);
		json_string(&json, "value", setting.value);
		json_string(&json, "source", setting.source);
		json_string(&json, "default", setting.default_value);
		json_string(&json, "accepted", setting.accepted);
		json_string(&json, "meaning", setting.meaning);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
}

static void print_setting(const struct setting_report *setting)
{
	char value[sizeof(((struct settings *)0)->tuner_path)]; /* the longest that is valid */

	snprintf(value, sizeof(value), "%s", setting->value);
	text_mask_controls(value);
	printf("%s%s=%s%s  ", terminal_colour(setting->source ? COLOUR_WARNING : COLOUR_STRONG),
	       setting->name, value, terminal_colour(COLOUR_PLAIN));
	if (setting->source)
		printf("(from %s; default: %s)\n", setting->source,
		       setting->default_value[0] ? setting->default_value : "none");
	else
		puts("(default)");
	printf("    %s. Takes %s.\n", setting->meaning, setting->accepted);
}

static void print_text(void)
{
	for (size_t i = 0; i < settings_count(); i++) {
		struct setting_report setting;

		settings_report(i, &setting);
		print_setting(&setting);
	}
}

static void pass_on(enum log_level level, const char *file, int line, const char *text)
{
	complain("%s%s", level == LOG_WARNING ? "warning: " : "", text);
}

static int describe_settings(bool as_json)
{
	struct settings settings;
	bool valid = settings_load(&settings) == STATUS_OK;

	if (as_json)
		print_json(valid);
	else
		print_text();

	/* Read again aloud, so that the warnings come last and do not scroll away. */
	fflush(stdout);
	log_set_sink(pass_on);
	settings_review_names();
	settings_load(&settings);
	return valid ? EXIT_SUCCESS : EXIT_FAILURE;
}

int env_command(int argc, char **argv)
{
	static const struct report_command command = {
		"weft env",
		"Lists every setting with its value, where that came from, and its meaning. It\n"
		"warns of misspelt names, and exits 1 if a value is not valid.",
		describe_settings,
	};

	return report_command_run(&command, argc, argv);
}
