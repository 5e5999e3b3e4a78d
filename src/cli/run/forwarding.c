#include "cli/run/forwarding.h"

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/parse.h"
#include "cli/complain.h"

#define DROPPERS "ssh,pdsh,clush,pssh,docker,podman,kubectl,sudo" /* of the environment */
#define MPI_LAUNCHERS "mpirun,mpirun.*,mpiexec,mpiexec.*,orterun"
#define OPEN_MPI_LIST "mca_base_env_list"

static char *joined(const char *first, const char *separator, const char *second)
{
	char *text;

	if (asprintf(&text, "%s%s%s", first, *first ? separator : "", second) < 0)
		exit_without_memory();
	return text;
}

/* Takes the list, and returns a longer one. */
static char *extended(char *list, const char *separator, const char *item)
{
	char *longer = joined(list, separator, item);

	free(list);
	return longer;
}

/* A script written for another plugin may give it as NAME=VALUE. Returns weft's, for free(). */
static char *corrected(const struct selection *selection, const char *assignment)
{
	char *name = must(strndup(assignment, strcspn(assignment, "=")));
	const char *given = strchr(assignment, '=');
	char *value = given ? selection_value(selection, name, given + 1) : NULL;
	char *result = value ? joined(name, "=", value) : must(strdup(assignment));

	free(name);
	free(value);
	return result;
}

/* The list, corrected, and then the names of the variables that are set. For free(). */
static char *corrected_list(const struct selection *selection, const char *list,
			    const char *separator)
{
	char *copy = must(strdup(list)), *text = must(strdup(""));

	for (char *rest = copy, *item; (item = strsep(&rest, separator));) {
		char *right = corrected(selection, item);

		text = extended(text, separator, right);
		free(right);
	}
	free(copy);
	for (size_t i = 0; i < selection->count; i++)
		if (selection->variables[i].value)
			text = extended(text, separator, selection->variables[i].name);
	return text;
}

/* Takes the value. */
static void set_variable(const char *name, char *value)
{
	if (setenv(name, value, 1))
		exit_without_memory();
	free(value);
}

/* srun passes everything on, unless it or its sbatch was told what to export. */
static char *exports_with(const struct selection *selection, const char *exports)
{
	bool is_nothing = !strcasecmp(exports, "NONE") || !strcasecmp(exports, "NIL");

	if (!strcasecmp(exports, "ALL"))
		return must(strdup(exports));
	return corrected_list(selection, is_nothing ? "" : exports, ",");
}

/* Whether the word after this one is still srun's, if it is no option. */
static bool takes_next_word(const char *option)
{
	static const char *const flags =
		"-E,-K,-O,-Q,-X,-Z,-k,-l,-s,-u,-v,--contiguous,--exact,--exclusive,"
		"--kill-on-bad-exit,--label,--multi-prog,--no-kill,--overcommit,"
		"--overlap,--oversubscribe,--preserve-env,--propagate,--pty,--quiet,"
		"--spread-job,--unbuffered,--verbose,--whole,";
	const char *listed = strstr(flags, option);

	if (option[0] != '-' || strchr(option, '=') || (option[1] != '-' && strlen(option) > 2))
		return false;
	while (listed && !(listed[strlen(option)] == ',' && (listed == flags || listed[-1] == ',')))
		listed = strstr(listed + 1, option);
	return !listed;
}

static bool is_for_srun(char *const *word)
{
	return *word && strcmp(*word, "--") != 0 && (**word == '-' || takes_next_word(word[-1]));
}

static void arrange_srun(const struct selection *selection, char **command)
{
	static const char *const variables[] = { "SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV", NULL };

	for (const char *const *name = variables; *name; name++) {
		const char *exports = getenv(*name);

		if (exports)
			set_variable(*name, exports_with(selection, exports));
	}
	for (char **word = command + 1; is_for_srun(word); word++) {
		if (!strncmp(*word, "--export=", strlen("--export="))) {
			char *exports = exports_with(selection, *word + strlen("--export="));

			*word = joined("--export", "=", exports);
			free(exports);
		} else if (!strcmp(word[-1], "--export")) {
			*word = exports_with(selection, *word);
		}
	}
}

/* Others of that name pass everything on, and know no -x. */
static bool is_open_mpi(const char *program)
{
	char *path = must(strdup(strchr(program, '/') ? "" : getenv("PATH") ?: "")), *rest = path;
	char file[2 * PATH_MAX], real[PATH_MAX] = "";

	for (const char *directory; (directory = strsep(&rest, ":"));) {
		snprintf(file, sizeof(file), "%s%s%s", directory, *directory ? "/" : "", program);
		if (!access(file, X_OK) && realpath(file, real))
			break;
	}
	free(path);

	const char *name = strrchr(real, '/');

	if (!name || strstr(name, "hydra") || strstr(name, "mpich"))
		return false;
	snprintf(file, sizeof(file), "%.*s/ompi_info", (int)(name - real), real);
	return !access(file, X_OK);
}

/* Open MPI refuses -x beside its own list of variables. Returns whether there is such a list. */
static bool extend_open_mpi_list(const struct selection *selection, char **command)
{
	const char *list = getenv("OMPI_MCA_" OPEN_MPI_LIST);
	bool has_list = list;

	if (list)
		set_variable("OMPI_MCA_" OPEN_MPI_LIST, corrected_list(selection, list, ";"));
	for (char **word = command + 1; *word; word++) {
		if (!strcmp(word[-1], OPEN_MPI_LIST)) {
			*word = corrected_list(selection, *word, ";");
			has_list = true;
		}
	}
	return has_list;
}

static char **add_exports(const struct selection *selection, char **end)
{
	static char option[] = "-x";

	for (size_t i = 0; i < selection->count; i++) {
		if (selection->variables[i].value) {
			*end++ = option;
			*end++ = must(strdup(selection->variables[i].name));
		}
	}
	return end;
}

static bool is_export(const char *word)
{
	return !strcmp(word, "-x") || !strcmp(word, "--x");
}

/* Its ranks on other hosts get only what -x names, and each program of "A : B" has its own. */
static char **arrange_open_mpi(const struct selection *selection, char **command, char **mpirun)
{
	size_t count = 0;

	if (extend_open_mpi_list(selection, mpirun))
		return command;
	while (command[count])
		count++;

	char **longer = must(calloc(count * (1 + 2 * MAX_SELECTION) + 1, sizeof(*longer))),
	     **end = longer;

	for (char **word = command; *word; word++) {
		*end++ = word > mpirun && is_export(word[-1]) ? corrected(selection, *word) : *word;
		if (word == mpirun || (word > mpirun && !strcmp(*word, ":")))
			end = add_exports(selection, end);
	}
	return longer;
}

static bool is_one_of(const char *names, const char *program)
{
	return parse_lists(names, basename(program));
}

static char **find_launcher(char **command)
{
	if (!is_one_of("env,timeout,nohup,nice,time,stdbuf,taskset,numactl", command[0]))
		return command;
	for (char **word = command; *word; word++)
		if (!strchr(*word, '=') && is_one_of(DROPPERS "," MPI_LAUNCHERS ",srun", *word))
			return word;
	return command;
}

/* The file has options of its own for each program. */
static bool has_app_file(char *const *mpirun)
{
	for (char *const *word = mpirun + 1; *word && (**word == '-' || word[-1][0] == '-'); word++)
		if (!strcmp(*word, "--app") || !strcmp(*word, "-app"))
			return true;
	return false;
}

char **forwarding_arrange(const struct selection *selection, char **command)
{
	char **launcher = find_launcher(command);
	bool is_mpirun = is_one_of(MPI_LAUNCHERS, *launcher) && is_open_mpi(*launcher);

	if (is_one_of(DROPPERS, *launcher) || (is_mpirun && has_app_file(launcher))) {
		complain("%s would not pass weft's variables on, and the job would run without "
			 "weft. Put "
			 "'weft run --' before the program that %s starts",
			 basename(*launcher), basename(*launcher));
		return NULL;
	}
	if (is_one_of("srun", *launcher))
		arrange_srun(selection, launcher);
	return is_mpirun ? arrange_open_mpi(selection, command, launcher) : command;
}
