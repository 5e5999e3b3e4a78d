#include "cli/doctor/verbs.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <string.h>

/* As much of the stable interfaces of libibverbs.so.1 and libefa.so.1 as is needed here. */
enum { PORT_ACTIVE = 4, EFA_CAN_READ = 1 };

struct port_attributes {
	uint32_t state;
	uint32_t rest[63];
};

struct efa_attributes {
	uint64_t mask;
	uint32_t limits[4];
	uint32_t capabilities, largest_transfer;
};

static struct {
	void **(*ibv_get_device_list)(int *count);
	void (*ibv_free_device_list)(void **list);
	const char *(*ibv_get_device_name)(void *device);
	void *(*ibv_open_device)(void *device);
	int (*ibv_close_device)(void *context);
	int (*ibv_query_port)(void *context, uint8_t port, struct port_attributes *attributes);
	int (*efadv_query_device)(void *context, struct efa_attributes *attributes, uint32_t size);
} verbs;

/* In the global scope, so that these are the very functions that libfabric calls. */
#define RESOLVE(name) (verbs.name = dlsym(RTLD_DEFAULT, #name))

static bool load(void)
{
	dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL);
	dlopen("libefa.so.1", RTLD_NOW | RTLD_GLOBAL);
	RESOLVE(efadv_query_device);
	return RESOLVE(ibv_get_device_list) && RESOLVE(ibv_free_device_list) &&
	       RESOLVE(ibv_get_device_name) && RESOLVE(ibv_open_device) &&
	       RESOLVE(ibv_close_device) && RESOLVE(ibv_query_port);
}

static struct verbs_answer ask_device(void *device)
{
	void *context = verbs.ibv_open_device(device);
	struct port_attributes port = { 0 };
	struct efa_attributes efa = { 0 };

	if (!context)
		return (struct verbs_answer){ "libibverbs cannot open it", .error = errno };

	struct verbs_answer answer = { .error = verbs.ibv_query_port(context, 1, &port) };

	if (answer.error)
		answer.reason = "libibverbs cannot query its port";
	answer.port_is_active = port.state == PORT_ACTIVE;
	answer.lacks_rdma = verbs.efadv_query_device &&
			    !verbs.efadv_query_device(context, &efa, sizeof(efa)) &&
			    !(efa.capabilities & EFA_CAN_READ);
	verbs.ibv_close_device(context);
	return answer;
}

struct verbs_answer verbs_ask(const char *device_name)
{
	struct verbs_answer answer = { .reason = "libibverbs does not list it" };

	if (!load())
		return (struct verbs_answer){ .reason = "libibverbs.so.1 cannot be loaded" };

	void **list = verbs.ibv_get_device_list(NULL);

	if (!list) {
		answer.error = errno;
		return answer;
	}
	for (void **device = list; *device; device++)
		if (!strcmp(verbs.ibv_get_device_name(*device), device_name))
			answer = ask_device(*device);
	verbs.ibv_free_device_list(list);
	return answer;
}
