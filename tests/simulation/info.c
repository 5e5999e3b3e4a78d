/* The functions that libfabric exports, but for fi_fabric. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/loader.h"
#include "simulation/provider.h"
#include "support/check.h"

struct entry {
	struct fi_info info;
	struct fi_tx_attr tx;
	struct fi_rx_attr rx;
	struct fi_ep_attr ep;
	struct fi_domain_attr domain;
	struct fi_fabric_attr fabric;
	struct fid_nic nic;
	struct fi_device_attr device;
	struct fi_bus_attr bus;
	struct fi_link_attr link;
	char name[16];
};

struct weather weather;

const char *fabric_library_load(void)
{
	return NULL;
}

const char *fabric_library_path(void)
{
	return "the simulation's";
}

uint32_t fi_version(void)
{
	return personality.version;
}

const char *fi_strerror(int code)
{
	return strerror(code);
}

/* A copy borrows its original's strings and NIC. */
struct fi_info *fi_dupinfo(const struct fi_info *info)
{
	struct entry *entry = check_alloc(1, sizeof(*entry));

	if (info)
		*entry = *(const struct entry *)info;
	entry->info.next = NULL;
	entry->info.tx_attr = &entry->tx;
	entry->info.rx_attr = &entry->rx;
	entry->info.ep_attr = &entry->ep;
	entry->info.domain_attr = &entry->domain;
	entry->info.fabric_attr = &entry->fabric;
	return &entry->info;
}

void fi_freeinfo(struct fi_info *info)
{
	for (struct fi_info *next; info; info = next) {
		next = info->next;
		free(info);
	}
}

static void describe_card(struct entry *entry, int nic)
{
	entry->info.nic = &entry->nic;
	entry->nic.device_attr = &entry->device;
	entry->nic.bus_attr = &entry->bus;
	entry->nic.link_attr = &entry->link;
	entry->device.name = entry->name;
	entry->bus.bus_type = FI_BUS_PCI;
	entry->bus.attr.pci = (struct fi_pci_attr){ .domain_id = 0xfffe, .bus_id = nic };
	entry->link.mtu = personality.max_send;
	entry->link.speed = 100000000000;
}

static struct fi_info *describe(int nic, const struct fi_info *hints)
{
	struct entry *entry = (struct entry *)fi_dupinfo(NULL);

	snprintf(entry->name, sizeof(entry->name), "sim%d", nic);
	entry->info.caps = hints->caps;
	entry->info.mode = hints->mode;
	entry->info.addr_format = personality.is_efa ? FI_ADDR_EFA : FI_SOCKADDR_IN;
	entry->tx.size = personality.is_efa ? personality.queue_depth : 1024;
	entry->rx.size = personality.queue_depth;
	entry->ep.max_msg_size = personality.max_transfer;
	entry->domain.name = entry->name;
	entry->domain.mr_mode = personality.is_tcp ? 0 : hints->domain_attr->mr_mode;
	entry->domain.mr_key_size = personality.is_tcp ? 8 : 4;
	entry->domain.cq_data_size = personality.immediate_bytes;
	entry->fabric.prov_name = (char *)personality.provider;
	entry->fabric.name = (char *)personality.fabric;
	if (!personality.is_tcp)
		describe_card(entry, nic);
	return &entry->info;
}

/* Like a release before 2.1, fabric efa answers whichever fabric was asked for. */
static bool suits(const struct fi_info *hints)
{
	const char *wanted = hints->fabric_attr->prov_name;

	return !strncmp(personality.provider, wanted, strlen(wanted)) &&
	       !(personality.is_direct && hints->caps & FI_TAGGED) &&
	       (personality.family != EFA_DIRECT_WITH_RECEIVES || hints->mode & FI_RX_CQ_DATA);
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
	       const struct fi_info *hints, struct fi_info **info)
{
	struct fi_info **link = info;

	if (weather.errors[CALL_GETINFO])
		return weather.errors[CALL_GETINFO];
	if (!suits(hints))
		return -FI_ENODATA;
	for (int nic = 0; nic < personality.rails[0] + personality.rails[1]; nic++) {
		*link = describe(nic, hints);
		link = &(*link)->next;
	}
	if (weather.edit_list)
		weather.edit_list(*info);
	return 0;
}
