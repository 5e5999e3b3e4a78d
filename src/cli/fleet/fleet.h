/*
 * The hosts of a cluster, and the way to run the weft command on them: srun, ssh, kubectl, or a
 * launcher of the user's. No daemon takes part.
 */
#ifndef WEFT_CLI_FLEET_FLEET_H
#define WEFT_CLI_FLEET_FLEET_H

#include "cli/fleet/options.h"
#include "cli/fleet/task.h"

struct fleet;

/*
 * Finds the hosts. With no option they are those of the Slurm allocation, or else this one alone.
 * Returns NULL once it has complained.
 */
struct fleet *fleet_open(const struct fleet_options *options, int default_timeout);
void fleet_close(struct fleet *fleet);

size_t fleet_size(const struct fleet *fleet);
/* The name by which the launcher knows it, which need not be the host's own. */
const char *fleet_name(const struct fleet *fleet, size_t host);

/*
 * Runs the tasks side by side, and calls the listener once for each as it ends. `activity` begins
 * the line that shows the progress. A host that fails or is silent holds up no other.
 */
void fleet_run(struct fleet *fleet, const struct fleet_task *tasks, size_t count,
	       const char *activity, fleet_listener listener, void *context);

/* The same, with one task on every host. */
void fleet_run_all(struct fleet *fleet, const char *const *arguments, const char *activity,
		   fleet_listener listener, void *context);

#endif
