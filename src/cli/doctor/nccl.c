#include "cli/doctor/nccl.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/macros.h"
#include "base/settings.h"
#include "cli/doctor/report.h"
#include "cli/doctor/stage.h"
#include "cli/own_plugin.h"
#include "nccl/net.h"

#define DEFAULT_PLUGIN "libnccl-net.so"

enum { OLDEST_NCCL = 21300, OLDEST_INTERFACE = 2, NEWEST_INTERFACE = 12 };

struct search {
	void *library;
	bool by_default_name;
	bool found_a_file;
	char failure[512];
};

/* An unknown release is taken for the newest. */
static bool release_is(int first, int past)
{
	return report->nccl_version >= MAX(first, 1) && report->nccl_version < past;
}

static void read_file(const char *path)
{
	FILE *file = fopen(path, "re");
	char line[4096];

	if (!file)
		return;
	while (fgets(line, sizeof(line), file)) {
		line[strcspn(line, "\r\n")] = '\0';

		char *value = strchr(line, '=');

		if (line[0] == '#' || !value)
			continue;
		*value = '\0';
		setenv(line, value + 1, false);
	}
	fclose(file);
}

static const char *home_directory(void)
{
	const struct passwd *user = getpwuid(getuid());

	if (!release_is(0, 23000))
		return getenv("HOME");
	return user ? user->pw_dir : NULL;
}

void nccl_read_configuration(void)
{
	const char *named = release_is(0, 22300) ? NULL : environment_get("NCCL_CONF_FILE");
	const char *home = named ? NULL : home_directory();
	char path[PATH_MAX];

	if (named)
		read_file(named);
	if (home && snprintf(path, sizeof(path), "%s/.nccl.conf", home) < PATH_MAX)
		read_file(path);
	read_file("/etc/nccl.conf");
}

void nccl_identify(const void *file)
{
	stage_begin("loading NCCL");

	void *library = dlopen(file ? file : "libnccl.so.2", RTLD_LAZY | RTLD_LOCAL);
	enum nccl_result (*get_version)(int *) = library ? dlsym(library, "ncclGetVersion") : NULL;

	if (get_version)
		get_version(&report->nccl_version);
	else if (file || library)
		report_add(FINDING_NCCL_UNUSABLE, "cannot ask NCCL for its release: %s.",
			   dlerror());
	else
		report_add(FINDING_NCCL_NOT_FOUND,
			   "the traps of NCCL's release were not checked: %s.", dlerror());
	if (release_is(0, OLDEST_NCCL))
		report_add(FINDING_NCCL_UNUSABLE, "NCCL %s knows none of weft's interfaces.",
			   report_nccl_version().text);
}

static void try_file(struct search *search, const char *file)
{
	if (search->library)
		return;
	search->library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	search->by_default_name = !strcmp(file, DEFAULT_PLUGIN);
	if (search->library)
		return;

	const char *failure = dlerror();

	/* If a file was there but would not load, that tells more than any that is missing. */
	if (!search->found_a_file)
		snprintf(search->failure, sizeof(search->failure), "%s", failure);
	search->found_a_file |= strncmp(failure, file, strlen(file)) != 0;
}

static void try_name(struct search *search, const char *name)
{
	bool is_library = !fnmatch("lib*.so", name, 0);
	char file[PATH_MAX];

	if (!release_is(0, 22100) && (is_library || !release_is(22700, 22705)))
		try_file(search, name);
	snprintf(file, sizeof(file), "libnccl-net-%s.so", name);
	if (release_is(0, 22700) || (!is_library && !strchr(name, '/')))
		try_file(search, file);
}

/* Every version of the table starts with the network's name. */
static const struct nccl_net_v6 *newest_table(void *library)
{
	const struct nccl_net_v6 *table = NULL;
	char symbol[32];

	for (int version = NEWEST_INTERFACE; library && !table && version >= OLDEST_INTERFACE;
	     version--) {
		snprintf(symbol, sizeof(symbol), "ncclNetPlugin_v%d", version);
		table = dlsym(library, symbol);
	}
	return table;
}

/* To NCCL an empty NCCL_NET is a name, which no network has. */
static bool is_wanted(const struct nccl_net_v6 *table)
{
	const char *wanted = getenv("NCCL_NET");

	return table && (!wanted || (table->name && !strcasecmp(wanted, table->name)));
}

/* NCCL goes through the list up to a plugin that it wants. Without one, the first is to blame. */
static void find_plugin(struct search *search, const char *names)
{
	const char *separators = release_is(0, 22700) ? "" : ",";
	char name[PATH_MAX - 32];
	void *first = NULL;

	if (!names)
		try_file(search, DEFAULT_PLUGIN);
	while (names && *(names += strspn(names, separators))) {
		int length = (int)strcspn(names, separators);

		snprintf(name, sizeof(name), "%.*s", length, names);
		try_name(search, name);
		names += length;
		if (is_wanted(newest_table(search->library)))
			return;
		if (!first)
			first = search->library;
		search->library = NULL;
	}
	if (first)
		search->library = first;
}

static void explain_absence(const struct search *search, const char *names)
{
	char asked[128] = "NCCL_NET_PLUGIN is unset";

	if (names)
		snprintf(asked, sizeof(asked), "NCCL_NET_PLUGIN=\"%.100s\"", names);
	if (names && strchr(names, '/') && (release_is(0, 22100) || release_is(22700, 22705)))
		report_add(FINDING_NCCL_TAKES_NO_PATH,
			   "%s, but NCCL %s takes no path there, and would go on without a plugin.",
			   asked, report_nccl_version().text);
	else
		report_add(FINDING_PLUGIN_NOT_FOUND,
			   "%s, and NCCL would go on without a plugin: %s. weft's plugin is %s.",
			   asked, search->failure[0] ? search->failure : "that names none",
			   own_plugin());
}

/* See nccl/alias.h. */
static bool has_alias(void)
{
	char alias[PATH_MAX + 32];
	const char *slash = strrchr(report->plugin, '/');

	snprintf(alias, sizeof(alias), "%.*s/nccl-net-weft/" DEFAULT_PLUGIN,
		 slash ? (int)(slash - report->plugin) : 0, report->plugin);
	return !access(alias, R_OK);
}

static void check_traps(const struct search *search)
{
	const char *references = environment_get("NCCL_NET_PLUGIN_REF_COUNT");
	struct settings settings;

	settings_load(&settings);
	if ((release_is(0, 21900) || release_is(22600, 22800)) && !settings.exit_on_error)
		report_add(
			FINDING_NCCL_HIDES_ERRORS,
			"NCCL %s hides a network error from the program, and weft is told not to "
			"end the process, so a job that meets one hangs.",
			report_nccl_version().text);
	if (release_is(22800, 23000) && !search->by_default_name && !has_alias() &&
	    !(references && strtol(references, NULL, 0) > 0))
		report_add(FINDING_NCCL_FORGETS_PLUGIN,
			   "NCCL %s forgets NCCL_NET_PLUGIN with its last communicator, so a later "
			   "one would not use weft.",
			   report_nccl_version().text);
}

/* NCCL comes to the plugin's own tuner only if it finds no other. */
static void check_tuner(const struct nccl_net_v6 *own_table)
{
	const char *name = environment_get("NCCL_TUNER_PLUGIN");
	struct search search = { 0 };
	char file[PATH_MAX] = "libnccl-tuner.so";

	if (name && !strcasecmp(name, "none") && !release_is(0, 22800)) {
		report_add(FINDING_DISPLACED, "NCCL_TUNER_PLUGIN=\"%s\" turns weft's tuner off.",
			   name);
		return;
	}
	if (name) {
		try_file(&search, name);
		snprintf(file, sizeof(file), "libnccl-tuner-%.255s.so", name);
	}
	if (search.library)
		snprintf(file, sizeof(file), "%s", name);
	try_file(&search, file);
	if (search.library && newest_table(search.library) != own_table)
		report_add(FINDING_DISPLACED,
			   "NCCL would take its tuner from %.400s, and not from weft.", file);
}

static void examine_plugin(const struct search *search)
{
	const struct nccl_net_v6 *table = newest_table(search->library);
	Dl_info file;

	if (!table || !dladdr(table, &file)) {
		report_add(FINDING_OTHER_PLUGIN,
			   "the library that NCCL would load is no network plugin.");
		return;
	}
	if (!realpath(file.dli_fname, report->plugin))
		REPORT_SET(plugin, file.dli_fname);
	/* By its SONAME, since weft answers to the names of other files and networks. */
	if (table != newest_table(dlopen(OWN_PLUGIN, RTLD_NOW | RTLD_NOLOAD))) {
		report_add(FINDING_OTHER_PLUGIN,
			   "NCCL would load %.400s, which is not weft but \"%.64s\".",
			   report->plugin, table->name ? table->name : "");
		return;
	}
	if (!is_wanted(table))
		report_add(FINDING_OTHER_NETWORK, "NCCL_NET=\"%.64s\" makes NCCL pass weft over.",
			   getenv("NCCL_NET"));
	check_traps(search);
	check_tuner(table);
}

void nccl_check(const void *unused)
{
	const char *names = getenv("NCCL_NET_PLUGIN");
	struct search search = { 0 };

	/* Later releases take it for an empty list. */
	if (names && !names[0] && release_is(0, 22700))
		names = NULL;
	stage_begin("loading the plugin that NCCL would load");
	find_plugin(&search, names);
	if (search.library)
		examine_plugin(&search);
	else
		explain_absence(&search, names);
}
