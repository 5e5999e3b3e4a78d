#include "cli/perf/options.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/parse.h"
#include "cli/arguments.h"
#include "cli/complain.h"

#define DEFAULT_SIZES "8,512,8k,64k,512k,4M"

enum { MAX_INDEX = 1023, MAX_SECONDS = 86400 };

enum {
	OPTION_PLUGIN = 256,
	OPTION_ABI,
	OPTION_DEVICE,
	OPTION_GPU,
	OPTION_TIMEOUT,
	OPTION_VERBOSE,
	OPTION_LISTEN,
	/* From here on, the client's alone. */
	OPTION_SIZES,
	OPTION_OPERATION,
	OPTION_MEMORY,
	OPTION_IN_FLIGHT,
	OPTION_ITERATIONS,
	OPTION_DURATION,
	OPTION_REPEAT,
	OPTION_JSON,
};

static const struct option long_options[] = {
	{ "plugin", required_argument, NULL, OPTION_PLUGIN },
	{ "abi", required_argument, NULL, OPTION_ABI },
	{ "device", required_argument, NULL, OPTION_DEVICE },
	{ "gpu", required_argument, NULL, OPTION_GPU },
	{ "timeout", required_argument, NULL, OPTION_TIMEOUT },
	{ "verbose", no_argument, NULL, OPTION_VERBOSE },
	{ "listen", required_argument, NULL, OPTION_LISTEN },
	{ "sizes", required_argument, NULL, OPTION_SIZES },
	{ "operation", required_argument, NULL, OPTION_OPERATION },
	{ "memory", required_argument, NULL, OPTION_MEMORY },
	{ "in-flight", required_argument, NULL, OPTION_IN_FLIGHT },
	{ "iterations", required_argument, NULL, OPTION_ITERATIONS },
	{ "duration", required_argument, NULL, OPTION_DURATION },
	{ "repeat", required_argument, NULL, OPTION_REPEAT },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

void perf_options_print_help(void)
{
	puts("Usage: weft perf [OPTION...]                            two processes on this host\n"
	     "       weft perf [OPTION...] --listen [ADDRESS:]PORT    on one host, then\n"
	     "       weft perf [OPTION...] HOST:PORT                  on another\n"
	     "\n"
	     "Measures latency, message rate and bandwidth through an NCCL network plugin, and\n"
	     "checks the payloads.\n"
	     "\n"
	     "Options of each host:\n"
	     "  --listen PORT       serve one client and exit; ADDRESS:PORT names one address\n"
	     "  --plugin FILE       the plugin (default: weft's own); repeat it to compare\n"
	     "  --abi N             use ncclNetPlugin_vN, 6 to 12 (default: its newest)\n"
	     "  --device N          the plugin's device (default: 0)\n"
	     "  --gpu N             the GPU, where there is one (default: 0)\n"
	     "  --timeout SECONDS   give up after so long without progress (default: 60)\n"
	     "  --verbose           show the plugin's INFO lines as well as its warnings\n"
	     "\n"
	     "Options of the measurement, which a listener takes from its client:\n"
	     "  --sizes LIST        message sizes, such as 8,8KiB,1M; A..B doubles from A up to B\n"
	     "                      (default: " DEFAULT_SIZES ")\n"
	     "  --operation send|put  sends and receives, or one-sided puts that each have a\n"
	     "                      signal (default: send)\n"
	     "  --memory host|cuda  where the buffers are (default: host)\n"
	     "  --in-flight N       open requests per connection, 1 to 32 (default: 8)\n"
	     "  --duration SECONDS  time each figure for at least so long (default: 0.2)\n"
	     "  --iterations N      time each figure over N messages or round trips instead\n"
	     "  --repeat N          run each plugin N times, in turn, and report the median\n"
	     "                      and the spread (default: 1)\n"
	     "  --json              print the report as JSON");
}

static int take_duration(struct perf_options *options, const char *text)
{
	char *end;

	options->duration = strtod(text, &end);
	if (*end || !(options->duration > 0 && options->duration <= MAX_SECONDS))
		return fail("--duration must be a number of seconds above 0 and up to %d, not '%s'",
			    MAX_SECONDS, text);
	return 0;
}

static int take_size(const char *text, uint64_t *size)
{
	if (!parse_size(text, size) || *size > MAX_MESSAGE_SIZE)
		return fail("--sizes: '%s' is not a size up to 1 GiB, such as 8, 8k, 8KiB or 1M",
			    text);
	return 0;
}

/* One item of the list: a size, or FIRST..LAST. */
static int take_size_range(struct perf_options *options, char *item)
{
	char *dots = strstr(item, "..");
	uint64_t size, last;

	if (dots)
		*dots = '\0';
	if (take_size(item, &size) || take_size(dots ? dots + 2 : item, &last))
		return -1;
	if (size > last)
		return fail("--sizes: a range goes upwards, and %s is above its end", item);
	for (; size <= last; size = size ? 2 * size : 1) {
		if (options->size_count == MAX_SIZES)
			return fail("--sizes: at most %d sizes fit in a run", MAX_SIZES);
		options->sizes[options->size_count++] = size;
	}
	return 0;
}

static int take_sizes(struct perf_options *options, const char *list)
{
	char *copy = strdup(list), *rest = copy;
	int err = copy ? 0 : fail("out of memory");

	options->size_count = 0;
	while (rest && !err)
		err = take_size_range(options, strsep(&rest, ","));
	free(copy);
	return err;
}

static int take_operation(struct perf_options *options, const char *text)
{
	if (strcmp(text, "send") != 0 && strcmp(text, "put") != 0)
		return fail("--operation must be send or put, not '%s'", text);
	options->method = strcmp(text, "put") == 0 ? METHOD_PUT : METHOD_SEND;
	return 0;
}

static int take_memory(struct perf_options *options, const char *text)
{
	if (strcmp(text, "host") != 0 && strcmp(text, "cuda") != 0)
		return fail("--memory must be host or cuda, not '%s'", text);
	options->memory = strcmp(text, "cuda") == 0 ? MEMORY_CUDA : MEMORY_HOST;
	return 0;
}

static int take_plugin(struct host_choices *host, const char *file)
{
	if (!*file)
		return fail("--plugin needs a file name");
	if (host->plugin_count == MAX_PLUGINS)
		return fail("at most %d plugins can be compared", MAX_PLUGINS);
	host->plugins[host->plugin_count++] = file;
	return 0;
}

static int take_address(struct perf_options *options, enum perf_mode mode, const char *text)
{
	if (options->mode != PERF_LOCAL)
		return fail(
			"give one address, either to --listen or to connect to: '%s' is a second",
			text);
	options->mode = mode;
	return tcp_parse_address(text, mode != PERF_CONNECT, &options->address);
}

static int take_option(struct perf_options *options, int option, const char *text)
{
	struct host_choices *host = &options->host;

	switch (option) {
	case OPTION_PLUGIN:
		return take_plugin(host, text);
	case OPTION_ABI:
		return take_int("--abi", text, PLUGIN_OLDEST_ABI, PLUGIN_NEWEST_ABI, &host->abi);
	case OPTION_DEVICE:
		return take_int("--device", text, 0, MAX_INDEX, &host->device);
	case OPTION_GPU:
		return take_int("--gpu", text, 0, MAX_INDEX, &host->gpu);
	case OPTION_TIMEOUT:
		return take_int("--timeout", text, 1, MAX_SECONDS, &options->timeout);
	case OPTION_LISTEN:
		return take_address(options, PERF_LISTEN, text);
	case OPTION_SIZES:
		return take_sizes(options, text);
	case OPTION_OPERATION:
		return take_operation(options, text);
	case OPTION_MEMORY:
		return take_memory(options, text);
	case OPTION_IN_FLIGHT:
		return take_int("--in-flight", text, 1, MAX_IN_FLIGHT, &options->in_flight);
	case OPTION_ITERATIONS:
		return take_number("--iterations", text, 1, MAX_MESSAGES, &options->iterations);
	case OPTION_DURATION:
		return take_duration(options, text);
	case OPTION_REPEAT:
		return take_int("--repeat", text, 1, MAX_REPEAT, &options->repeat);
	default:
		host->verbose |= option == OPTION_VERBOSE;
		options->json |= option == OPTION_JSON;
		return 0;
	}
}

static int complete(struct perf_options *options, const char *client_option)
{
	if (options->mode == PERF_LISTEN && client_option)
		return fail("--%s belongs to the client, not with --listen", client_option);
	if (options->iterations && options->duration > 0)
		return fail("give --iterations or --duration, not both");
	if (options->duration <= 0)
		options->duration = 0.2;
	if (!options->size_count && take_sizes(options, DEFAULT_SIZES))
		return -1;
	if (perf_options_run(options, 0).largest_size * options->in_flight > MAX_BYTES_IN_FLIGHT)
		return fail("more than 4 GiB would be in flight: lower --sizes or --in-flight");
	return 0;
}

int perf_options_parse(struct perf_options *options, int argc, char **argv)
{
	const char *client_option = NULL;
	int option, index = 0;

	*options = (struct perf_options){ .timeout = 60, .in_flight = 8, .repeat = 1 };
	while ((option = getopt_long(argc, argv, ":h", long_options, &index)) != -1) {
		if (option == 'h') {
			options->mode = PERF_HELP;
			return 0;
		}
		if (option == ':' || option == '?') {
			complain_of_option(option, argv);
			return -1;
		}
		if (take_option(options, option, optarg))
			return -1;
		if (option >= OPTION_SIZES)
			client_option = long_options[index].name;
	}
	for (int i = optind; i < argc; i++) {
		if (take_address(options, PERF_CONNECT, argv[i]))
			return -1;
	}
	return complete(options, client_option);
}

struct run perf_options_run(const struct perf_options *options, int plugin)
{
	struct run run = { plugin, options->memory, options->in_flight, 0, options->method };

	for (int i = 0; i < options->size_count; i++) {
		if (options->sizes[i] > run.largest_size)
			run.largest_size = options->sizes[i];
	}
	return run;
}
