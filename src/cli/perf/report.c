#include "cli/perf/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/json.h"

struct summary {
	double median, min, max;
};

/* One plugin at one size, over all repeats. */
struct figures {
	struct summary latency_us, messages_per_second, bytes_per_second;
};

static const char *const registration_names[] = {
	[REGISTRATION_HOST] = "host",
	[REGISTRATION_CUDA] = "cuda",
	[REGISTRATION_DMABUF] = "dmabuf",
};

static int compare_numbers(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static struct summary summarize(double *values, int count)
{
	qsort(values, count, sizeof(*values), compare_numbers);
	return (struct summary){ (values[(count - 1) / 2] + values[count / 2]) / 2, values[0],
				 values[count - 1] };
}

static struct figures figures_of(const struct perf_options *options, const struct outcome *outcomes,
				 int plugin, int size_index)
{
	double latencies[MAX_REPEAT], rates[MAX_REPEAT], bandwidths[MAX_REPEAT];

	for (int i = 0; i < options->repeat; i++) {
		const struct outcome *outcome = &outcomes[i * options->host.plugin_count + plugin];

		latencies[i] = outcome->samples[size_index].latency_us;
		rates[i] = outcome->samples[size_index].messages_per_second;
		bandwidths[i] = rates[i] * (double)options->sizes[size_index];
	}
	return (struct figures){ summarize(latencies, options->repeat),
				 summarize(rates, options->repeat),
				 summarize(bandwidths, options->repeat) };
}

static void write_summary(struct json *json, const char *key, struct summary summary)
{
	json_begin_object(json, key);
	json_number(json, "median", summary.median);
	json_number(json, "min", summary.min);
	json_number(json, "max", summary.max);
	json_end_object(json);
}

static void write_plugin(struct json *json, const struct perf_options *options,
			 const struct outcome *outcomes, int plugin)
{
	const struct outcome *first = &outcomes[plugin];

	json_begin_object(json, NULL);
	json_string(json, "file", options->host.plugins[plugin]);
	json_string(json, "network", first->network);
	json_integer(json, "abi", first->abi);
	json_integer(json, "device", options->host.device);
	json_string(json, "device_name", first->device_name);
	json_string(json, "registration", registration_names[first->registration]);
	json_boolean(json, "flush", first->flush);
	json_boolean(json, "copies_signals", first->copies_signals);
	json_begin_array(json, "results");
	for (int i = 0; i < options->size_count; i++) {
		struct figures figures = figures_of(options, outcomes, plugin, i);

		json_begin_object(json, NULL);
		json_integer(json, "size_bytes", options->sizes[i]);
		write_summary(json, "latency_us", figures.latency_us);
		write_summary(json, "messages_per_second", figures.messages_per_second);
		write_summary(json, "bytes_per_second", figures.bytes_per_second);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

static void print_json(const struct perf_options *options, const struct outcome *outcomes)
{
	struct json json = { 0 };

	json_begin_object(&json, NULL);
	json_string(&json, "version", PACKAGE_VERSION);
	json_string(&json, "peer", options->mode == PERF_CONNECT ? options->address.host : NULL);
	json_string(&json, "operation", options->method == METHOD_PUT ? "put" : "send");
	json_string(&json, "memory", options->memory == MEMORY_CUDA ? "cuda" : "host");
	json_integer(&json, "in_flight", options->in_flight);
	json_integer(&json, "repeat", options->repeat);
	json_begin_array(&json, "plugins");
	for (int plugin = 0; plugin < options->host.plugin_count; plugin++)
		write_plugin(&json, options, outcomes, plugin);
	json_end_array(&json);
	json_end_object(&json);
}

static void print_preamble(const struct perf_options *options, const struct outcome *outcomes)
{
	static const char *const memory[] = {
		[REGISTRATION_HOST] = "host memory",
		[REGISTRATION_CUDA] = "GPU memory",
		[REGISTRATION_DMABUF] = "GPU memory by dma-buf",
	};

	for (int i = 0; i < options->host.plugin_count; i++) {
		const struct outcome *first = &outcomes[i];

		printf("Plugin %d: %s (%sv%d), %s\n", i + 1, first->network,
		       options->method == METHOD_PUT ? "puts with signals, Rma " : "", first->abi,
		       options->host.plugins[i]);
		printf("          device %d (%s), %s%s%s\n", options->host.device,
		       first->device_name, memory[first->registration],
		       first->flush ? ", flushed" : "",
		       first->copies_signals ? ", signals read by cuMemcpy" : "");
	}
	printf("Peer: %s. In flight: %d. Payloads checked.\n",
	       options->mode == PERF_CONNECT ? options->address.host : "a process on this host",
	       options->in_flight);
	if (options->repeat > 1)
		printf("Medians of %d runs; the spread is (max - min) / median.\n",
		       options->repeat);
}

static void print_size(uint64_t size)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB" };
	int unit = 0;

	for (; size && size % 1024 == 0; size /= 1024)
		unit++;
	printf("%10" PRIu64 " %-3s", size, units[unit]);
}

static void print_spread(const struct perf_options *options, struct summary summary)
{
	if (options->repeat > 1)
		printf(" %6.0f%%", 100 * (summary.max - summary.min) / summary.median);
}

static void print_table(const struct perf_options *options, const struct outcome *outcomes)
{
	const char *spread = options->repeat > 1 ? "  spread" : "";
	bool comparing = options->host.plugin_count > 1;

	print_preamble(options, outcomes);
	printf("\n%14s%s %13s%s %13s%s %10s\n", "size", comparing ? "  plugin" : "", "latency (us)",
	       spread, "messages/s", spread, "GB/s");
	for (int i = 0; i < options->size_count; i++) {
		for (int plugin = 0; plugin < options->host.plugin_count; plugin++) {
			struct figures figures = figures_of(options, outcomes, plugin, i);

			print_size(options->sizes[i]);
			if (comparing)
				printf(" %7d", plugin + 1);
			printf(" %13.2f", figures.latency_us.median);
			print_spread(options, figures.latency_us);
			printf(" %13.0f", figures.messages_per_second.median);
			print_spread(options, figures.messages_per_second);
			printf(" %10.3f\n", figures.bytes_per_second.median / 1e9);
		}
	}
}

void report_print(const struct perf_options *options, const struct outcome *outcomes)
{
	if (options->json)
		print_json(options, outcomes);
	else
		print_table(options, outcomes);
}
