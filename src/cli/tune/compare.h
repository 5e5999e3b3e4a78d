/* Compares each method with the default, size by size, for each shape of job. */
#ifndef WEFT_CLI_TUNE_COMPARE_H
#define WEFT_CLI_TUNE_COMPARE_H

#include "cli/tune/findings.h"
#include "cli/tune/run.h"

/* With fewer runs, nothing can be said about noise. */
enum { MIN_RUNS = 3 };

struct sample {
	unsigned int runs;          /* 0 unless it can be compared */
	double median, least, most; /* microseconds */
	uint32_t ran;               /* the method that NCCL logged, or UNKNOWN_METHOD */
	double gain, noise;         /* as shares of the default's median */
	bool gains;                 /* enough, and by more than the noise */
};

struct point {
	uint64_t bytes;
	struct sample samples[CANDIDATES];
	uint32_t best; /* the kept candidate, or else the fastest other; DEFAULT if there is none */
	bool is_kept;
};

struct job {
	int collective;
	uint32_t ranks, nodes;
	struct point *points; /* by rising size */
	size_t point_count;
};

struct jobs {
	struct job *items; /* by collective, ranks per node and nodes */
	size_t count;
};

/* Jobs in which nothing can be compared become findings. */
void compare_runs(const struct runs *runs, double min_gain, struct jobs *jobs,
		  struct tune_findings *findings);
void jobs_free(struct jobs *jobs);

#endif
