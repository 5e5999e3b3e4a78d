/* The software EFA device. Only rig_is_present() may be called without it. */
#ifndef SUPPORT_RIG_H
#define SUPPORT_RIG_H

#include <stdbool.h>
#include <stdint.h>

bool rig_is_present(void);

/* A counter of this process's host: of one NIC, and of all together. */
int64_t rig_nic_count(int nic, const char *name);
int64_t rig_count(const char *name);

void rig_inject(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
