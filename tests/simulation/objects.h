/* The provider's insides. A closed object stays until the reset, so that any use of it shows. */
#ifndef SIMULATION_OBJECTS_H
#define SIMULATION_OBJECTS_H

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include "simulation/provider.h"

enum { ADDRESS_MAGIC = 0x6d697321, MAX_ADDRESSES = 1024 };

struct object {
	union {
		struct fid fid;
		struct fid_fabric fabric;
		struct fid_domain domain;
		struct fid_cq cq;
		struct fid_eq eq;
		struct fid_av av;
		struct fid_ep ep;
		struct fid_mr mr;
	};
	struct object *older, *parent;
	void (*on_close)(struct object *object);
	int users; /* objects that were made from it or bound to it */
	int nic;
	bool is_closed;
};

struct completion {
	struct completion *next;
	struct mock_endpoint *endpoint;
	struct fi_cq_err_entry entry;
	bool frees_send_slot;
	bool is_extra; /* repeated or forged, so weft could not have left room for it */
};

/* Of completions or of events. */
struct mock_queue {
	struct object object;
	struct completion *first, *last;
	size_t count, size;
};

struct mock_addresses {
	struct object object;
	uint32_t endpoints[MAX_ADDRESSES];
	size_t count;
};

struct mock_region {
	struct object object;
	struct mock_region *next_open;
	char *start;
	size_t length;
	uint64_t access;
};

struct mock_receive {
	struct mock_receive *next;
	struct piece piece;
	void *context;
	uint64_t tag;
	bool is_matched;
};

struct mock_endpoint {
	struct object object;
	uint32_t id;
	struct mock_queue *completions, *events;
	struct mock_addresses *addresses;
	struct mock_receive *receives, *tagged_receives;
	size_t sends, max_sends, posted, max_posted;
	long contexts;
	unsigned int refusals; /* in a row */
	bool is_enabled, reports_not_ready, is_dead;
};

void *object_create(size_t size, size_t class, struct object *parent);

/* The object of a descriptor, which must be open and of that class. */
void *object_of(const void *fid, size_t class);

int mock_endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		       void *context);
int mock_endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags);
int mock_endpoint_control(struct fid *fid, int command, void *argument);
void mock_endpoint_set_posts(struct fid_ep *ep);
void mock_endpoints_forget(void);

/* NULL unless it is open. */
struct mock_endpoint *mock_endpoint_find(uint32_t id);

/* Of any endpoint that there has been; otherwise -1. */
int mock_nic_of(uint32_t id);

/* Whether an open endpoint on the one NIC has an address on the other. */
bool mock_nic_knows(int nic, int other_nic);

/* Takes it off its list and completes it. */
void mock_receive_end(struct mock_endpoint *endpoint, struct mock_receive **list,
		      struct mock_receive *receive, struct fi_cq_err_entry entry);

int mock_cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
		 void *context);
int mock_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **eq,
		 void *context);
void mock_queue_add(struct mock_queue *queue, struct completion completion);
void mock_queue_drop(struct mock_queue *queue, const struct mock_endpoint *endpoint);

/* The provider writes into a context, and owns it from the post until its completion is read
 * or its endpoint closes. */
void mock_context_take(struct mock_endpoint *endpoint, void *context);
void mock_context_return(struct mock_endpoint *endpoint, void *posted);

int mock_region_open(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
		     struct fid_mr **mr);
void mock_regions_forget(void);

/* Checks a local buffer against its descriptor. */
struct piece mock_piece(const struct mock_endpoint *endpoint, const void *bytes, size_t length,
			void *descriptor, uint64_t access);

/* What a remote address and key lead to on that NIC, or NULL. */
char *mock_region_reach(int nic, uint64_t key, uint64_t address, size_t length, uint64_t access);

void network_launch(const struct flight *flight);

/* Completes it with a time-out. That does not keep it from arriving. */
void network_time_out(struct flight *flight);

/* For an endpoint that is closing. */
void network_abandon(const struct mock_endpoint *endpoint);
void network_forget(void);

/* One step of a flight that has not arrived. */
void delivery_advance(struct flight *flight);

/* Takes its bytes out of the sender's memory. */
void delivery_detach(struct flight *flight);

#endif
