/* weft's wire format, for forging messages. The harness has two of its names too. */
#ifndef SIMULATION_WIRE_H
#define SIMULATION_WIRE_H

#define MAX_GROUP WIRE_MAX_GROUP
#define MAX_RAILS WIRE_MAX_RAILS
#include "wire/rma.h"
#undef MAX_GROUP
#undef MAX_RAILS

#endif
