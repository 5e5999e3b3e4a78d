/* A device's properties, read by offset from the bytes that any version's getProperties wrote. */
#ifndef SUPPORT_PROPERTIES_H
#define SUPPORT_PROPERTIES_H

#include "support/net.h"

/* What a version lacks is 0. */
struct properties {
	const char *name;
	const char *pci_path;
	uint64_t guid;
	int memories;
	int reg_is_global;
	int force_flush;
	int speed;
	int port;
	float latency;
	int max_comms;
	int max_recvs;
	int device_type;
	int device_version;
	int member_count;
	int first_member;
	size_t max_p2p_bytes;
	size_t max_coll_bytes;
	int max_multi_request;
	int16_t rail;
	int16_t plane;
};

/* Fails the case on an error, on a field left unwritten, and on a write outside the struct. */
struct properties properties_of(const struct net *net, int device);

#endif
