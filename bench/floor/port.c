#include "port.h"

#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/headers.h"

enum { QUEUE_SIZE = 4096 };

void give_up(const char *what, const char *why)
{
	fprintf(stderr, "floor: %s: %s\n", what, why);
	_Exit(EXIT_FAILURE);
}

struct fi_info *port_list_nics(void)
{
	static struct fi_info *list;

	if (list)
		return list;

	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		give_up("fi_allocinfo", "out of memory");
	hints->caps = FI_MSG | FI_RMA;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->domain_attr->threading = FI_THREAD_COMPLETION;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->fabric_attr->name = strdup("efa-direct");
	REQUIRE(fi_getinfo(FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), NULL, NULL, 0, hints,
			   &list));
	fi_freeinfo(hints);
	if (strcmp(list->fabric_attr->name, "efa-direct") != 0)
		give_up("fi_getinfo", "this libfabric has no efa-direct; use 2.1 or newer");
	return list;
}

void port_open(struct port *port, struct fi_info *nic, uint8_t address[PORT_ADDRESS_SIZE])
{
	struct fi_av_attr addresses = { .type = FI_AV_TABLE };
	struct fi_cq_attr queue = { .size = QUEUE_SIZE, .format = FI_CQ_FORMAT_DATA };
	size_t size = PORT_ADDRESS_SIZE;

	nic->domain_attr->control_progress = FI_PROGRESS_CONTROL_UNIFIED;
	REQUIRE(fi_fabric(nic->fabric_attr, &port->fabric, NULL));
	REQUIRE(fi_domain(port->fabric, nic, &port->domain, NULL));
	REQUIRE(fi_av_open(port->domain, &addresses, &port->addresses, NULL));
	REQUIRE(fi_cq_open(port->domain, &queue, &port->queue, NULL));
	REQUIRE(fi_endpoint(port->domain, nic, &port->endpoint, NULL));
	REQUIRE(fi_ep_bind(port->endpoint, &port->addresses->fid, 0));
	REQUIRE(fi_ep_bind(port->endpoint, &port->queue->fid, FI_TRANSMIT | FI_RECV));
	REQUIRE(fi_enable(port->endpoint));
	REQUIRE(fi_getname(&port->endpoint->fid, address, &size));
}

void port_set_peer(struct port *port, const uint8_t address[PORT_ADDRESS_SIZE])
{
	if (fi_av_insert(port->addresses, address, 1, &port->peer, 0, NULL) != 1)
		give_up("fi_av_insert", "the address was refused");
}

struct fid_mr *port_register(struct port *port, void *data, size_t size)
{
	const uint64_t access = FI_SEND | FI_RECV | FI_WRITE | FI_REMOTE_WRITE;
	struct fid_mr *region;

	REQUIRE(fi_mr_reg(port->domain, data, size, access, 0, 0, 0, &region, NULL));
	return region;
}

void port_close(struct port *port, struct fid_mr *last_region)
{
	REQUIRE(fi_close(&port->endpoint->fid));
	if (last_region)
		REQUIRE(fi_close(&last_region->fid));
	REQUIRE(fi_close(&port->queue->fid));
	REQUIRE(fi_close(&port->addresses->fid));
	REQUIRE(fi_close(&port->domain->fid));
	REQUIRE(fi_close(&port->fabric->fid));
}
