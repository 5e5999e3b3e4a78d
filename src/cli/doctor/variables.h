/* Variables that old job scripts and images leave behind. */
#ifndef WEFT_CLI_DOCTOR_VARIABLES_H
#define WEFT_CLI_DOCTOR_VARIABLES_H

#include "cli/doctor/efa.h"
#include "host/host.h"

/* Those that make the efa provider abort. It unsets them, so that the other checks can go on. */
void variables_check_fatal(const struct efa_census *efa);

void variables_check_slow(const struct host *host, const struct efa_census *efa);

#endif
