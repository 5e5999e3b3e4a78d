/* Runs the plugin's own discovery, and passes on what it logs. */
#ifndef WEFT_CLI_DISCOVERY_H
#define WEFT_CLI_DISCOVERY_H

#include "host/host.h"

/* Complains of its warnings. NULL, after saying why, if there is no usable device. */
const struct host *discovery_run(void);

/* All that it logged. After a failure, this says why and what to do. */
const char *discovery_text(void);

#endif
