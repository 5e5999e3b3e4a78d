/* Stands between the plugin and the system, for what a case cannot arrange otherwise. */
#ifndef DROPIN_PRETENCE_H
#define DROPIN_PRETENCE_H

#include <stdbool.h>

extern struct pretence {
	const char *host_name;      /* NULL for the real one */
	const char *kernel_release; /* likewise */
	int node_error;        /* what access() says of /dev/infiniband/uverbs* and /dev/cxi* */
	const char *cxi_class; /* stands for /sys/class/cxi, and makes /dev/cxi0 exist */
	bool lacks_driver;     /* EFA cards are on the PCI bus alone */
	int topology_scans;    /* so far */
} pretence;

/* Runs it in a process of its own, which must pass. The plugin must not have been loaded. */
void in_fresh_process(void (*run)(int index), int index);

#endif
