/* The life of an endpoint. */
#include <stdlib.h>

#include "cxi/wrapper/wrapper.h"
#include "fabric/headers.h"

static struct list endpoints = { &endpoints, &endpoints };

struct endpoint *endpoint_of(const struct fid *fid)
{
	struct endpoint *found = NULL;

	wrapper_lock();
	list_for_each(node, &endpoints)
		if (&owner_of(node, struct endpoint, link)->fid->fid == fid)
			found = owner_of(node, struct endpoint, link);
	wrapper_unlock();
	CHECK(found);
	return found;
}

static int close_endpoint(struct fid *fid)
{
	struct endpoint *endpoint = endpoint_of(fid);

	wrapper_lock();
	RULE(!endpoint->regions, "regions close before their endpoint");
	list_remove(&endpoint->link);
	wrapper_unlock();
	free(endpoint);
	return tcp.endpoint_object->close(fid);
}

static int bind_object(struct fid *fid, struct fid *object, uint64_t flags)
{
	if (object->fclass == FI_CLASS_AV)
		endpoint_of(fid)->addresses = (struct fid_av *)object;
	else if (object->fclass == FI_CLASS_CQ)
		endpoint_of(fid)->queue = (struct fid_cq *)object;
	return tcp.endpoint_object->bind(fid, object, flags);
}

static int control(struct fid *fid, int command, void *argument)
{
	int error = tcp.endpoint_object->control(fid, command, argument);

	if (!error && command == FI_ENABLE)
		endpoint_of(fid)->is_enabled = true;
	return error;
}

static void patch_object(void *table)
{
	((struct fi_ops *)table)->close = close_endpoint;
	((struct fi_ops *)table)->bind = bind_object;
	((struct fi_ops *)table)->control = control;
}

static int set_option(struct fid *fid, int level, int name, const void *value, size_t size)
{
	if (level == FI_OPT_ENDPOINT && name == FI_OPT_CUDA_API_PERMITTED) {
		if (!gpu_is_present() || gdrcopy_is("absent"))
			return -FI_EOPNOTSUPP;
		endpoint_of(fid)->forbids_cuda_calls = !*(const bool *)value;
		return 0;
	}
	return -FI_ENOPROTOOPT;
}

static void patch_options(void *table)
{
	((struct fi_ops_ep *)table)->setopt = set_option;
}

void endpoint_wrap(struct fid_ep *fid)
{
	struct endpoint *endpoint = check_alloc(1, sizeof(*endpoint));

	endpoint->fid = fid;
	PATCH(fid->fid.ops, endpoint_object, patch_object);
	fid->ops = spy_table(fid->ops, patch_options);
	posts_wrap(fid);
	wrapper_lock();
	list_append(&endpoints, &endpoint->link);
	wrapper_unlock();
}
