/* The command line of weft perf. */
#ifndef WEFT_CLI_PERF_OPTIONS_H
#define WEFT_CLI_PERF_OPTIONS_H

#include "cli/perf/link.h"
#include "cli/tcp.h"

enum { MAX_REPEAT = 1000 };

enum perf_mode { PERF_LOCAL, PERF_CONNECT, PERF_LISTEN, PERF_HELP };

struct perf_options {
	enum perf_mode mode;
	struct tcp_address address;
	struct host_choices host;
	int timeout; /* seconds */

	/* A listener has none of the rest. */
	uint64_t sizes[MAX_SIZES];
	int size_count;
	enum method method;
	enum memory_kind memory;
	int in_flight;
	uint64_t iterations; /* 0 to go by the duration */
	double duration;     /* seconds */
	int repeat;
	bool json;
};

/* Returns 0, or -1 once it has complained. */
int perf_options_parse(struct perf_options *options, int argc, char **argv);
void perf_options_print_help(void);

/* The run that these options ask of a plugin. */
struct run perf_options_run(const struct perf_options *options, int plugin);

#endif
