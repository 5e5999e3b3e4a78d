/* One NIC. Its libfabric domain is open from the first user to the last. */
#ifndef WEFT_FABRIC_RAIL_H
#define WEFT_FABRIC_RAIL_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "fabric/provider.h"

struct fid;

struct rail {
	const struct provider *provider;
	struct fi_info *info;
	char name[64];
	char pci_address[16]; /* "0000:4f:00.0"; empty if it is no PCI device */
	int speed;            /* Mbit/s */

	pthread_mutex_t lock; /* of users, and of opening and closing */
	int users;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	atomic_bool close_has_failed, has_warned_of_slowness;
	atomic_bool is_lost;         /* with failover: it would not open, and is not tried again */
	atomic_bool takes_no_memory; /* with failover: a registration has found it dead */
};

void rail_init(struct rail *rail, const struct provider *provider, struct fi_info *info);

int rail_acquire(struct rail *rail);
void rail_release(struct rail *rail);

/*
 * Closes an object of this rail. Teardown goes on whatever the answer, and the object is never
 * closed again. The first failure on a rail is the one thing that src/fabric logs.
 */
int rail_close_object(struct rail *rail, struct fid *object, const char *what);

#endif
