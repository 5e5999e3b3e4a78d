/*
 * A preloaded library that offers libfabric's tcp provider under the name cxi, with cxi's
 * attributes, and ends the process at any call that breaks one of its rules.
 *
 * A case can make it fail:
 *   CXI_WRAPPER_NO_NICS           if set, the list of NICs is empty
 *   CXI_WRAPPER_GDRCOPY           "absent", or "fails" to map any memory
 *   CXI_WRAPPER_NO_MATCH_ENTRIES  if set, no region can be enabled
 *   CXI_WRAPPER_SEND_ERROR        the code with which every tagged send completes
 */
#ifndef CXI_WRAPPER_H
#define CXI_WRAPPER_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <stdatomic.h>

#include "base/list.h"
#undef LENGTH /* The harness has its own. */
#include "support/check.h"
#include "support/spy_internal.h"

#define RULE(condition, name) ((condition) ? (void)0 : FAIL("cxi rule broken: %s", name))

enum { TAG_BITS = 48, MAX_PEERS = 256 };

struct peer {
	bool has_answered;
	uint64_t refused_since;
};

struct endpoint {
	struct list link;
	struct fid_ep *fid;
	struct fid_av *addresses;
	struct fid_cq *queue;
	bool is_enabled, forbids_cuda_calls;
	int regions;
	struct peer peers[MAX_PEERS];
};

/* Guards the wrapper's own records. It is never held across a call to tcp. */
void wrapper_lock(void);
void wrapper_unlock(void);

/* tcp's own tables. The harness's spy patches the wrapper's, so an object cannot lead back here. */
extern struct tcp_calls {
	struct fi_ops_fabric *fabric;
	struct fi_ops_domain *domain;
	struct fi_ops_mr *regions;
	struct fi_ops *endpoint_object, *queue_object;
	struct fi_ops_msg *messages;
	struct fi_ops_tagged *tagged;
	struct fi_ops_rma *rma;
	struct fi_ops_cq *queue;
} tcp;

#define PATCH(table, name, patch)                  \
	do {                                       \
		wrapper_lock();                    \
		if (!tcp.name)                     \
			tcp.name = (table);        \
		wrapper_unlock();                  \
		CHECK(tcp.name == (table));        \
		(table) = spy_table(table, patch); \
	} while (0)

bool gdrcopy_is(const char *state);

void endpoint_wrap(struct fid_ep *fid);
struct endpoint *endpoint_of(const struct fid *fid);
void posts_wrap(struct fid_ep *fid);

void queue_wrap(struct fid_cq *queue);
void queue_add_failure(struct fid_cq *queue, void *context, int error);

void regions_wrap(struct fid_domain *domain);

/* Checks a post's local buffer, and returns where tcp can reach it. */
void *region_reach(const struct endpoint *endpoint, void *descriptor, const void *data, size_t size,
		   uint64_t access);

/* Checks the source of a read, which must be in this process. */
void region_check_source(const struct endpoint *endpoint, fi_addr_t from, uint64_t key,
			 uint64_t offset, size_t size);

/* The CUDA stand-in's memory, mapped for the CPU through a dma-buf. */
bool gpu_is_present(void);
char *gpu_map(char *data, size_t size);

#endif
