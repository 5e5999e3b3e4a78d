/* The forms in which weft topo shows a machine. */
#ifndef WEFT_CLI_TOPO_REPORT_H
#define WEFT_CLI_TOPO_REPORT_H

#include "topo/groups.h"

struct topo_report {
	struct layout layout; /* has a topology */
	char instance_name[64];
	char *nccl_topology; /* NULL if NCCL is given none */
	const char *problem; /* why there is no device; else NULL */
};

/* Uses the userdata of the topology's objects. */
void topo_report_draw(const struct topo_report *report);

void topo_report_json(const struct topo_report *report);

#endif
