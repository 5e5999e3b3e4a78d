#include "cli/fleet/launcher.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/complain.h"
#include "cli/fleet/srun.h"

#define HOST_MARK "{}"

/* How much longer than its deadline a command may live on a host that ssh has left. */
enum { REMOTE_GRACE_SECONDS = 2 };

static bool has_host_mark(const struct words *words)
{
	for (size_t i = 0; i < words->count; i++)
		if (strstr(words->items[i], HOST_MARK))
			return true;
	return false;
}

static bool is_program(const struct launcher *launcher, const char *name)
{
	return strcmp(launcher_name(launcher), name) == 0;
}

static enum launcher_kind kind_of(const struct launcher *launcher)
{
	if (has_host_mark(&launcher->given))
		return LAUNCHER_COMMAND;
	if (is_program(launcher, "ssh"))
		return LAUNCHER_SSH;
	if (is_program(launcher, "srun"))
		return LAUNCHER_SRUN;
	return is_program(launcher, "kubectl") ? LAUNCHER_KUBECTL : LAUNCHER_COMMAND;
}

static const char *default_launcher(const struct fleet_options *options)
{
	if (options->selector)
		return "kubectl";
	if (srun_has_allocation())
		return "srun";
	return options->hosts || options->host_file ? "ssh" : NULL;
}

int launcher_choose(struct launcher *launcher, const struct fleet_options *options)
{
	const char *text = options->launcher ?: default_launcher(options);

	*launcher = (struct launcher){ .kind = LAUNCHER_NONE };
	if (!text)
		return 0;
	if (words_split(&launcher->given, text))
		return fail("--launcher has a quote that is not closed");
	if (!launcher->given.count)
		return fail("--launcher is empty: give srun, ssh, kubectl or a command");
	launcher->kind = kind_of(launcher);
	return 0;
}

/* These go before the user's. In ssh the first value of an option holds, and in srun the last. */
static void add_first_options(struct launcher *launcher)
{
	launcher->has_remote_shell = is_program(launcher, "ssh");
	if (launcher->has_remote_shell)
		words_add_each(&launcher->prefix, "-T", "-x", "-o", "BatchMode=yes");
	if (launcher->gpus_per_node)
		words_add_format(&launcher->prefix, "--gres=gpu:%lu", launcher->gpus_per_node);
}

static void add_kubectl_exec(struct words *prefix, const struct fleet_options *options)
{
	words_add(prefix, "exec");
	if (options->kubernetes_namespace)
		words_add_format(prefix, "--namespace=%s", options->kubernetes_namespace);
	if (options->container)
		words_add_format(prefix, "--container=%s", options->container);
	words_add_each(prefix, HOST_MARK, "--");
}

static void make_prefix(struct launcher *launcher, const struct fleet_options *options)
{
	if (launcher->kind == LAUNCHER_NONE)
		return;
	words_add(&launcher->prefix, launcher->given.items[0]);
	add_first_options(launcher);
	words_add_list(&launcher->prefix, words_list(&launcher->given) + 1);
	if (launcher->kind == LAUNCHER_SSH)
		words_add_each(&launcher->prefix, "--", HOST_MARK);
	else if (launcher->kind == LAUNCHER_KUBECTL)
		add_kubectl_exec(&launcher->prefix, options);
	else if (launcher->kind == LAUNCHER_COMMAND && !has_host_mark(&launcher->given))
		words_add(&launcher->prefix, HOST_MARK);
}

static void add_own_path(struct words *command)
{
	char path[PATH_MAX];

	words_add(command, realpath("/proc/self/exe", path) ?: "weft");
}

static void make_command(struct launcher *launcher, const char *named, int timeout)
{
	struct words *command = &launcher->command;
	bool shares_paths = launcher->kind == LAUNCHER_SSH || launcher->kind == LAUNCHER_SRUN;

	/* sshd leaves a command running when its client has gone. */
	if (launcher->kind == LAUNCHER_SSH) {
		words_add_each(command, "timeout", "-k", "1");
		words_add_format(command, "%d", timeout + REMOTE_GRACE_SECONDS);
	}
	if (!named && shares_paths)
		words_add_each(command, "sh", "-c",
			       "test -x \"$0\" && exec \"$0\" \"$@\"; exec weft \"$@\"");
	if (!named && (shares_paths || launcher->kind == LAUNCHER_NONE))
		add_own_path(command);
	else
		words_add(command, named ?: "weft");
}

/*
 * ssh puts the name into its ProxyCommand, srun and kubectl give some signs a meaning, and a
 * longer word around the name may be a shell's script.
 */
static bool needs_plain_names(const struct launcher *launcher)
{
	for (size_t i = 0; i < launcher->given.count; i++) {
		const char *word = launcher->given.items[i];

		if (strstr(word, HOST_MARK) && strcmp(word, HOST_MARK) != 0)
			return true;
	}
	return launcher->has_remote_shell ||
	       (launcher->kind != LAUNCHER_COMMAND && launcher->kind != LAUNCHER_NONE);
}

void launcher_prepare(struct launcher *launcher, const struct fleet_options *options, int timeout)
{
	make_command(launcher, options->remote_command, timeout);
	make_prefix(launcher, options);
	launcher->needs_plain_names = needs_plain_names(launcher);
	/* BatchMode does not reach the ssh that connects to a jump host. */
	if (launcher->has_remote_shell)
		words_add(&launcher->environment, "SSH_ASKPASS_REQUIRE=never");
	for (char **variable = environ; *variable; variable++)
		if (launcher->kind != LAUNCHER_SRUN || srun_keeps_variable(*variable))
			words_add(&launcher->environment, *variable);
}

void launcher_free(struct launcher *launcher)
{
	words_free(&launcher->given);
	words_free(&launcher->prefix);
	words_free(&launcher->command);
	words_free(&launcher->environment);
}

const char *launcher_name(const struct launcher *launcher)
{
	const struct words *words = launcher->given.count ? &launcher->given : &launcher->command;

	return basename(words->items[0]);
}

int launcher_check_host(const struct launcher *launcher, const char *host)
{
	for (const char *at = host; launcher->needs_plain_names && *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr(".-_:@%", *at))
			return fail("'%s' is no host name for %s, which could give its %c a "
				    "meaning: use only letters, digits and . - _ : @ %%",
				    host, launcher_name(launcher), *at);
	return 0;
}

static void print_with_host(FILE *out, const char *word, const char *host)
{
	for (const char *mark; (mark = strstr(word, HOST_MARK)); word = mark + strlen(HOST_MARK))
		fprintf(out, "%.*s%s", (int)(mark - word), word, host);
	fputs(word, out);
}

void launcher_command_line(const struct launcher *launcher, const char *host,
			   const char *const *arguments, struct words *line)
{
	struct draft draft;

	for (size_t i = 0; i < launcher->prefix.count; i++) {
		print_with_host(draft_begin(&draft), launcher->prefix.items[i], host);
		words_add_draft(line, &draft);
	}
	if (launcher->has_remote_shell) {
		words_print_quoted(draft_begin(&draft), words_list(&launcher->command));
		words_print_quoted(draft.out, arguments);
		words_add_draft(line, &draft);
	} else {
		words_add_list(line, words_list(&launcher->command));
		words_add_list(line, arguments);
	}
}
