#include "cli/tune/table_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/complain.h"
#include "cli/tune/run.h"
#include "tuner/table_text.h"

enum { NODES_WIDTH = 7, COLUMN_WIDTH = 12 };

struct size_text table_file_size(uint64_t bytes)
{
	static const char *const units[] = { "", "K", "M", "G" };
	struct size_text size;
	size_t unit = 0;

	for (; bytes && bytes % 1024 == 0 && unit + 1 < LENGTH(units); unit++)
		bytes /= 1024;
	snprintf(size.text, sizeof(size.text), "%" PRIu64 "%s", bytes, units[unit]);
	return size;
}

static struct size_text answer_text(const struct table *table, uint32_t column)
{
	uint32_t answer = table->answers[column];
	struct size_text text;

	if (table->question.topic != TOPIC_METHOD && answer != LEAVE_TO_NCCL)
		return table_file_size(answer);
	snprintf(text.text, sizeof(text.text), "%s", candidate_name(answer));
	return text;
}

static void print_cell(FILE *out, const struct table *table, uint32_t column, const char *text)
{
	int width = MAX(COLUMN_WIDTH, (int)strlen(answer_text(table, column).text) + 1);

	if (column + 1 < table->column_count)
		fprintf(out, " %-*s", width, text);
	else
		fprintf(out, " %s\n", text);
}

static void print_row(FILE *out, const struct table *table, const struct row *row)
{
	int width = fprintf(out, "%u", row->least_nodes);
	uint64_t reached = 0;

	if (row->most_nodes == MAX_NODES)
		width += fprintf(out, "+");
	else if (row->most_nodes > row->least_nodes)
		width += fprintf(out, "-%u", row->most_nodes);
	fprintf(out, "%*s", MAX(NODES_WIDTH - width, 0), "");
	for (uint32_t i = 0; i < table->column_count; i++) {
		uint64_t end = row->ends[i];
		struct size_text size = table_file_size(end - 1);

		print_cell(out, table, i, end <= reached ? "-" : end == NO_END ? "max" : size.text);
		reached = MAX(reached, end);
	}
}

static void print_table(FILE *out, const struct tables *tables, const struct table *table)
{
	fprintf(out, "\n%s %s", topic_name(table->question.topic),
		collective_name(table->question.collective));
	if (table->question.topic != TOPIC_METHOD)
		fprintf(out, " %s", method_name(table->question.method));
	if (table->ranks_per_node != ANY_RANKS_PER_NODE)
		fprintf(out, " ranks-per-node %u", table->ranks_per_node);
	fprintf(out, "\n%-*s", NODES_WIDTH, "nodes");
	for (uint32_t i = 0; i < table->column_count; i++)
		print_cell(out, table, i, answer_text(table, i).text);
	for (uint32_t i = 0; i < table->row_count; i++)
		print_row(out, table, &tables->rows[table->first_row + i]);
}

static char *text_of(const char *comment, const char *instances, const struct tables *tables)
{
	char *text = NULL;
	size_t length;
	FILE *out = must(open_memstream(&text, &length));

	fprintf(out, "%s\nversion 1\n", comment);
	if (*instances)
		fprintf(out, "\ninstances %s\n", instances);
	for (uint32_t i = 0; i < tables->count; i++)
		print_table(out, tables, &tables->tables[i]);
	if (fclose(out))
		exit_without_memory();
	return text;
}

static int check_text(const char *path, const char *text, const char *instances)
{
	struct tables *tables = must(malloc(sizeof(*tables)));
	char *type = must(strndup(instances, strcspn(instances, " ")));
	bool is_good = tables_parse(tables, (struct table_text){ path, text, strlen(text) },
				    (struct table_filter){ type, false });

	free(type);
	free(tables);
	return is_good ? 0 : fail("the plugin would refuse the table: %s", log_last_warning());
}

static int refuse_to_replace(const char *path)
{
	return fail(
		"%s exists. Fix: name another file with --output, or give --force to replace it",
		path);
}

/* In the same folder, since only there can it take the file's place in one step. */
static FILE *open_draft(const char *path, char **draft)
{
	if (asprintf(draft, "%s.%d.draft", path, getpid()) < 0)
		exit_without_memory();

	FILE *file = fopen(*draft, "wxe");

	if (!file) {
		complain("cannot write %s: %m", path);
		free(*draft);
	}
	return file;
}

int table_file_check(const char *path, bool may_replace)
{
	struct stat old;
	char *draft;

	if (!lstat(path, &old)) {
		if (!S_ISREG(old.st_mode))
			return fail("%s is not a plain file. Fix: name one with --output", path);
		if (!may_replace)
			return refuse_to_replace(path);
	}

	FILE *file = open_draft(path, &draft);

	if (!file)
		return -1;
	fclose(file);
	unlink(draft);
	free(draft);
	return 0;
}

/* link() fails if the name has been taken meanwhile, and does so on network file systems too. */
static int publish(const char *path, bool may_replace, const char *text)
{
	struct stat old;
	char *draft;
	FILE *file = open_draft(path, &draft);

	if (!file)
		return -1;

	/* Whoever could read the old table must be able to read the new one. */
	bool is_good = (stat(path, &old) || !fchmod(fileno(file), old.st_mode & ACCESSPERMS)) &&
		       fputs(text, file) >= 0 && !fflush(file) && !fsync(fileno(file));
	int result = 0;

	if (fclose(file) || !is_good || (may_replace ? rename(draft, path) : link(draft, path)))
		result = errno == EEXIST ? refuse_to_replace(path)
					 : fail("cannot write %s: %m", path);
	unlink(draft);
	free(draft);
	return result;
}

int table_file_write(const char *path, bool may_replace, const char *comment, const char *instances,
		     const struct tables *tables)
{
	char *text = text_of(comment, instances, tables);
	int result = check_text(path, text, instances) ?: publish(path, may_replace, text);

	free(text);
	return result;
}
