#include "host.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/complain.h"
#include "put_round.h"

enum { OLDEST_ABI = 10, CONNECT_NAP_US = 200, SLOT_PADDING = 8192, MOST_MEMORY = 16 << 20 };

void host_meet(const struct host *host)
{
	pthread_barrier_wait(&host->board->barrier);
}

static int join_fabric(struct host *host)
{
	char number[24];

	snprintf(number, sizeof(number), "%" PRIu64, host->index);
	setenv("SOFTEFA_HOST", number, true);
	host->read_counter = dlsym(RTLD_DEFAULT, "softefa_counter");
	host->inject = dlsym(RTLD_DEFAULT, "softefa_inject");
	if (!host->read_counter || !host->inject)
		return fail("there is no software EFA device: run this under softefa-run");
	return 0;
}

/* Messages that do not fit side by side share their memory. */
static size_t memory_needed(const struct host *host)
{
	size_t most = 1;

	for (int i = 0; i < host->plan->step_count; i++) {
		const struct step *step = &host->plan->steps[i];
		size_t all = (step->size + SLOT_PADDING) * step->depth * host->end_count;

		most = MAX(most, MAX(step->size, MIN(all, MOST_MEMORY)));
	}
	return most;
}

static int start_plugin(struct host *host, enum registration *registration)
{
	const struct host_choices choices = { .plugins = { host->plan->plugin } };
	const struct run run = { .memory = MEMORY_CUDA };
	const struct worker worker = { .pulse = &host->pulse };

	if (link_start(&host->link, &worker, &choices, &run, registration))
		return -1;
	if (host->link.plugin.abi < OLDEST_ABI)
		return fail("the plugin needs interface v%d or later", OLDEST_ABI);
	if (host->link.nccl_would_flush)
		return fail("NCCL would flush on this machine, and flushes are not timed");
	return 0;
}

static int try_to_connect(struct host *host, uint64_t i)
{
	struct plugin *plugin = &host->link.plugin;
	struct channel_end *end = &host->ends[i];

	if (host->index != RECEIVER)
		return plugin_connect(plugin, host->board->handles[host->first_end + i],
				      &end->comm);
	if (plugin_accept(plugin, end->listener, &end->comm))
		return -1;
	return end->comm ? plugin_close_listen(plugin, end->listener) : 0;
}

static int connect_all(struct host *host)
{
	for (uint64_t i = 0; host->index == RECEIVER && i < host->end_count; i++) {
		if (plugin_listen(&host->link.plugin, host->board->handles[i],
				  &host->ends[i].listener))
			return -1;
	}
	host_meet(host);
	for (uint64_t missing = host->end_count; missing; usleep(CONNECT_NAP_US)) {
		for (uint64_t i = 0; i < host->end_count; i++) {
			if (host->ends[i].comm)
				continue;
			if (try_to_connect(host, i))
				return -1;
			missing -= host->ends[i].comm != NULL;
		}
	}
	return 0;
}

static int open_group(struct host *host, enum registration registration)
{
	const struct plan *plan = host->plan;
	struct group *group = &host->link.group;
	void *handles[1 + MAX_SENDERS];
	uint64_t slots = 1, largest = 1;

	for (int i = 0; i < plan->step_count; i++) {
		slots = MAX(slots, put_round_slots(plan, &plan->steps[i]));
		largest = MAX(largest, plan->steps[i].size);
	}
	for (uint64_t i = 0; i <= plan->senders; i++)
		handles[i] = host->board->handles[i];
	if (group_listen(group, &host->link.plugin, handles[host->index]))
		return -1;
	host_meet(host);
	if (group_connect(group, handles, 1 + (int)plan->senders, (int)host->index))
		return -1;
	return group_create_windows(group, registration, slots, largest);
}

int host_open(struct host *host, const struct plan *plan, struct board *board, uint64_t index)
{
	enum registration registration;

	*host = (struct host){
		.plan = plan,
		.board = board,
		.index = index,
		.first_end = index == RECEIVER ? 0 : (index - 1) * plan->connections,
		.end_count = plan->connections * (index == RECEIVER ? plan->senders : 1),
	};
	if (join_fabric(host) || start_plugin(host, &registration))
		return -1;
	if (plan->is_one_sided)
		return open_group(host, registration);
	if (buffer_create(&host->memory, registration, 1, memory_needed(host)) || connect_all(host))
		return -1;
	for (uint64_t i = 0; i < host->end_count; i++) {
		if (buffer_register(&host->memory, &host->link.plugin, host->ends[i].comm))
			return -1;
		host->ends[i].mhandle = host->memory.region.mhandle;
	}
	return 0;
}

int host_close(struct host *host)
{
	struct plugin *plugin = &host->link.plugin;

	host_meet(host);
	if (host->plan->is_one_sided)
		return group_close(&host->link.group) ? -1 : plugin_finalize(plugin);
	for (uint64_t i = 0; i < host->end_count; i++) {
		const struct channel_end *end = &host->ends[i];

		if (plugin_deregister(plugin, end->comm, end->mhandle) ||
		    (host->index == RECEIVER ? plugin_close_receive(plugin, end->comm)
					     : plugin_close_send(plugin, end->comm)))
			return -1;
	}
	buffer_destroy(&host->memory);
	return plugin_finalize(plugin);
}
