#include "cli/doctor/inventory.h"

#include <sys/utsname.h>

#include "base/settings.h"
#include "base/text.h"
#include "cli/addresses.h"
#include "cli/doctor/report.h"

static void write_first_line(struct json *json, const char *key, const char *path)
{
	char line[64];

	json_optional_string(json, key, text_read_line(path, line, sizeof(line)) ? line : NULL);
}

/* A name that both lists have keeps the later value, which is the one in effect. */
static void write_settings(struct json *json)
{
	struct setting_report setting;

	json_begin_object(json, "settings");
	for (size_t i = 0; i < settings_count(); i++) {
		settings_report(i, &setting);
		json_string(json, setting.name, setting.value[0] ? setting.value : "unset");
	}
	for (size_t i = 0; i < JOB_SETTINGS; i++)
		json_optional_string(json, job_settings_name(i),
				     job_settings_value(&report->job_settings, i));
	json_end_object(json);
}

void inventory_write(struct json *json)
{
	struct utsname system = { 0 };

	uname(&system);
	json_optional_string(json, "kernel", system.release);
	write_first_line(json, "efa_driver", "/sys/module/efa/version");
	write_first_line(json, "gpu_driver", "/sys/module/nvidia/version");
	addresses_write(json);
	write_settings(json);
}
