#ifndef WEFT_TOPO_SHORTFALL_H
#define WEFT_TOPO_SHORTFALL_H

#include "topo/groups.h"

/* Logs one warning if NICs are missing in a way that slows a job, however many they are. */
void shortfall_report(const struct layout *layout);

#endif
