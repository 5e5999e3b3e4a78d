/* One run of nccl-tests, as its output describes it. */
#ifndef WEFT_CLI_TUNE_RUN_H
#define WEFT_CLI_TUNE_RUN_H

#include "tuner/table.h"

/*
 * What is compared is a candidate: a method, LEAVE_TO_NCCL, or the default. The default is what a
 * job gets without a site's file, which includes the built-in tables.
 */
enum { DEFAULT = 1 + (PAT + 1) * NCCL_PROTOCOLS, CANDIDATES, UNKNOWN_METHOD = CANDIDATES };

enum { UNKNOWN_COLLECTIVE = -1, UNTUNABLE_COLLECTIVE = -2 };
enum { MAX_SIZES = 1024, INSTANCES_SIZE = 256 };

/* Where the tables of the ranks came from, as the plugin logs it. */
enum source {
	SOURCE_UNSEEN,
	SOURCE_BUILT_IN,
	SOURCE_FILE,
	SOURCE_NOT_EFA,
	SOURCE_FEW_RAILS,
	SOURCE_TURNED_OFF
};

struct timing {
	uint64_t bytes;
	double total_us;
	unsigned int count; /* in place and out of place, for each type and operation */
};

/* The method that NCCL logged for a size. */
struct choice {
	uint64_t bytes;
	uint32_t method;
	bool counts_one_rank; /* NCCL 2.24 and later log a rank's part of an all-gather */
};

struct run {
	char *file;
	bool was_named; /* on the command line, as opposed to found in a folder */
	bool is_ours;   /* weft tune launched it */
	bool is_probe;  /* it logs every choice, which takes time, so its times do not count */
	bool is_output; /* of nccl-tests */
	bool is_copy;   /* of another run's text */
	uint32_t digest;

	int collective;
	uint32_t candidate;
	uint32_t ranks, nodes;
	char type[16];

	bool has_ended, has_failed, has_hung, has_wrong_values, was_checked, times_the_cpu;
	unsigned int broken_rows;
	char ending[64];     /* how the launcher ended, if not well */
	char complaint[400]; /* the first line that tells of an error */

	bool names_network, names_weft, hosts_differ;
	enum source source;
	uint32_t hash;
	char instances[INSTANCES_SIZE];     /* patterns, with spaces between */
	char algorithms[64], protocols[64]; /* NCCL_ALGO and NCCL_PROTO */

	struct timing *timings;
	struct choice *choices;
	size_t timing_count, choice_count;
};

struct runs {
	struct run **items;
	size_t count;
};

struct run *runs_add(struct runs *runs, const char *file);
void runs_free(struct runs *runs);

/* Sizes beyond the first MAX_SIZES are dropped. */
void run_add_time(struct run *run, uint64_t bytes, double us);
void run_add_choice(struct run *run, struct choice choice);

/* 0 if the run has no such size. */
double run_time(const struct run *run, uint64_t bytes);
/* UNKNOWN_METHOD if NCCL logged none for this size, or more than one. */
uint32_t run_choice(const struct run *run, uint64_t bytes);

bool candidate_is_method(uint32_t candidate);
/* "default", "nccl" or a method's name; NULL for any other number. */
const char *candidate_name(uint32_t candidate);
uint32_t candidate_named(const char *name);

/* Whether the list has the first word of `words`. */
bool instances_have(const char *list, const char *words);
/* Adds a type, unless it is there, as a pattern that a table's "instances" line can hold. */
void instances_add(char list[INSTANCES_SIZE], const char *name, size_t length);

#endif
