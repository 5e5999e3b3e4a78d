#include "base/identity.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/environment.h"
#include "base/macros.h"
#include "base/parse.h"
#include "base/random.h"
#include "base/text.h"

/* torchrun's come first: under Slurm, all ranks of a host may be one task. */
static const struct {
	const char *rank, *ranks;
} launchers[] = {
	{ "RANK", "WORLD_SIZE" },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE" },
	{ "PMIX_RANK", "SLURM_STEP_NUM_TASKS" },
	{ "PMI_RANK", "PMI_SIZE" },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS" },
};

static _Atomic int32_t own_rank = -1;
static _Atomic uint64_t salt;

static const char *value_of(const char *variable)
{
	return environment_get(variable) ?: "";
}

static int32_t number_in(const char *text)
{
	uint64_t number;

	return parse_number(text, &number) && number <= INT32_MAX ? (int32_t)number : -1;
}

static void name_launch(char *name, size_t size)
{
	const char *master = value_of("MASTER_ADDR"), *port = value_of("MASTER_PORT");
	const char *space = environment_get("PMIX_NAMESPACE") ?: value_of("PMI_KVSNAME");
	const char *step = value_of("SLURM_STEP_ID");

	/* Every host has a loopback address of its own. */
	if (!strcmp(master, "localhost") || !strncmp(master, "127.", 4) || !strcmp(master, "::1"))
		snprintf(name, size, "%s:%.8s", text_of_host().text, port);
	else if (*master)
		snprintf(name, size, "%.110s:%.8s", master, port);
	else if (*space || !*step)
		snprintf(name, size, "%s", space);
	else
		snprintf(name, size, "%.32s.%.32s", value_of("SLURM_JOB_ID"), step);

	/* A process of torchrun's last attempt may linger beside the new ones. */
	int32_t restarts = number_in(value_of("TORCHELASTIC_RESTART_COUNT"));

	if (restarts > 0)
		snprintf(name + strlen(name), size - strlen(name), "#%d", restarts);
}

void launch_info_read(struct launch_info *launch)
{
	*launch = (struct launch_info){
		.rank = "",
		.job = environment_get("SLURM_JOB_ID") ?: value_of("TORCHELASTIC_RUN_ID"),
	};
	for (size_t i = 0; i < LENGTH(launchers) && !*launch->rank; i++) {
		int32_t ranks = number_in(value_of(launchers[i].ranks));

		launch->rank = value_of(launchers[i].rank);
		launch->ranks = *launch->rank && ranks > 0 ? (uint32_t)ranks : 0;
	}
	name_launch(launch->name, sizeof(launch->name));
}

void identity_read(void)
{
	struct launch_info launch;

	launch_info_read(&launch);
	own_rank = number_in(launch.rank);
	if (!salt)
		salt = random_bits();
}

struct weft_stats_identity identity_of_self(void)
{
	/* A forked child has its parent's salt. The top bit keeps the id from being 0. */
	struct weft_stats_identity self = { .id = (salt ^ (uint64_t)getpid()) | UINT64_C(1) << 63,
					    .pid = (uint32_t)getpid(),
					    .rank = own_rank };

	memcpy(self.host, text_of_host().text, sizeof(self.host));
	return self;
}

struct identity_text identity_describe(const struct weft_stats_identity *identity)
{
	struct identity_text name;
	char rank[24] = "", numbers[48];

	if (identity->rank >= 0)
		snprintf(rank, sizeof(rank), "rank %d, ", identity->rank);

	int length = snprintf(numbers, sizeof(numbers), " (%sprocess %u)", rank, identity->pid);
	size_t room = MIN(sizeof(identity->host), sizeof(name.text) - 1 - (size_t)length);
	size_t host = strnlen(identity->host, room);

	memcpy(mempcpy(name.text, identity->host, host), numbers, (size_t)length + 1);
	return name;
}

struct identity_text identity_describe_self(void)
{
	struct weft_stats_identity self = identity_of_self();

	return identity_describe(&self);
}
