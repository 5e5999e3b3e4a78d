/* The provider's memory regions and keys. */
#include "simulation/machine.h"
#include "simulation/objects.h"
#include "support/check.h"

enum { MAX_FREE_KEYS = 4096 };

static struct nic {
	struct mock_region *open;
	uint64_t last_key;
	uint32_t free_keys[MAX_FREE_KEYS];
	int free_key_count;
} nics[MAX_NICS];

static void close_region(struct object *object)
{
	struct nic *nic = &nics[object->nic];
	struct mock_region **link = &nic->open;

	while (&(*link)->object != object)
		link = &(*link)->next_open;
	*link = (*link)->next_open;
	if (personality.keys != KEYS_FRESH && nic->free_key_count < MAX_FREE_KEYS)
		nic->free_keys[nic->free_key_count++] = (uint32_t)object->mr.key;
}

static uint64_t next_key(struct nic *nic)
{
	if (!nic->free_key_count)
		return ++nic->last_key;

	int last = --nic->free_key_count;
	int chosen = personality.keys == KEYS_ANY_FREED ? (int)roll(last + 1) : last;
	uint32_t key = nic->free_keys[chosen];

	nic->free_keys[chosen] = nic->free_keys[last];
	return key;
}

int mock_region_open(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags,
		     struct fid_mr **mr)
{
	if (weather.errors[CALL_REGISTER])
		return weather.errors[CALL_REGISTER];
	if (weather.dead_nics >> ((struct object *)object_of(domain, FI_CLASS_DOMAIN))->nic & 1)
		return -FI_EIO;

	struct mock_region *region =
		object_create(sizeof(*region), FI_CLASS_MR, object_of(domain, FI_CLASS_DOMAIN));
	struct nic *nic = &nics[region->object.nic];

	region->start = attr->mr_iov->iov_base;
	region->length = attr->mr_iov->iov_len;
	region->access = attr->access;
	region->next_open = nic->open;
	nic->open = region;
	region->object.on_close = close_region;
	*mr = &region->object.mr;
	(*mr)->mem_desc = region;
	(*mr)->key = personality.is_tcp ? attr->requested_key : next_key(nic);
	return 0;
}

/* A new seed has new NICs. Those of one seed differ in their keys. */
void mock_regions_forget(void)
{
	for (int i = 0; i < MAX_NICS; i++) {
		nics[i].last_key = (uint64_t)i << 20;
		nics[i].free_key_count = 0;
	}
}

static bool covers(const struct mock_region *region, uint64_t offset, size_t length,
		   uint64_t access)
{
	return offset <= region->length && length <= region->length - offset &&
	       region->access & access;
}

struct piece mock_piece(const struct mock_endpoint *endpoint, const void *bytes, size_t length,
			void *descriptor, uint64_t access)
{
	struct mock_region *region = object_of(descriptor, FI_CLASS_MR);

	CHECK(region->object.parent == endpoint->object.parent);
	CHECK(covers(region, (uintptr_t)bytes - (uintptr_t)region->start, length, access));
	return (struct piece){ (char *)bytes, length, region };
}

char *mock_region_reach(int nic, uint64_t key, uint64_t address, size_t length, uint64_t access)
{
	for (struct mock_region *region = nics[nic].open; region; region = region->next_open) {
		uint64_t offset = address - (personality.is_tcp ? 0 : (uintptr_t)region->start);

		if (region->object.mr.key == key)
			return covers(region, offset, length, access) ? region->start + offset
								      : NULL;
	}
	return NULL;
}

void provider_check_unmapping(const void *start, size_t length)
{
	for (int i = 0; i < MAX_NICS; i++)
		for (struct mock_region *region = nics[i].open; region; region = region->next_open)
			if ((uintptr_t)region->start - (uintptr_t)start < length)
				FAIL("memory was unmapped while it was registered");
}
