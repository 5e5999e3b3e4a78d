/* nccl-check: an ordinary CUDA and NCCL program that verifies every value it receives. */
#ifndef CHECK_H
#define CHECK_H

#include <cuda_runtime_api.h>
#include <nccl.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mode {
	MODE_SWEEP,
	MODE_INIT,
	MODE_AGAIN,
	MODE_ABORT,
	MODE_FAULTS,
	MODE_LATE,
	MODE_SCRIPT,
	MODE_KILL
};

enum { MAX_RANKS = 64 };
enum { MAX_COMMUNICATORS = 1024 }; /* made by ncclCommInitRank, in one run */

struct options {
	enum mode mode;
	int ranks, gpus_per_host;
	size_t min_bytes, max_bytes, factor;
	const char *operations; /* comma-separated; NULL for all */
	bool register_buffers;
	const char *expected_route;
	char *last_hosts_setting;
	int timeout_seconds;
	int timed_iterations;
	const char *log_directory;
	char *fault_steps; /* separated by semicolons */
	int step_ms, timeline_ms;
	bool awaits_every_nic;
	int seconds_for_an_error; /* 0: a stall will do */
	int late_ms;
	bool is_late_to_connect;
	bool leaves_log_alone;
};

/* In place of a rank's count of meetings, once it has ended early on purpose. */
enum { EXITED = INT32_MAX - 1, DEAD = INT32_MAX };

/* Memory shared by all ranks. */
struct meeting_point {
	ncclUniqueId id[MAX_COMMUNICATORS];
	_Atomic bool id_ready[MAX_COMMUNICATORS];
	_Atomic int meetings[MAX_RANKS];
	_Atomic int last_sweep; /* under faults; 0 until rank 0 has decided */
};

struct rank {
	const struct options *options;
	struct meeting_point *meeting_point;
	int index, count;
	ncclComm_t communicator;
	cudaStream_t stream;
	uint32_t *input, *output; /* on the GPU */
	uint32_t *staging;        /* on the host */
	void *registrations[2];
	uint32_t round; /* varies the data, so that leftovers never pass for results */
};

/* rank.c */
struct operation;

void run_rank(const struct options *options, struct meeting_point *meeting_point, int index);
_Noreturn void fail(const struct rank *rank, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
double seconds_now(void);
void sleep_until(double seconds);
/* Returns once every living rank has called it as often. */
void meet(struct rank *rank);
/* Ends this rank by SIGKILL, which does not fail the run. */
void die_on_purpose(const struct rank *rank);
/* Ends this rank with status 0, and with all that it has open. */
void exit_on_purpose(const struct rank *rank);
/* Fails if the communicator reports an error first, or if it takes half of the time limit. */
void finish_stream(const struct rank *rank, const char *work);
ncclUniqueId share_id(const struct rank *rank, int generation);
void run_verified(struct rank *rank, const struct operation *operation, size_t bytes);

#define CUDA(rank, call)                                                         \
	do {                                                                     \
		cudaError_t error_ = (call);                                     \
		if (error_ != cudaSuccess)                                       \
			fail(rank, "%s: %s", #call, cudaGetErrorString(error_)); \
	} while (0)

#define NCCL(rank, call)                                                         \
	do {                                                                     \
		ncclResult_t error_ = (call);                                    \
		if (error_ != ncclSuccess)                                       \
			fail(rank, "%s: %s", #call, ncclGetErrorString(error_)); \
	} while (0)

/* operations.c */
#define GUARD_WORDS 16

struct operation {
	const char *name;
	bool floats, in_place;
	/* The buffer is one block per rank, of an odd number of words. */
	bool per_rank_blocks;
	ncclResult_t (*start)(const struct rank *rank, const uint32_t *input, size_t words);
	/* Returns false for output words that the operation must leave alone. */
	bool (*expect)(const struct rank *rank, size_t words, size_t index, uint32_t *value);
};

extern const struct operation operations[]; /* ends with a NULL name */
const struct operation *find_operation(const char *name);
ncclResult_t start_operation(struct rank *rank, const struct operation *operation, size_t bytes);
/* Starts it again on the same input, which must not be in place. */
ncclResult_t repeat_operation(struct rank *rank, const struct operation *operation, size_t bytes);
void verify_operation(const struct rank *rank, const struct operation *operation, size_t bytes);

/* faults.c */
void faults_inject(const struct rank *rank, double seconds, const char *rules);
void faults_begin(const struct rank *rank);
void faults_count(size_t verified_bytes);
/* Takes the next step if it is due. Returns false once the last one is over. */
bool faults_advance(const struct rank *rank);

/* schedule.c */
bool schedule_is_well_formed(const char *steps);
/* Gives the device each step's rules at its time, from a thread that schedule_finish waits for. */
void schedule_start(const struct rank *rank);
void schedule_finish(const struct rank *rank);

/* script.c */
struct verb {
	const char *name;
	void (*take)(struct rank *rank, const char *step);
};

/* Only a program that is linked with ../onesided has these. They end with a NULL name. */
extern const struct verb further_verbs[] __attribute__((weak));

/* The communicator that the step's nth letter names. */
ncclComm_t *named(const struct rank *rank, const char *step, int nth);
void script_run(struct rank *rank);

/* nccl_log.c */
void log_path(const struct options *options, int rank, char *path, size_t capacity);
/* Prints the network that NCCL used. Returns false if it is not the one asked for. */
bool report_network(const struct options *options);
void report_warnings(const struct options *options);

#endif
