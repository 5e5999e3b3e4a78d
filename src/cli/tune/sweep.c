#include "cli/tune/sweep.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/complain.h"
#include "cli/terminal.h"
#include "cli/tune/baseline.h"
#include "cli/tune/flaws.h"
#include "cli/tune/launch.h"
#include "cli/tune/merge.h"
#include "cli/tune/output.h"
#include "cli/tune/table_file.h"
#include "tuner/table_text.h"

enum { PROBE = 0 }; /* the round before the timed ones */

struct sweep {
	const struct tune_options *options;
	const char *folder;
	struct runs *runs;
	int collective;
	bool is_in[CANDIDATES];
};

char *sweep_make_folder(const struct tune_options *options)
{
	const char *parent = options->keep ?: ".";
	char *whole = NULL, *folder;
	mode_t mask = umask(0);

	umask(mask);
	/* The ranks may start in another folder, so they get whole paths. */
	if ((mkdir(parent, ACCESSPERMS) && errno != EEXIST) || !(whole = realpath(parent, NULL))) {
		complain("cannot make the folder %s: %m", parent);
		return NULL;
	}
	if (asprintf(&folder, "%s/weft-tune.XXXXXX", whole) < 0)
		exit_without_memory();
	free(whole);
	if (mkdtemp(folder) && !chmod(folder, ACCESSPERMS & ~mask))
		return folder;
	complain("cannot make a folder in %s: %m. Fix: name another with --keep", parent);
	free(folder);
	return NULL;
}

void sweep_remove_folder(const char *folder)
{
	DIR *entries = opendir(folder);

	if (!entries)
		return;
	for (const struct dirent *entry; (entry = readdir(entries));)
		unlinkat(dirfd(entries), entry->d_name, 0);
	closedir(entries);
	rmdir(folder);
}

static char *path_of(const struct sweep *sweep, uint32_t candidate, const char *ending)
{
	char *path;

	if (asprintf(&path, "%s/%s%s", sweep->folder, candidate_name(candidate), ending) < 0)
		exit_without_memory();

	char *slash = strchr(path + strlen(sweep->folder) + 1, '/');

	if (slash)
		*slash = '-';
	return path;
}

static void show_progress(const struct sweep *sweep, uint32_t candidate, int round)
{
	if (round == PROBE)
		terminal_progress("trying %s", candidate_name(candidate));
	else
		terminal_progress("timing %s, round %d of %d", candidate_name(candidate), round,
				  sweep->options->repeat);
}

/* A candidate whose run has a flaw is out. */
static int run_once(struct sweep *sweep, uint32_t candidate, int round)
{
	char title[80], ending[24] = "-probe.log";

	if (round != PROBE)
		snprintf(ending, sizeof(ending), "-%d.log", round);
	snprintf(title, sizeof(title), "%s%s %s", round == PROBE ? OWN_PROBE : OWN_TIMING,
		 candidate_name(candidate),
		 sweep->collective < 0 ? "" : collective_name(sweep->collective));
	show_progress(sweep, candidate, round);

	char *table = path_of(sweep, candidate, ".tuner"),
	     *output = path_of(sweep, candidate, ending);
	struct launch launch = { .command = sweep->options->command,
				 .title = title,
				 .tuner_file = candidate == DEFAULT ? "" : table,
				 .logs_choices = round == PROBE,
				 .output = output,
				 .timeout = sweep->options->timeout };
	size_t first = sweep->runs->count;
	int result = launch_run(&launch) ?: output_read(sweep->runs, output, true);

	if (!result && sweep->runs->count > first + 1)
		result =
			fail("the command runs nccl-tests more than once, as %s shows. Fix: run "
			     "one test, and build it with MPI=1 so that its processes form one job",
			     output);
	if (!result)
		sweep->is_in[candidate] = !flaw_of(sweep->runs->items[first]);
	free(table);
	free(output);
	return result;
}

static int probe(struct sweep *sweep, const struct baseline *baseline, uint32_t candidate)
{
	struct tables *tables = merge_trial(&baseline->tables, sweep->collective, candidate);
	char *path = path_of(sweep, candidate, ".tuner");
	int result = table_file_write(path, false, "# weft tune measures one method with this.\n",
				      "", tables);

	free(path);
	free(tables);
	return result ?: run_once(sweep, candidate, PROBE);
}

static int probe_all(struct sweep *sweep, const struct run *usual)
{
	struct baseline *baseline = baseline_find(sweep->runs, NULL);
	int result = baseline ? 0 : -1;

	sweep->collective = usual->collective;
	/* Where no built-in table covers the job, NCCL's own choice is the default. */
	if (!result &&
	    baseline_methods(&baseline->tables, usual->collective, usual->ranks, usual->nodes))
		result = probe(sweep, baseline, LEAVE_TO_NCCL);
	for (uint32_t method = 0; !result && method < CANDIDATES; method++)
		if (method_serves(method, sweep->collective))
			result = probe(sweep, baseline, method);
	free(baseline);
	return result;
}

static bool has_rival(const struct sweep *sweep)
{
	for (uint32_t candidate = 0; candidate < DEFAULT; candidate++)
		if (sweep->is_in[candidate])
			return true;
	return false;
}

/* The candidates take turns, in alternating order, so that a drift of the cluster favours none. */
static int time_round(struct sweep *sweep, int round)
{
	for (uint32_t i = 0; i < CANDIDATES; i++) {
		uint32_t candidate = round % 2 ? DEFAULT - i : i;

		if (sweep->is_in[candidate] && run_once(sweep, candidate, round))
			return -1;
	}
	return 0;
}

int sweep_run(const struct tune_options *options, const char *folder, struct runs *runs)
{
	struct sweep sweep = { options, folder, runs,
			       .collective = launch_collective(options->command) };
	int result = run_once(&sweep, DEFAULT, PROBE);

	if (!result && sweep.is_in[DEFAULT])
		result = probe_all(&sweep, runs->items[runs->count - 1]);
	for (int round = 1;
	     !result && round <= options->repeat && sweep.is_in[DEFAULT] && has_rival(&sweep);
	     round++)
		result = time_round(&sweep, round);
	terminal_progress_end();
	return result;
}
