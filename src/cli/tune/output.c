#include "cli/tune/output.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/parse.h"
#include "base/text.h"
#include "cli/complain.h"
#include "cli/tune/label.h"
#include "cli/tune/nccl_log.h"

enum { MAX_WORDS = 64, PLACEMENTS = 2 };

/* What the heading says of a row's numbers, counted from the first after its type and operation. */
struct layout {
	size_t prefix_words; /* that a launcher puts before each line */
	size_t times[PLACEMENTS], time_count;
	size_t checks[PLACEMENTS], check_count;
	bool counts_wrong; /* before 2.13, a check is the largest deviation, which may be harmless
			    */
	double us_per_unit;
};

struct open_row {
	bool is_open;
	uint64_t bytes;
	double cells[MAX_WORDS]; /* NAN for N/A */
	size_t count;
};

struct reader {
	struct runs *runs;
	struct run *run;
	size_t openers_seen;
	struct nccl_log log;
	struct layout layout;
	struct open_row row;
	uint32_t ranks, *hosts; /* from the list of devices; hosts are hashes of their names */
	size_t host_count;
};

struct line {
	char *words[MAX_WORDS];
	size_t count;
};

static const char *after_start(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

static void finish_run(struct reader *reader)
{
	struct run *run = reader->run;

	/* NCCL knows better: ranks may share a host's name, and hosts an NVLink domain. */
	run->ranks = reader->log.nodes ? reader->log.ranks : reader->ranks;
	run->nodes = reader->log.nodes ?: reader->host_count;
	run->broken_rows += reader->row.is_open;
	label_run(run);
	for (size_t i = 0; reader->runs->items[i] != run; i++)
		run->is_copy |= run->timing_count && reader->runs->items[i]->digest == run->digest;
	free(reader->hosts);
}

/* Each release starts with some of these lines, in this order. One out of order starts a new run.
 */
static void read_opener(struct reader *reader, const char *text)
{
	static const char *const openers[] = { "# nccl-tests version", "# Collective test starting",
					       "nThread ", "# Using devices" };

	for (size_t i = 0; i < LENGTH(openers); i++) {
		if (!strstr(text, openers[i]))
			continue;
		if (i < reader->openers_seen) {
			struct run *before = reader->run,
				   *run = runs_add(reader->runs, before->file);

			finish_run(reader);
			run->is_ours = before->is_ours;
			run->is_probe = before->is_probe;
			run->candidate = before->candidate;
			*reader = (struct reader){ .runs = reader->runs, .run = run };
		}
		reader->openers_seen = i + 1;
		reader->run->is_output = true;
	}
}

static void read_own_line(struct run *run, const char *text)
{
	const char *rest;
	char name[24] = "";

	if ((rest = after_start(text, OWN_PROBE) ?: after_start(text, OWN_TIMING))) {
		run->is_ours = true;
		run->is_probe = after_start(text, OWN_PROBE);
		sscanf(rest, "%23s", name);
		run->candidate = candidate_named(name);
		run->collective = label_collective(rest);
	} else if ((rest = after_start(text, OWN_HANG) ?: after_start(text, OWN_FAILURE))) {
		run->has_failed = true;
		run->has_hung = after_start(text, OWN_HANG);
		snprintf(run->ending, sizeof(run->ending), "%s", rest);
		text_mask_controls(run->ending);
	}
}

static void read_remark(struct run *run, const char *text)
{
	const char *found;

	if ((found = strstr(text, "Collective test starting: ")))
		run->collective = label_collective(found);
	if ((found = strstr(text, "Out of bounds values"))) {
		run->has_ended = true;
		run->has_wrong_values |= !!strstr(found, "FAILED");
	}
	if (strstr(text, "Test NCCL failure") || strstr(text, "Test CUDA failure")) {
		run->has_failed = true;
		nccl_log_note_complaint(run, text);
	}
}

/* MPI launchers put tags such as "[1,0]<stdout>:" wherever a rank has flushed, even within a row.
 */
static void blank_tags(char *text)
{
	for (char *open = text; (open = strpbrk(open, "[<")); open++) {
		const char *close = strchr(open, *open == '[' ? ']' : '>');

		if (!close)
			return;
		memset(open, ' ', close - open + 1 + (close[1] == ':'));
	}
}

/* Tools that gather the logs of many hosts colour them. */
static void drop_colours(char *text)
{
	char *kept = text;

	while (*text) {
		size_t length =
			after_start(text, "\033[") ? 2 + strspn(text + 2, "0123456789;") : 0;

		if (length && isalpha((unsigned char)text[length]))
			text += length + 1;
		else
			*kept++ = *text++;
	}
	*kept = '\0';
}

static void split(struct line *line, char *text)
{
	char *rest;

	line->count = 0;
	for (char *word = strtok_r(text, " \t", &rest); word && line->count < MAX_WORDS;
	     word = strtok_r(NULL, " \t", &rest))
		line->words[line->count++] = word;
}

static bool word_is(const struct line *line, size_t index, const char *word)
{
	return index < line->count && !strcmp(line->words[index], word);
}

static size_t find_word(const struct line *line, const char *word)
{
	size_t index = 0;

	while (index < line->count && !word_is(line, index, word))
		index++;
	return index;
}

/* "Rank R [Group G] [Pid P] on HOST device ...". Each group is a communicator of its own. */
static bool read_device(struct reader *reader, const struct line *line)
{
	size_t rank = find_word(line, "Rank"), on = find_word(line, "on"), known = 0;

	if (rank > on || !word_is(line, on + 2, "device"))
		return false;
	if (word_is(line, rank + 2, "Group") && !word_is(line, rank + 3, "0"))
		return true;

	uint32_t host = hash_bytes(line->words[on + 1], strlen(line->words[on + 1]));

	reader->ranks++;
	while (known < reader->host_count && reader->hosts[known] != host)
		known++;
	if (known == reader->host_count) {
		reader->hosts = must(reallocarray(reader->hosts, known + 1, sizeof(host)));
		reader->hosts[reader->host_count++] = host;
	}
	return true;
}

static void read_column(struct reader *reader, const char *name, size_t cell)
{
	struct layout *layout = &reader->layout;
	bool is_cpu = !strcmp(name, "cputime"), is_wrong = !strcmp(name, "#wrong");

	reader->run->times_the_cpu |= is_cpu;
	layout->counts_wrong |= is_wrong;
	if ((is_cpu || !strcmp(name, "time")) && layout->time_count < PLACEMENTS)
		layout->times[layout->time_count++] = cell;
	if ((is_wrong || !strcmp(name, "error") || !strcmp(name, "res")) &&
	    layout->check_count < layout->time_count)
		layout->checks[layout->check_count++] = cell;
}

/* "# size count type ...", or in release 1.0, which gives milliseconds, "# bytes N type ...". */
static bool read_heading(struct reader *reader, const struct line *line)
{
	size_t type = find_word(line, "type"), first = type + 1;

	if (type < 3 || type == line->count)
		return false;

	bool is_first_release = word_is(line, type - 2, "bytes") && word_is(line, type - 1, "N");

	if (!is_first_release &&
	    !(word_is(line, type - 2, "size") && word_is(line, type - 1, "count")))
		return false;
	reader->layout = (struct layout){ .prefix_words = type - 2 - word_is(line, type - 3, "#"),
					  .us_per_unit = is_first_release ? 1000 : 1 };
	first += word_is(line, first, "redop") || word_is(line, first, "op");
	for (size_t i = first; i < line->count; i++)
		read_column(reader, line->words[i], i - first);
	reader->run->is_output = true;
	return true;
}

static bool read_cell(const char *word, double *value)
{
	char *end;

	if (!strcmp(word, "N/A")) {
		*value = NAN;
		return true;
	}
	/* No number has a leading zero. This is a 0, and the start of a host's name in NCCL's log.
	 */
	if (word[0] == '0' && isdigit((unsigned char)word[1])) {
		*value = 0;
		return true;
	}
	*value = strtod(word, &end);
	return !*end;
}

static void close_row(struct reader *reader)
{
	const struct layout *layout = &reader->layout;
	struct open_row *row = &reader->row;
	struct run *run = reader->run;
	bool is_timed = true;

	row->is_open = false;
	for (size_t i = 0; i < layout->check_count; i++) {
		double check = row->cells[layout->checks[i]];

		run->was_checked |= !isnan(check);
		run->has_wrong_values |= layout->counts_wrong && check > 0;
	}
	/* The smallest sizes of an all-gather round down to nothing. */
	if (!row->bytes)
		return;
	for (size_t i = 0; i < layout->time_count; i++)
		is_timed &=
			row->cells[layout->times[i]] >= 1e-3 && row->cells[layout->times[i]] < 1e12;
	run->broken_rows += !is_timed;
	for (size_t i = 0; is_timed && i < layout->time_count; i++)
		run_add_time(run, row->bytes, row->cells[layout->times[i]] * layout->us_per_unit);
}

static void read_cells(struct reader *reader, const struct line *line, size_t first)
{
	const struct layout *layout = &reader->layout;
	struct open_row *row = &reader->row;
	size_t last =
		MAX(layout->checks[layout->check_count - 1], layout->times[layout->time_count - 1]);

	for (size_t i = first; row->is_open && i < line->count; i++) {
		if (!read_cell(line->words[i], &row->cells[row->count]))
			return;
		if (row->count++ == last)
			close_row(reader);
	}
}

/* A row starts with "SIZE COUNT TYPE", and may go on in later lines. */
static void read_row(struct reader *reader, const struct line *line)
{
	size_t first = reader->layout.prefix_words;
	char *const *words = line->words + first;
	uint64_t bytes, elements;

	if (first + 3 <= line->count && parse_number(words[0], &bytes) && bytes <= MAX_CROSSOVER &&
	    parse_number(words[1], &elements) && islower((unsigned char)*words[2])) {
		reader->run->broken_rows += reader->row.is_open;
		reader->row = (struct open_row){ .is_open = true, .bytes = bytes };
		if (!*reader->run->type)
			snprintf(reader->run->type, sizeof(reader->run->type), "%s", words[2]);
		first += 3;
		/* Some releases leave the operation blank where there is none. */
		first += first < line->count && islower((unsigned char)*line->words[first]);
	}
	read_cells(reader, line, first);
}

static void read_line(struct reader *reader, char *text)
{
	drop_colours(text);

	const char *own = strstr(text, OWN_LINE);
	struct line line;

	if (own) {
		read_own_line(reader->run, own + strlen(OWN_LINE));
		return;
	}
	read_opener(reader, text);
	reader->run->digest = reader->run->digest * 31 + hash_bytes(text, strlen(text));

	bool had_message = nccl_log_take(&reader->log, reader->run, text);

	read_remark(reader->run, text);
	blank_tags(text);
	split(&line, text);
	/* A row is flushed several cells at a time, so a lone word is the start of a host's name.
	 */
	if (had_message && line.count <= reader->layout.prefix_words + 1)
		return;
	if (!read_device(reader, &line) && !read_heading(reader, &line) &&
	    reader->layout.check_count)
		read_row(reader, &line);
}

int output_read(struct runs *runs, const char *path, bool was_named)
{
	FILE *file = fopen(path, "re");
	char *text = NULL, *rest;
	size_t size = 0;

	if (!file)
		return fail("cannot read %s: %m", path);

	struct reader reader = { .runs = runs, .run = runs_add(runs, path) };

	reader.run->was_named = was_named;
	while (getline(&text, &size, file) >= 0)
		for (char *line = strtok_r(text, "\r\n", &rest); line;
		     line = strtok_r(NULL, "\r\n", &rest))
			read_line(&reader, line);

	int result = feof(file) ? 0 : fail("cannot read %s: %m", path);

	finish_run(&reader);
	free(text);
	fclose(file);
	return result;
}
