/* What the PCI tree tells about a network card, without opening it. */
#ifndef WEFT_TOPO_CARDS_H
#define WEFT_TOPO_CARDS_H

#include <stdint.h>

#include "topo/tree.h"

/* EFA and Slingshot cards, which serve nothing but the fabric. */
struct card_model {
	uint16_t vendor, first_device, last_device;
	int speed;            /* Mbit/s */
	bool is_efa;          /* or else Slingshot's */
	bool can_stripe;      /* weft uses the write protocol on it */
	bool guid_names_card; /* whose functions share its bandwidth */
};

/* The build makes these from topology/cards.ini. */
extern const struct card_model builtin_card_models[];
extern const size_t builtin_card_model_count;

/* NULL for any other device, and for NULL. */
const struct card_model *card_model_of(hwloc_obj_t device);

bool topology_has_efa_card(hwloc_topology_t topology);
bool topology_has_cxi_card(hwloc_topology_t topology);

/* Either kind, asked of sysfs, for a host that has no hwloc. */
bool bus_has_card(void);

bool card_is_connectx(hwloc_obj_t device);

/* The kernel's RDMA device or network interface on a card; NULL if it has none. */
hwloc_obj_t card_interface(hwloc_obj_t device, hwloc_obj_osdev_type_t type);

/* Which function of its physical card an EFA device is; -1 if that is unknown. */
int card_function(hwloc_obj_t device);

/* Equal for the devices of a host that share one card's bandwidth; 0 if that is unknown. */
uint32_t card_identity(hwloc_obj_t device);

/* Mbit/s; 0 if that is unknown. */
int card_link_speed(hwloc_obj_t device);

#endif
