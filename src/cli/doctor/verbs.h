/* Asks libibverbs about a device, past libfabric. The library is opened at run time. */
#ifndef WEFT_CLI_DOCTOR_VERBS_H
#define WEFT_CLI_DOCTOR_VERBS_H

#include <stdbool.h>

struct verbs_answer {
	const char *reason; /* why the device could not be asked; NULL if it was */
	int error;          /* the errno that goes with that, or 0 */
	bool port_is_active;
	bool lacks_rdma; /* as the first EFA cards do */
};

struct verbs_answer verbs_ask(const char *device_name);

#endif
