/* The life of all objects; and fabrics, domains and address vectors. */
#include "simulation/objects.h"

#include <stdlib.h>
#include <string.h>

#include "support/check.h"

static struct object *newest;

static int close_object(struct fid *fid)
{
	struct object *object = object_of(fid, fid->fclass);

	if (object->users)
		FAIL("an object of class %zu was closed before what depends on it", fid->fclass);
	object->is_closed = true;
	if (object->on_close)
		object->on_close(object);
	if (object->parent)
		object->parent->users--;
	return fid->fclass == FI_CLASS_CQ ? weather.errors[CALL_CLOSE_QUEUE] : 0;
}

void *object_create(size_t size, size_t class, struct object *parent)
{
	static struct fi_ops ops = { .size = sizeof(ops),
				     .close = close_object,
				     .bind = mock_endpoint_bind,
				     .control = mock_endpoint_control };
	struct object *object = check_alloc(1, size);

	object->fid = (struct fid){ .fclass = class, .ops = &ops };
	object->older = newest;
	object->parent = parent;
	if (parent) {
		parent->users++;
		object->nic = parent->nic;
	}
	newest = object;
	return object;
}

void *object_of(const void *fid, size_t class)
{
	struct object *object = (struct object *)fid;

	CHECK(object);
	CHECK_INT(object->fid.fclass, ==, class);
	if (object->is_closed)
		FAIL("an object of class %zu was used after it was closed", class);
	return object;
}

void provider_reset(void)
{
	network_forget();
	mock_endpoints_forget();
	mock_regions_forget();
	while (newest) {
		struct object *object = newest;

		if (!object->is_closed)
			FAIL("an object of class %zu was never closed", object->fid.fclass);
		newest = object->older;
		free(object);
	}
}

uint32_t provider_endpoint_at(const void *address)
{
	uint32_t words[2];

	memcpy(words, address, sizeof(words));
	return words[0] == ADDRESS_MAGIC ? words[1] : 0;
}

static int insert(struct fid_av *av, const void *address, size_t count, fi_addr_t *number,
		  uint64_t flags, void *context)
{
	struct mock_addresses *addresses = object_of(av, FI_CLASS_AV);
	uint32_t endpoint = provider_endpoint_at(address);

	CHECK_INT(count, ==, 1);
	if (weather.errors[CALL_INSERT] || !endpoint || addresses->count == MAX_ADDRESSES)
		return weather.errors[CALL_INSERT];
	for (*number = 0; *number < addresses->count; ++*number)
		if (addresses->endpoints[*number] == endpoint)
			return 1;
	addresses->endpoints[addresses->count++] = endpoint;
	return 1;
}

static size_t expected_addresses;

size_t provider_expected_addresses(void)
{
	return expected_addresses;
}

static int open_addresses(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
			  void *context)
{
	static struct fi_ops_av ops = { .size = sizeof(ops), .insert = insert };

	expected_addresses = attr->count;
	*av = object_create(sizeof(struct mock_addresses), FI_CLASS_AV,
			    object_of(domain, FI_CLASS_DOMAIN));
	(*av)->ops = &ops;
	return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain,
		       void *context)
{
	static struct fi_ops_domain ops = { .size = sizeof(ops),
					    .av_open = open_addresses,
					    .cq_open = mock_cq_open,
					    .endpoint = mock_endpoint_open };
	static struct fi_ops_mr region_ops = { .size = sizeof(region_ops),
					       .regattr = mock_region_open };
	struct object *object =
		object_create(sizeof(*object), FI_CLASS_DOMAIN, object_of(fabric, FI_CLASS_FABRIC));
	const char *name = info->domain_attr->name;

	object->nic = (int)strtol(name + strcspn(name, "0123456789"), NULL, 10);
	object->domain.ops = &ops;
	object->domain.mr = &region_ops;
	*domain = &object->domain;
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context)
{
	static struct fi_ops_fabric ops = { .size = sizeof(ops),
					    .domain = open_domain,
					    .eq_open = mock_eq_open };

	*fabric = object_create(sizeof(struct object), FI_CLASS_FABRIC, NULL);
	(*fabric)->ops = &ops;
	return 0;
}
