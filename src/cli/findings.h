/* Runs the plugin's own discovery, and passes on what it logs. */
#ifndef WEFT_CLI_FINDINGS_H
#define WEFT_CLI_FINDINGS_H

#include "transport/host.h"

/* Complains of its warnings. NULL, after saying why, if there is no usable device. */
const struct host *findings_discover(void);

/* All that it logged. After a failure, this says why and what to do. */
const char *findings_text(void);

#endif
