/* The provider's endpoints, from opening to closing. */
#include <rdma/fi_cm.h>
#include <rdma/fi_ext.h>
#include <stdlib.h>
#include <string.h>

#include "fabric/headers.h"
#include "simulation/arena.h"
#include "simulation/objects.h"
#include "support/check.h"

enum { MAX_ENDPOINTS = 1 << 14 };

static struct mock_endpoint *endpoints[MAX_ENDPOINTS];
static uint32_t last_id;

struct mock_endpoint *mock_endpoint_find(uint32_t id)
{
	struct mock_endpoint *endpoint = id && id <= last_id ? endpoints[id] : NULL;

	return endpoint && !endpoint->object.is_closed && !endpoint->is_dead ? endpoint : NULL;
}

int mock_nic_of(uint32_t id)
{
	return id && id <= last_id ? endpoints[id]->object.nic : -1;
}

bool mock_nic_knows(int nic, int other_nic)
{
	for (uint32_t id = 1; id <= last_id; id++) {
		const struct mock_endpoint *endpoint = mock_endpoint_find(id);

		if (!endpoint || endpoint->object.nic != nic)
			continue;
		for (size_t i = 0; i < endpoint->addresses->count; i++)
			if (mock_nic_of(endpoint->addresses->endpoints[i]) == other_nic)
				return true;
	}
	return false;
}

void provider_kill(int device)
{
	for (uint32_t id = 1; id <= last_id; id++) {
		if (!mock_endpoint_find(id) || (mock_nic_of(id) >= personality_nic(1, 0)) != device)
			continue;
		network_abandon(endpoints[id]);
		endpoints[id]->is_dead = true;
	}
}

void mock_endpoints_forget(void)
{
	last_id = 0;
}

uint32_t provider_origin(const struct flight *flight)
{
	return flight->from->id;
}

long provider_contexts(void)
{
	long count = 0;

	for (uint32_t id = 1; id <= last_id; id++)
		count += mock_endpoint_find(id) ? endpoints[id]->contexts : 0;
	return count;
}

void mock_receive_end(struct mock_endpoint *endpoint, struct mock_receive **list,
		      struct mock_receive *receive, struct fi_cq_err_entry entry)
{
	endpoint->posted -= list == &endpoint->receives;
	while (*list != receive)
		list = &(*list)->next;
	*list = receive->next;
	entry.op_context = receive->context;
	free(receive);
	mock_queue_add(endpoint->completions,
		       (struct completion){ .endpoint = endpoint, .entry = entry });
}

static void drop_receives(struct mock_endpoint *endpoint, struct mock_receive *receive)
{
	for (struct mock_receive *next; receive; receive = next) {
		next = receive->next;
		mock_context_return(endpoint, receive->context);
		free(receive);
	}
}

static void unbind(struct mock_queue *queue, const struct mock_endpoint *endpoint)
{
	if (!queue)
		return;
	mock_queue_drop(queue, endpoint);
	queue->object.users--;
}

static void close_endpoint(struct object *object)
{
	struct mock_endpoint *endpoint = (struct mock_endpoint *)object;

	/* A fence takes this on trust: no flush reads behind a write that it has cut off. */
	if (personality.fails_over)
		arena_settle(object->nic);
	network_abandon(endpoint);
	drop_receives(endpoint, endpoint->receives);
	drop_receives(endpoint, endpoint->tagged_receives);
	unbind(endpoint->completions, endpoint);
	unbind(endpoint->events, endpoint);
	CHECK(endpoint->addresses); /* rxm 1.17 crashes without. */
	endpoint->addresses->object.users--;
}

int mock_endpoint_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct mock_endpoint *endpoint = object_of(fid, FI_CLASS_EP);
	struct object *object = object_of(other, other->fclass);

	CHECK(!endpoint->is_enabled);
	object->users++;
	if (other->fclass == FI_CLASS_AV)
		endpoint->addresses = (struct mock_addresses *)object;
	else if (other->fclass == FI_CLASS_CQ)
		endpoint->completions = (struct mock_queue *)object;
	else
		endpoint->events = (struct mock_queue *)object;
	return 0;
}

int mock_endpoint_control(struct fid *fid, int command, void *argument)
{
	struct mock_endpoint *endpoint = object_of(fid, FI_CLASS_EP);

	CHECK(command == FI_ENABLE && endpoint->addresses && endpoint->completions);
	/* Fabric efa aborts the process at an error that it cannot report. */
	CHECK(endpoint->events || !personality.is_efa || personality.is_direct);
	endpoint->is_enabled = true;
	return 0;
}

static int get_name(fid_t fid, void *address, size_t *length)
{
	const struct mock_endpoint *endpoint = object_of(fid, FI_CLASS_EP);
	const uint32_t words[8] = { ADDRESS_MAGIC, endpoint->id };

	CHECK(endpoint->is_enabled && *length >= sizeof(words));
	*length = personality.is_efa ? 32 : 16;
	memcpy(address, words, *length);
	return 0;
}

static int get_option(fid_t fid, int level, int name, void *value, size_t *length)
{
	object_of(fid, FI_CLASS_EP);
	if (name == FI_OPT_EFA_EMULATED_WRITE && !weather.errors[CALL_GET_OPTION]) {
		*(bool *)value = personality.family == EFA_TAGGED;
		return 0;
	}
	return -FI_ENOPROTOOPT;
}

static int set_option(fid_t fid, int level, int name, const void *value, size_t length)
{
	struct mock_endpoint *endpoint = object_of(fid, FI_CLASS_EP);

	CHECK(!endpoint->is_enabled);
	if (weather.errors[CALL_SET_OPTION])
		return weather.errors[CALL_SET_OPTION];
	endpoint->reports_not_ready |= name == FI_OPT_EFA_RNR_RETRY;
	return personality.is_efa ? 0 : -FI_ENOPROTOOPT;
}

static ssize_t cancel(fid_t fid, void *context)
{
	struct mock_endpoint *endpoint = object_of(fid, FI_CLASS_EP);
	struct mock_receive *receive = endpoint->tagged_receives;

	while (receive && (receive->context != context || receive->is_matched))
		receive = receive->next;
	if (receive)
		mock_receive_end(endpoint, &endpoint->tagged_receives, receive,
				 (struct fi_cq_err_entry){ .err = FI_ECANCELED });
	return 0;
}

static unsigned int count_open(int nic)
{
	unsigned int count = 0;

	for (uint32_t id = 1; id <= last_id; id++)
		count += !endpoints[id]->object.is_closed && endpoints[id]->object.nic == nic;
	return count;
}

int mock_endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		       void *context)
{
	static struct fi_ops_ep ops = {
		.size = sizeof(ops), .cancel = cancel, .getopt = get_option, .setopt = set_option
	};
	static struct fi_ops_cm naming = { .size = sizeof(naming), .getname = get_name };
	struct object *parent = object_of(domain, FI_CLASS_DOMAIN);

	if (personality.endpoints && count_open(parent->nic) == personality.endpoints)
		return -FI_ENOMEM;

	struct mock_endpoint *endpoint = object_create(sizeof(*endpoint), FI_CLASS_EP, parent);

	CHECK_INT(++last_id, <, MAX_ENDPOINTS);
	CHECK_INT(info->rx_attr->size, <=, personality.queue_depth);
	endpoints[last_id] = endpoint;
	endpoint->id = last_id;
	endpoint->max_sends = info->tx_attr->size;
	endpoint->max_posted = info->rx_attr->size;
	endpoint->object.on_close = close_endpoint;
	*ep = &endpoint->object.ep;
	(*ep)->ops = &ops;
	(*ep)->cm = &naming;
	mock_endpoint_set_posts(*ep);
	return 0;
}
