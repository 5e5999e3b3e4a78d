#include "tuner/table_text.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/parse.h"
#include "platform/instance.h"

enum { FORMAT_VERSION = 1, MAX_LINE = 1000, MAX_RANKS_PER_NODE = 1024 };

/* NCCL has at most 64 channels, and rounds chunks down to a grain of up to 1,920 bytes. */
enum { MAX_CHANNELS = 64, MIN_CHUNK = 2 << 10, MAX_CHUNK = 1 << 30 };

static const char *const topic_names[] = { "methods", "channels", "chunks" };
static const char *const collective_names[] = { "broadcast", "reduce", "allgather", "reducescatter",
						"allreduce" };

#define ONLY(collective) (1u << (collective))
#define EVERY_COLLECTIVE (~0u)

static const struct method_name {
	const char *name;
	enum algorithm algorithm;
	enum nccl_protocol protocol;
	unsigned int collectives;
} method_names[] = {
	{ "ring/ll", RING, LL, EVERY_COLLECTIVE },
	{ "ring/ll128", RING, LL128, EVERY_COLLECTIVE },
	{ "ring/simple", RING, SIMPLE, EVERY_COLLECTIVE },
	{ "tree/ll", TREE, LL, ONLY(ALL_REDUCE) },
	{ "tree/ll128", TREE, LL128, ONLY(ALL_REDUCE) },
	{ "tree/simple", TREE, SIMPLE, ONLY(ALL_REDUCE) },
	{ "nvls/simple", NVLS, SIMPLE, ONLY(ALL_REDUCE) | ONLY(ALL_GATHER) | ONLY(REDUCE_SCATTER) },
	{ "nvlstree/simple", NVLS_TREE, SIMPLE, ONLY(ALL_REDUCE) },
	{ "pat/simple", PAT, SIMPLE, ONLY(ALL_GATHER) | ONLY(REDUCE_SCATTER) },
};

const char *topic_name(enum topic topic)
{
	return topic_names[topic];
}

const char *collective_name(enum collective collective)
{
	return collective_names[collective];
}

static const struct method_name *find_method(uint32_t method)
{
	for (size_t i = 0; i < LENGTH(method_names); i++)
		if (method == method_of(method_names[i].algorithm, method_names[i].protocol))
			return &method_names[i];
	return NULL;
}

const char *method_name(uint32_t method)
{
	const struct method_name *known = find_method(method);

	return known ? known->name : NULL;
}

bool method_serves(uint32_t method, enum collective collective)
{
	const struct method_name *known = find_method(method);

	return known && known->collectives & ONLY(collective);
}

struct parser {
	struct tables *tables;
	struct table_filter filter;
	const char *file;
	int line;
	char *rest; /* of the line */
	bool has_version, instance_matches;

	/* The table that is being read, whether or not it will be kept. */
	struct table table;
	int table_line; /* 0 if there is none */
	bool keeps_table;
	uint32_t most_nodes; /* so far */

	int kept_lines[MAX_TABLES];
};

__attribute__((format(printf, 2, 3))) static bool refuse(const struct parser *parser,
							 const char *format, ...)
{
	char reason[400];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
	log_warn("%.400s:%d: %s. Fix: correct the tuner's file, or unset WEFT_TUNER_FILE.",
		 parser->file, parser->line, reason);
	return false;
}

static bool refuse_word(const struct parser *parser, const char *word, const char *expected)
{
	return *word ? refuse(parser, "expected %s, but found \"%.40s\"", expected, word)
		     : refuse(parser, "expected %s, but the line ends", expected);
}

/* Empty at the end of the line. */
static char *next_word_between(struct parser *parser, const char *separators)
{
	char *word = parser->rest + strspn(parser->rest, separators);

	parser->rest = word + strcspn(word, separators);
	if (*parser->rest)
		*parser->rest++ = '\0';
	return word;
}

static char *next_word(struct parser *parser)
{
	return next_word_between(parser, " \t");
}

static bool read_end_of_line(struct parser *parser)
{
	const char *word = next_word(parser);

	return !*word || refuse_word(parser, word, "the end of the line");
}

static bool find_name(const char *word, const char *const *names, size_t count, uint32_t *index)
{
	for (*index = 0; *index < count; ++*index)
		if (parse_is_word(word, names[*index]))
			return true;
	return false;
}

static bool is_count(const char *word, uint32_t most, uint32_t *count)
{
	uint64_t number;

	if (!parse_number(word, &number) || number < 1 || number > most)
		return false;
	*count = number;
	return true;
}

static bool read_method(const struct parser *parser, const char *word, uint32_t *method)
{
	uint32_t collective = parser->table.question.collective;

	for (size_t i = 0; i < LENGTH(method_names); i++) {
		const struct method_name *known = &method_names[i];

		if (!parse_is_word(word, known->name))
			continue;
		*method = method_of(known->algorithm, known->protocol);
		return known->collectives & ONLY(collective) ||
		       refuse(parser, "NCCL has no %s for %s", known->name,
			      collective_names[collective]);
	}
	return refuse_word(parser, word,
			   "a method (ring or tree with /ll, /ll128 or /simple; nvls/simple, "
			   "nvlstree/simple or pat/simple)");
}

static bool read_version(struct parser *parser, const char *word)
{
	uint32_t version;

	if (!parse_is_word(word, "version"))
		return refuse_word(parser, word, "\"version 1\" before all else");
	word = next_word(parser);
	if (!is_count(word, UINT32_MAX, &version) || version != FORMAT_VERSION)
		return refuse_word(parser, word, "1, the only version that this weft reads");
	parser->has_version = true;
	return read_end_of_line(parser);
}

static bool read_instances(struct parser *parser)
{
	const char *pattern = next_word_between(parser, " \t,");

	if (!*pattern)
		return refuse_word(parser, pattern, "an instance type or *");
	parser->instance_matches = false;
	for (; *pattern; pattern = next_word_between(parser, " \t,"))
		if (!fnmatch(instance_without_prefix(pattern), parser->filter.instance_name,
			     FNM_CASEFOLD))
			parser->instance_matches = true;
	parser->tables->names_others |= !parser->instance_matches;
	parser->tables->names_host |= parser->instance_matches;
	return true;
}

static bool read_question(struct parser *parser, struct question *question)
{
	const char *word = next_word(parser);

	if (!find_name(word, collective_names, LENGTH(collective_names), &question->collective))
		return refuse_word(parser, word,
				   "allreduce, allgather, reducescatter, broadcast or reduce");
	if (question->topic == TOPIC_METHOD)
		return true;
	if (!read_method(parser, next_word(parser), &question->method))
		return false;

	int algorithm = method_algorithm(question->method);

	/* NCCL has variables for these, and does not check a tuner's channels for CollNet NVLS. */
	return (algorithm != NVLS && algorithm != NVLS_TREE) ||
	       refuse(parser, "the %s of NVLS cannot be set here", topic_names[question->topic]);
}

static bool read_title(struct parser *parser, enum topic topic)
{
	struct table *table = &parser->table;

	*table = (struct table){ .question.topic = topic, .first_row = parser->tables->row_count };
	parser->table_line = parser->line;
	parser->most_nodes = 0;
	parser->keeps_table = parser->instance_matches &&
			      !(topic == TOPIC_CHANNELS && parser->filter.without_channels);
	if (parser->keeps_table && parser->tables->count == MAX_TABLES)
		return refuse(parser, "an instance type may have at most %d tables", MAX_TABLES);
	if (!read_question(parser, &table->question))
		return false;

	const char *word = next_word(parser);

	if (!*word)
		return true;
	if (!parse_is_word(word, "ranks-per-node"))
		return refuse_word(parser, word, "ranks-per-node or the end of the line");
	word = next_word(parser);
	if (!is_count(word, MAX_RANKS_PER_NODE, &table->ranks_per_node))
		return refuse_word(parser, word, "1 to 1024 ranks per node");
	return read_end_of_line(parser);
}

static bool read_answer(const struct parser *parser, const char *word, uint32_t *answer)
{
	uint32_t topic = parser->table.question.topic;
	uint64_t bytes;

	*answer = LEAVE_TO_NCCL;
	if (parse_is_word(word, "nccl"))
		return true;
	if (topic == TOPIC_METHOD)
		return read_method(parser, word, answer);
	if (topic == TOPIC_CHANNELS)
		return is_count(word, MAX_CHANNELS, answer) ||
		       refuse_word(parser, word, "1 to 64 channels");
	if (!parse_size(word, &bytes) || bytes < MIN_CHUNK || bytes > MAX_CHUNK)
		return refuse_word(parser, word, "a chunk size from 2K to 1G");
	*answer = bytes;
	return true;
}

static bool read_heading(struct parser *parser, const char *word)
{
	struct table *table = &parser->table;

	if (!parse_is_word(word, "nodes"))
		return refuse_word(parser, word, "a heading that starts with \"nodes\"");
	word = next_word(parser);
	do {
		if (table->column_count == MAX_COLUMNS)
			return refuse(parser, "a table may have at most %d columns of sizes",
				      MAX_COLUMNS);
		if (!read_answer(parser, word, &table->answers[table->column_count++]))
			return false;
		word = next_word(parser);
	} while (*word);
	return true;
}

/* "8", "8-15" or "8+". */
static bool is_node_range(char *word, struct row *row)
{
	char *mark = word + strcspn(word, "-+"), sign = *mark;

	*mark = '\0';

	bool starts_well = is_count(word, MAX_NODES, &row->least_nodes);

	*mark = sign;
	if (sign == '-')
		return starts_well && is_count(mark + 1, MAX_NODES, &row->most_nodes) &&
		       row->most_nodes >= row->least_nodes;
	row->most_nodes = sign ? MAX_NODES : row->least_nodes;
	return starts_well && (!sign || !mark[1]);
}

/* `end` holds that of the column before. */
static bool read_crossover(struct parser *parser, uint64_t *end)
{
	const char *word = next_word(parser);
	uint64_t start = *end, bytes;

	if (parse_is_word(word, "-"))
		return true;
	if (parse_is_word(word, "max"))
		*end = NO_END;
	else if (parse_size(word, &bytes) && bytes <= MAX_CROSSOVER)
		*end = bytes + 1;
	else
		return refuse_word(parser, word,
				   "a whole size (512, 64K, 1536M; up to 1024G), max or - in each "
				   "column");
	return *end > start ||
	       refuse(parser, "sizes must rise from left to right, but %.40s does not", word);
}

static bool read_row(struct parser *parser, char *word)
{
	struct tables *tables = parser->tables;
	struct row row = { 0 };
	uint64_t end = 0;

	if (!is_node_range(word, &row))
		return refuse_word(parser, word,
				   "1 to 1048576 nodes (8, 8-15 or 8+), or instances, methods, "
				   "channels or chunks");
	if (row.least_nodes <= parser->most_nodes)
		return refuse(parser, "nodes must rise from row to row, but %u follows %u",
			      row.least_nodes, parser->most_nodes);
	for (uint32_t i = 0; i < parser->table.column_count; i++) {
		if (!read_crossover(parser, &end))
			return false;
		row.ends[i] = end;
	}
	if (!read_end_of_line(parser))
		return false;
	if (parser->keeps_table) {
		if (tables->row_count == MAX_ROWS)
			return refuse(parser, "an instance type may have at most %d rows",
				      MAX_ROWS);
		tables->rows[tables->row_count++] = row;
	}
	parser->most_nodes = row.most_nodes;
	parser->table.row_count++;
	return true;
}

static bool overlap(const struct tables *tables, const struct table *a, const struct table *b)
{
	return question_equals(a->question, b->question) &&
	       (a->ranks_per_node == b->ranks_per_node || a->ranks_per_node == ANY_RANKS_PER_NODE ||
		b->ranks_per_node == ANY_RANKS_PER_NODE) &&
	       table_least_nodes(tables, a) <= table_most_nodes(tables, b) &&
	       table_least_nodes(tables, b) <= table_most_nodes(tables, a);
}

static bool finish_table(struct parser *parser)
{
	struct tables *tables = parser->tables;
	int title = parser->table_line;

	parser->table_line = 0;
	if (!title)
		return true;
	if (!parser->table.row_count) {
		parser->line = title;
		return refuse(parser, "this table has no rows");
	}
	if (!parser->keeps_table)
		return true;
	for (uint32_t i = 0; i < tables->count; i++)
		if (overlap(tables, &tables->tables[i], &parser->table)) {
			parser->line = title;
			return refuse(parser, "this table and that of line %d cover the same job",
				      parser->kept_lines[i]);
		}
	parser->kept_lines[tables->count] = title;
	tables->tables[tables->count++] = parser->table;
	return true;
}

static bool read_words(struct parser *parser)
{
	char *word = next_word(parser);
	uint32_t topic;

	if (!*word)
		return true;
	if (!parser->has_version)
		return read_version(parser, word);
	if (parse_is_word(word, "instances"))
		return finish_table(parser) && read_instances(parser);
	if (find_name(word, topic_names, LENGTH(topic_names), &topic))
		return finish_table(parser) && read_title(parser, topic);
	if (!parser->table_line)
		return refuse_word(parser, word, "instances, methods, channels or chunks");
	return parser->table.column_count ? read_row(parser, word) : read_heading(parser, word);
}

static bool read_line(struct parser *parser, const char *start, size_t length)
{
	const char *comment = memchr(start, '#', length);
	char line[MAX_LINE + 1];

	if (memchr(start, '\0', length))
		return refuse(parser, "this is UTF-16, or no text; save it as UTF-8");
	if (comment)
		length = comment - start;
	if (length > MAX_LINE)
		return refuse(parser, "a line may have at most %d bytes", MAX_LINE);
	memcpy(line, start, length);
	line[length] = '\0';
	parser->rest = line;

	bool is_good = read_words(parser);

	parser->rest = NULL;
	return is_good;
}

bool tables_parse(struct tables *tables, struct table_text text, struct table_filter filter)
{
	static const char byte_order_mark[3] = { '\xef', '\xbb', '\xbf' };
	struct parser parser = {
		.tables = tables, .filter = filter, .file = text.name, .instance_matches = true
	};
	const char *next = text.bytes, *end = next + text.length;

	tables->count = tables->row_count = 0;
	tables->names_host = tables->names_others = false;
	if (text.length >= sizeof(byte_order_mark) &&
	    !memcmp(next, byte_order_mark, sizeof(byte_order_mark)))
		next += sizeof(byte_order_mark);
	do {
		const char *start = next;

		while (next < end && *next != '\r' && *next != '\n')
			next++;
		parser.line++;
		if (!read_line(&parser, start, next - start))
			return false;
		next += next < end && *next == '\r';
		next += next < end && *next == '\n';
	} while (next < end);
	return parser.has_version ? finish_table(&parser)
				  : refuse(&parser, "expected \"version 1\", but the file ends");
}
