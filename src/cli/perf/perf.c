/* weft perf: arranges the runs, and the processes that carry them out. */
#include <unistd.h>

#include "cli/commands.h"
#include "cli/own_plugin.h"
#include "cli/perf/report.h"
#include "cli/terminal.h"

/* The barrier keeps either host from hanging up on a worker that is still closing. */
static int run_with_peer(const struct channel *channel, enum role role,
			 const struct assignment *assignment)
{
	if (worker_run_one(measure, assignment, role, channel->fd, channel->timeout))
		return -1;
	return channel_barrier(channel);
}

static int lead_run(const struct channel *channel, const struct assignment *assignment)
{
	if (channel->fd < 0)
		return worker_run_both(measure, assignment, channel->timeout);
	if (channel_send_run(channel, &assignment->run, assignment->options->host.plugin_count))
		return -1;
	return run_with_peer(channel, ROLE_CLIENT, assignment);
}

/* The plugins take turns, so that a drift in the machine's speed touches all of them alike. */
static int run_all(const struct perf_options *options, const struct channel *channel,
		   struct outcome *outcomes, int count)
{
	for (int i = 0; i < count; i++) {
		int plugin = i % options->host.plugin_count;
		struct assignment assignment = { options, perf_options_run(options, plugin),
						 &outcomes[i], i + 1, count };

		if (lead_run(channel, &assignment))
			return fail("the run of %s failed", options->host.plugins[plugin]);
	}
	return channel->fd < 0 ? 0 : channel_send_end(channel);
}

static int lead(const struct perf_options *options, const struct channel *channel)
{
	int count = options->repeat * options->host.plugin_count;
	struct outcome *outcomes = shared_memory_allocate(count * sizeof(*outcomes));
	int err = outcomes ? run_all(options, channel, outcomes, count) : -1;

	terminal_progress_end();
	if (!err)
		report_print(options, outcomes);
	shared_memory_free(outcomes, count * sizeof(*outcomes));
	return err;
}

static int serve(const struct perf_options *options, const struct channel *channel)
{
	struct assignment assignment = { .options = options };
	int result;

	while ((result = channel_receive_run(channel, &assignment.run,
					     options->host.plugin_count)) == 0) {
		if (run_with_peer(channel, ROLE_SERVER, &assignment))
			return -1;
	}
	return result == CHANNEL_ENDED ? 0 : -1;
}

static int perform(const struct perf_options *options)
{
	struct channel channel = { .fd = -1, .timeout = options->timeout };
	bool listening = options->mode == PERF_LISTEN;

	if (options->mode == PERF_LOCAL)
		return lead(options, &channel);
	channel.fd =
		listening ? tcp_accept_one(&options->address)
			  : tcp_connect(&options->address, options->timeout, "weft perf --listen");
	if (channel.fd < 0)
		return -1;

	int err = listening ? serve(options, &channel) : lead(options, &channel);

	close(channel.fd);
	return err;
}

int perf_command(int argc, char **argv)
{
	struct perf_options options;

	if (perf_options_parse(&options, argc, argv))
		return usage_error("weft perf");
	if (options.mode == PERF_HELP) {
		perf_options_print_help();
		return EXIT_SUCCESS;
	}
	if (!options.host.plugin_count)
		options.host.plugins[options.host.plugin_count++] = own_plugin();
	return perform(&options) ? EXIT_FAILURE : EXIT_SUCCESS;
}
