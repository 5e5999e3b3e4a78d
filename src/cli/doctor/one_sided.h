/* Whether NCCL would be offered one-sided operations, and how their signals would reach a GPU. */
#ifndef WEFT_CLI_DOCTOR_ONE_SIDED_H
#define WEFT_CLI_DOCTOR_ONE_SIDED_H

#include "host/host.h"

void one_sided_check(const struct host *host);

#endif
