/* What both CUDA stand-ins share; see ../driver. Nothing here is exported. */
#ifndef SOFT_DRIVER_H
#define SOFT_DRIVER_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Opens every driver entry point. One that another calls in turn is not counted again. */
#define DRIVER_CALL __attribute__((cleanup(driver_leave), unused)) int call_ = driver_enter()

int driver_enter(void);
void driver_leave(const int *call);
bool driver_call_is_nested(void);

void count_allocations(int change);

/* For calls that are unsafe during a capture, after DRIVER_CALL. A refusal is counted. */
bool capture_forbids_call(void);

/* Headers before CUDA 13.3 have no name for it. */
enum { ATTRIBUTE_DMABUF_MMAP = 152 };

int driver_version(void);
bool driver_maps_dmabufs(void);

/* Of a range of an allocation's memfd. Returns the new descriptor, or -1. */
int export_dmabuf(int backing_fd, uint64_t offset, uint64_t length);

struct pci_address {
	unsigned int domain, bus, slot;
};

bool parse_pci_address(const char *text, struct pci_address *address);
/* Lists the GPUs of a simulated sysfs tree, and returns how many there are. */
int gpus_in_sysfs(const char *sysfs, struct pci_address *addresses, int capacity);

#pragma GCC visibility pop

#endif
