/* GIDs and address handles. A GID is a fixed prefix followed by the NIC's id. */
#include <stdlib.h>
#include <string.h>

#include "objects.h"

static const uint8_t gid_prefix[14] = { 0xfe, 0x80, [12] = 0x0e, [13] = 0xfa };

void nic_gid(uint16_t id, union ibv_gid *gid)
{
	memcpy(gid->raw, gid_prefix, sizeof(gid_prefix));
	gid->raw[14] = id / MAX_NICS;
	gid->raw[15] = id % MAX_NICS;
}

static int nic_id_from_gid(const union ibv_gid *gid)
{
	uint8_t host = gid->raw[14], index = gid->raw[15];

	if (memcmp(gid->raw, gid_prefix, sizeof(gid_prefix)) != 0 || host >= MAX_HOSTS ||
	    index >= MAX_NICS)
		return -1;
	return host * MAX_NICS + index;
}

int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	if (port != 1 || index != 0)
		return -1;
	nic_gid(nic_id(nic_of(context)), gid);
	return 0;
}

uint16_t ah_find(const struct nic *nic, uint32_t pd, uint16_t peer_nic)
{
	for (uint32_t i = 0; i < nic->ahs_used; i++)
		if (nic->ahs[i].owner && nic->ahs[i].pd == pd && nic->ahs[i].peer_nic == peer_nic)
			return i;
	return NO_AH;
}

static int ah_acquire(struct nic *nic, uint32_t pd, uint16_t peer_nic, uint16_t *number)
{
	uint16_t slot = ah_find(nic, pd, peer_nic);

	if (slot == NO_AH) {
		for (slot = 0; slot < nic->ahs_used && nic->ahs[slot].owner; slot++)
			;
		if (slot == MAX_AHS)
			return ENOMEM;
		if (slot == nic->ahs_used)
			nic->ahs_used++;
		nic->ahs[slot] = (struct ah_state){
			.owner = own_process,
			.serial = ++fabric->last_serial,
			.pd = pd,
			.peer_nic = peer_nic,
		};
	}
	nic->ahs[slot].references++;
	*number = slot;
	return 0;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct nic *nic = nic_of(pd->context);
	int peer_nic = nic_id_from_gid(&attr->grh.dgid);
	struct soft_ah *ah;
	int error;

	if (peer_nic < 0)
		return fail_with(EINVAL);
	ah = calloc(1, sizeof(*ah));
	if (!ah)
		return NULL;
	fabric_enter();
	error = fault_code(nic, FAULT_create_ah)
			?: ah_acquire(nic, pd->handle, peer_nic, &ah->number);
	if (!error) {
		((struct soft_pd *)pd)->users++;
		nic->count.live_ahs++;
	}
	fabric_unlock();
	if (error) {
		free(ah);
		return fail_with(error);
	}
	ah->ibv.context = pd->context;
	ah->ibv.pd = pd;
	return &ah->ibv;
}

int ibv_destroy_ah(struct ibv_ah *ibv)
{
	struct nic *nic = nic_of(ibv->context);
	struct ah_state *state = &nic->ahs[((struct soft_ah *)ibv)->number];
	int error;

	fabric_enter();
	error = fault_code(nic, FAULT_destroy_ah);
	if (!error) {
		if (!--state->references)
			state->owner = 0;
		((struct soft_pd *)ibv->pd)->users--;
		nic->count.live_ahs--;
		free(ibv);
	}
	fabric_unlock();
	return error;
}

int efadv_query_ah(struct ibv_ah *ah, struct efadv_ah_attr *attr, uint32_t size)
{
	memset(attr, 0, size);
	attr->ahn = ((struct soft_ah *)ah)->number;
	return 0;
}
