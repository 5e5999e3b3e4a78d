/*
 * One way to call every interface version. Each call is as unkind as NCCL may be: outputs start as
 * junk between guards, and arrays are overwritten as soon as the plugin returns. The case fails if
 * the plugin leaves an output unwritten or writes beyond one. Results are the plugin's.
 */
#ifndef SUPPORT_NET_H
#define SUPPORT_NET_H

#include <stdbool.h>

#include "support/abi.h"

enum { JUNK = 0xa5 };

/* One communicator's use of the plugin. */
struct net {
	const struct abi_table *table;
	int version;
	void *context;
	int traffic_class;
	bool bare; /* passes NULL for every optional argument, as NCCL's bootstrap does */
	bool optional_completion; /* enters irecv with NCCL's marker in *request */
};

/* A send comm or a recv comm. */
struct end {
	struct net net;
	void *comm;
	bool sends;
};

/* A part of a buffer, as one send or receive names it. */
struct slice {
	char *data;
	size_t size;
	void *mhandle;
	int memory;
	int tag;
};

/* dlopens TEST_PLUGIN, or ./libnccl-net-weft.so. */
void *net_load_library(void);
struct net net_in_library(void *library, int version);
struct net net_load(int version);

/* Loads and initialises; and finalises. Both must succeed. */
struct net net_open(int version);
void net_close(const struct net *net);

int net_init(struct net *net);
int net_listen(const struct net *net, int device, void *handle, void **listener);
int net_connect(const struct net *net, int device, void *handle, void **comm);
int net_accept(const struct net *net, void *listener, void **comm);
int net_close_listen(const struct net *net, void *listener);
int net_close_comm(const struct end *end);

int net_reg_mr(const struct end *end, void *data, size_t size, int memory, void **mhandle);
int net_reg_dmabuf(const struct end *end, void *data, size_t size, uint64_t offset, int fd,
		   void **mhandle);
int net_dereg_mr(const struct end *end, void *mhandle);

/* `count` may be out of range by one, for the plugin to refuse. */
int net_isend(const struct end *end, const struct slice *slice, void **request);
int net_irecv(const struct end *end, int count, const struct slice *slices, void **request);
int net_iflush(const struct end *end, int count, const struct slice *slices, void **request);

/* With a count of 0, the plugin gets NULL for `sizes`. */
int net_test(const struct net *net, void *request, bool *done, int count, int *sizes);

/* Whether all these bytes still hold JUNK. */
bool is_junk(const void *bytes, size_t size);

#endif
