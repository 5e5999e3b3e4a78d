/* An endpoint of efa-direct with all that it needs, set up as weft does. It has one peer. */
#ifndef WEFT_BENCH_PORT_H
#define WEFT_BENCH_PORT_H

#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>

enum { PORT_ADDRESS_SIZE = 32 };

struct port {
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *addresses;
	struct fid_cq *queue;
	struct fid_ep *endpoint;
	fi_addr_t peer;
};

/* The floor handles no error: any ends the process. */
_Noreturn void give_up(const char *what, const char *why);
#define REQUIRE(call)                                               \
	do {                                                        \
		ssize_t result_ = (call);                           \
		if (result_ < 0)                                    \
			give_up(#call, fi_strerror((int)-result_)); \
	} while (0)

/* Lists the NICs, once. */
struct fi_info *port_list_nics(void);

void port_open(struct port *port, struct fi_info *nic, uint8_t address[PORT_ADDRESS_SIZE]);
void port_set_peer(struct port *port, const uint8_t address[PORT_ADDRESS_SIZE]);
struct fid_mr *port_register(struct port *port, void *data, size_t size);

/* Also closes `last_region`, if any, once no posted receive uses it. */
void port_close(struct port *port, struct fid_mr *last_region);

#endif
