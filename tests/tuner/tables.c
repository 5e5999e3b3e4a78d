/* A site's own file: what it means, how it may be spelt, and what is refused. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "support/random.h"
#include "tuner/fixture.h"
#include "unit/unit.h"

static const char clean[] = "version 1\n"
			    "instances lab-* bench\n"
			    "methods allreduce ranks-per-node 8\n"
			    "nodes tree/ll nccl tree/simple ring/simple\n"
			    "4-8 1K - 1M 1G\n"
			    "16 3K 5K 3M max\n"
			    "32+ - - max -\n"
			    "chunks allgather pat/simple\n"
			    "nodes 32K\n"
			    "2 1M\n";

static uint32_t method_at(size_t nodes, uint64_t bytes)
{
	return fixture_method(ALL_REDUCE, nodes, 8 * nodes, bytes);
}

UNIT_TEST(cell_is_the_largest_size_of_its_column)
{
	EXPECT(fixture_load("lab-1", clean) == STATUS_OK);
	for (size_t nodes = 4; nodes <= 8; nodes++) {
		EXPECT(method_at(nodes, 0) == method_of(TREE, LL));
		EXPECT(method_at(nodes, KIB) == method_of(TREE, LL));
		EXPECT(method_at(nodes, KIB + 1) == method_of(TREE, SIMPLE));
		EXPECT(method_at(nodes, GIB) == method_of(RING, SIMPLE));
		EXPECT(method_at(nodes, GIB + 1) == LEAVE_TO_NCCL);
	}
	EXPECT(method_at(3, KIB) == LEAVE_TO_NCCL);
	EXPECT(method_at(16, 4 * KIB) == LEAVE_TO_NCCL);
	EXPECT(method_at(16, UINT64_C(1) << 60) == method_of(RING, SIMPLE));
	EXPECT(method_at(MAX_NODES, 0) == method_of(TREE, SIMPLE));
}

UNIT_TEST(sizes_between_rows_lie_on_a_line)
{
	EXPECT(fixture_load("bench", clean) == STATUS_OK);
	EXPECT(method_at(10, 1536) == method_of(TREE, LL));
	EXPECT(method_at(10, 1537) == LEAVE_TO_NCCL);
	EXPECT(method_at(10, 2049) == method_of(TREE, SIMPLE));
	EXPECT(method_at(12, 2 * MIB) == method_of(TREE, SIMPLE));
	EXPECT(method_at(12, 2 * MIB + 1) == method_of(RING, SIMPLE));
	EXPECT(method_at(15, GIB + 1) == LEAVE_TO_NCCL); /* Beside max, the other size holds. */
}

UNIT_TEST(table_applies_to_its_instances_and_ranks_per_node)
{
	struct question chunk = { TOPIC_CHUNK, ALL_GATHER, method_of(PAT, SIMPLE) };

	EXPECT(fixture_load("lab-1", clean) == STATUS_OK);
	EXPECT(fixture_method(ALL_REDUCE, 4, 33, KIB) == LEAVE_TO_NCCL);
	EXPECT(fixture_answer(chunk, 2, 3, KIB) == 32 * KIB);
	EXPECT(fixture_load("benches", clean) == STATUS_OK && tuning_hash() == 0);
	EXPECT(!fixture_load("", "version 1\nmethods reduce\nnodes ring/ll\n1+ max") &&
	       tuning_hash());
}

UNIT_TEST(instance_type_may_be_spelt_as_on_sagemaker)
{
	const char *file = "version 1\ninstances ML.p5.48xlarge ml.p5e.*\nmethods reduce\nnodes "
			   "ring/ll\n1+ max";

	EXPECT(!fixture_load("p5.48xlarge", file) && tuning_tables()->count == 1);
	EXPECT(!fixture_load("p5e.48xlarge", file) && tuning_tables()->count == 1);
	EXPECT(!*unit_warning());
}

UNIT_TEST(file_for_other_hosts_gets_a_warning_and_leaves_the_builtin_tables)
{
	struct settings settings = fixture_settings(NULL);

	EXPECT(!fixture_load("p5.48xlarge", "version 1\ninstances p5.*") && !tuning_hash());
	EXPECT(!fixture_load("p5.48xlarge", "version 1") && !tuning_hash() && !*unit_warning());
	EXPECT(!tuning_load(&settings, "p5.48xlarge", true));

	uint32_t builtin = tuning_hash();

	EXPECT(!fixture_load("p5.48xlarge", clean) && builtin && tuning_hash() == builtin);
	EXPECT(strstr(unit_warning(), "\"p5.48xlarge\", so the built-in tables stay") != NULL);
}

static uint32_t hash_of(const char *text)
{
	EXPECT(fixture_load("lab-1", text) == STATUS_OK);
	return tuning_hash();
}

/* Lasts until the next call. */
static const char *clean_with(const char *old, const char *new)
{
	static char text[4 * sizeof(clean)];
	const char *rest = clean;
	char *end = text;

	for (const char *found; (found = strstr(rest, old)); rest = found + strlen(old))
		end += sprintf(end, "%.*s%s", (int)(found - rest), rest, new);
	EXPECT(rest != clean);
	memcpy(end, rest, strlen(rest) + 1);
	return text;
}

UNIT_TEST(file_reads_alike_however_it_was_saved)
{
	static const char *const changes[][2] = {
		{ "\n", "\r\n" },
		{ "\n", "\r" },
		{ "\n", " \t\n\n  \n\t" },
		{ "\n", "# note \xc2\xb5\n" },
		{ " ", "\t" },
		{ "version", "\xef\xbb\xbfVERSION" },
		{ "instances lab-* ", "Instances LAB-*, " },
		{ "methods allreduce ranks-per-node", "METHODS AllReduce Ranks-Per-Node" },
		{ "nodes tree/ll nccl", "Nodes Tree/LL NCCL" },
		{ "max", "MAX" },
		{ "1M", "1024kib" },
		{ "2 1M\n", "2 1M" },
		{ "2 1M\n", "2 1M\ninstances other\nmethods reduce\nnodes ring/ll\n2 max\n" },
	};
	uint32_t hash = hash_of(clean);

	for (size_t i = 0; i < LENGTH(changes); i++)
		EXPECT(hash_of(clean_with(changes[i][0], changes[i][1])) == hash);
}

UNIT_TEST(hash_changes_with_any_choice)
{
	static const char *const changes[][2] = {
		{ "3K", "3073" },       { "4-8", "4-9" },  { "4-8", "3-8" },
		{ "node 8", "node 4" }, { "32K", "64K" },  { "allgather", "reducescatter" },
		{ "/ll", "/ll128" },    { "pat", "ring" },
	};
	uint32_t hash = hash_of(clean);

	for (size_t i = 0; i < LENGTH(changes); i++)
		EXPECT(hash_of(clean_with(changes[i][0], changes[i][1])) != hash);
}

static bool was_refused(enum status status, const char *complaint)
{
	bool is_named = strstr(unit_warning(), complaint);

	if (!is_named)
		printf("# expected \"%s\" in: %s\n", complaint, unit_warning());
	return is_named && status == STATUS_USAGE && !tuning_hash() && !tuning_tables()->count;
}

UNIT_TEST(bad_line_is_named_by_file_and_number)
{
	static const char *const faults[][3] = {
		{ "version 1\n", "\r\n\r\n", "site.tuner:3: expected \"version 1\"" },
		{ "version 1", "version 2", ":1: expected 1, the only version" },
		{ " lab-* bench", "", ":2: expected an instance type or *, but the line ends" },
		{ "methods", "method", ":3: expected instances, methods, channels or chunks" },
		{ "allreduce", "alltoall", ":3: expected allreduce, allgather" },
		{ "ranks-per-node", "ppn", ":3: expected ranks-per-node" },
		{ "node 8", "node 0", ":3: expected 1 to 1024 ranks" },
		{ "node 8", "node 8 4", ":3: expected the end of the line, but found \"4\"" },
		{ "nodes tree", "tree", ":4: expected a heading" },
		{ "tree/ll", "tree", ":4: expected a method" },
		{ "allreduce", "allgather", ":4: NCCL has no tree/ll for allgather" },
		{ "4-8", "8-4", ":5: expected 1 to 1048576 nodes" },
		{ "4-8", "0", ":5: expected 1 to 1048576 nodes" },
		{ "32+", "32+1", ":7: expected 1 to 1048576 nodes" },
		{ "32+", "1048577", ":7: expected 1 to 1048576 nodes" },
		{ " 1G", "", ":5: expected a whole size" },
		{ "1G", "1G 2G", ":5: expected the end of the line" },
		{ "1G", "1025G", ":5: expected a whole size" },
		{ "3M", "2.5M", ":6: expected a whole size" },
		{ "3M", "3 M", ":6: sizes must rise" },
		{ "max -", "max max", ":7: sizes must rise" },
		{ "16 ", "8 ", ":6: nodes must rise from row to row, but 8 follows 8" },
		{ "pat/", "nvls/", ":8: the chunks of NVLS cannot be set" },
		{ "32K", "1K", ":9: expected a chunk size from 2K" },
		{ "chunks", "channels", ":9: expected 1 to 64 channels" },
		{ "32K", "", ":9: expected a chunk size" },
		{ "2 1M\n", "", ":8: this table has no rows" },
	};

	/* Also in tables for other hosts, so that a fault shows wherever the file is tried. */
	for (size_t i = 0; i < LENGTH(faults); i++) {
		const char *text = clean_with(faults[i][0], faults[i][1]);

		EXPECT(was_refused(fixture_load("lab-1", text), faults[i][2]));
		EXPECT(was_refused(fixture_load("other", text), faults[i][2]));
	}
	EXPECT(was_refused(fixture_load("", ""), ":1: expected \"version 1\", but the file ends"));
	EXPECT(was_refused(fixture_load_bytes("", "\xff\xfev\0e\0", 6), ":1: this is UTF-16"));
}

UNIT_TEST(tables_may_not_overlap)
{
	EXPECT(hash_of(clean_with("2 1M\n", "2 1M\nmethods allreduce\nnodes ring/ll\n1-3 max")));
	EXPECT(was_refused(fixture_load("lab-1", clean_with("2 1M\n", "2 1M\nmethods allreduce\n"
								      "nodes ring/ll\n1-4 max")),
			   ":11: this table and that of line 3 cover the same job"));
}

/* The start, and then `count` times the text before a rising number and that after it. */
static enum status load_repeated(const char *start, const char *before, const char *after,
				 int count)
{
	char *text;
	size_t length;
	FILE *stream = open_memstream(&text, &length);

	fprintf(stream, "version 1\n%s", start);
	for (int i = 1; i <= count; i++)
		fprintf(stream, "%s%d%s", before, i, after);
	fclose(stream);

	enum status status = fixture_load("", text);

	free(text);
	return status;
}

UNIT_TEST(limits_are_reached_and_not_passed)
{
	static const char title[] = "methods reduce\nnodes ring/ll\n";

	EXPECT(load_repeated("", title, " max\n", MAX_TABLES) == STATUS_OK);
	EXPECT(was_refused(load_repeated("", title, " max\n", MAX_TABLES + 1),
			   "at most 64 tables"));
	EXPECT(load_repeated(title, "", " max\n", MAX_ROWS) == STATUS_OK);
	EXPECT(was_refused(load_repeated(title, "", " max\n", MAX_ROWS + 1), "at most 1024 rows"));
	EXPECT(was_refused(load_repeated("channels reduce ring/ll\nnodes", " ", "", MAX_COLUMNS),
			   "no rows"));
	EXPECT(was_refused(
		load_repeated("channels reduce ring/ll\nnodes", " ", "", MAX_COLUMNS + 1),
		"at most 16 columns"));
	EXPECT(was_refused(load_repeated("instances", " ", "", 300),
			   ":2: a line may have at most"));
	EXPECT(load_repeated("#", " ", "", 300) == STATUS_OK);
	EXPECT(was_refused(load_repeated("", "#", "\n", 200000), "larger than 1 MiB"));
}

static enum status load_path(const char *path)
{
	struct settings settings = fixture_settings(path);

	return tuning_load(&settings, "p5.48xlarge", true);
}

UNIT_TEST(unreadable_file_is_named_and_the_builtin_tables_do_not_stand_in)
{
	char directory[] = "/tmp/weft-XXXXXX", path[64];

	EXPECT(mkdtemp(directory) != NULL);
	snprintf(path, sizeof(path), "%s/site", directory);
	EXPECT(was_refused(load_path(path), "/site\": No such file"));
	EXPECT(was_refused(load_path(directory), "not a regular file"));
	EXPECT(mkfifo(path, 0600) == 0 && was_refused(load_path(path), "/site\": it is not a"));
	unlink(path);
	rmdir(directory);
}

UNIT_TEST(damaged_file_is_refused_or_gives_only_methods_that_exist)
{
	static const char alphabet[] = "0123456789 \n\r#+-/KMGlmx\xef";
	uint64_t random = 1;
	int accepted = 0;

	for (int round = 0; round < 2000; round++) {
		char text[sizeof(clean)];

		memcpy(text, clean, sizeof(text));
		for (int i = 0; i <= round % 3; i++)
			text[random_below(&random, sizeof(text) - 1)] =
				alphabet[random_below(&random, sizeof(alphabet))];

		enum status status = fixture_load_bytes("lab-1", text, sizeof(text) - 1);

		accepted += status == STATUS_OK;
		EXPECT(status == STATUS_OK || was_refused(status, "site.tuner:"));
		EXPECT(method_at(1 + round % 40, UINT64_C(1) << round % 41) <=
		       method_of(RING, SIMPLE));
	}
	EXPECT(accepted > 20 && accepted < 1000);
}
