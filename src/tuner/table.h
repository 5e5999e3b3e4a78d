/* Tables of crossover sizes, as docs/tuner.md describes them. */
#ifndef WEFT_TUNER_TABLE_H
#define WEFT_TUNER_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_TABLES = 64, MAX_ROWS = 1024, MAX_COLUMNS = 16, MAX_NODES = 1 << 20 };

/* With MAX_NODES, this keeps interpolation within 64 bits. */
#define MAX_CROSSOVER (UINT64_C(1) << 40)
#define NO_END UINT64_MAX

/* These three have NCCL's numbers. */
enum collective { BROADCAST, REDUCE, ALL_GATHER, REDUCE_SCATTER, ALL_REDUCE };
enum algorithm { TREE, RING, NVLS = 4, NVLS_TREE, PAT };
enum nccl_protocol { LL, LL128, SIMPLE, NCCL_PROTOCOLS };

/* What a table's answers are: methods, numbers of channels, or bytes in a chunk. */
enum topic { TOPIC_METHOD, TOPIC_CHANNELS, TOPIC_CHUNK };

enum { LEAVE_TO_NCCL = 0, ANY_RANKS_PER_NODE = 0 };

/* A method is an algorithm with a protocol. None is LEAVE_TO_NCCL. */
static inline uint32_t method_of(int algorithm, int protocol)
{
	return 1 + algorithm * NCCL_PROTOCOLS + protocol;
}

static inline int method_algorithm(uint32_t method)
{
	return (method - 1) / NCCL_PROTOCOLS;
}

static inline int method_protocol(uint32_t method)
{
	return (method - 1) % NCCL_PROTOCOLS;
}

/* The structures down to `struct table` are hashed, so they have no padding. */
struct question {
	uint32_t topic, collective;
	uint32_t method; /* whose channels or chunks are meant; 0 for TOPIC_METHOD */
};

struct row {
	uint32_t least_nodes, most_nodes;
	uint64_t ends[MAX_COLUMNS]; /* the first size that is past each column */
};

struct table {
	struct question question;
	uint32_t ranks_per_node;
	uint32_t column_count, answers[MAX_COLUMNS];
	uint32_t first_row, row_count; /* at least one, by rising number of nodes */
};

/* Those for one instance type. No two answer the same question for the same communicator. */
struct tables {
	uint32_t count, row_count;
	bool names_host, names_others; /* whether an instances line matched, and one did not */
	struct table tables[MAX_TABLES];
	struct row rows[MAX_ROWS];
};

static inline bool question_equals(struct question a, struct question b)
{
	return a.topic == b.topic && a.collective == b.collective && a.method == b.method;
}

static inline uint32_t table_least_nodes(const struct tables *tables, const struct table *table)
{
	return tables->rows[table->first_row].least_nodes;
}

static inline uint32_t table_most_nodes(const struct tables *tables, const struct table *table)
{
	return tables->rows[table->first_row + table->row_count - 1].most_nodes;
}

#endif
