/*
 * When init fails, NCCL goes on over sockets and shows no error. So where the job has NICs that
 * weft cannot use, init succeeds with one placeholder device, which refuses every connection.
 * NCCL cannot ignore that, and a job that needs no network never meets it.
 */
#ifndef WEFT_NCCL_PLACEHOLDER_H
#define WEFT_NCCL_PLACEHOLDER_H

#include "host/device.h"

/* For good. The cause is the calling thread's last warning. Calls must not overlap. */
void placeholder_install(enum status status);

/* NULL unless it is installed. It has a name and a speed, and nothing else. */
const struct device *placeholder_device(void);

/* Warns again with the cause, which NCCL hands to the application as its last error. */
enum status placeholder_refuse(void);

#endif
