/*
 * Takes the place of weft's PCI tree, CUDA driver and mappings of GPU memory. GPU memory is host
 * memory by another name.
 */
#include <stdlib.h>
#include <string.h>

#include "fabric/tcp_check.h"
#include "gpu/gpu.h"
#include "memory/cpu_view.h"
#include "simulation/machine.h"
#include "simulation/personality.h"
#include "topo/cards.h"
#include "topo/nccl_xml.h"
#include "topo/shortfall.h"

/* For support/payload.c. Its header cannot be included beside weft's. */
void gpu_memcpy(void *to, const void *from, size_t size);

bool topology_load(hwloc_topology_t *topology, const char *xml)
{
	*topology = NULL;
	return true;
}

bool topology_has_efa_card(hwloc_topology_t topology)
{
	return false;
}

bool topology_has_cxi_card(hwloc_topology_t topology)
{
	return false;
}

bool bus_has_card(void)
{
	return false;
}

bool groups_form(struct layout *layout)
{
	bool stripes = personality.family != EFA_TAGGED && personality.family != TCP_TAGGED;
	int nic = 0;

	layout->groups = calloc(DEVICES, sizeof(*layout->groups));
	while (layout->groups && layout->group_count < DEVICES && nic < layout->nic_count) {
		int rails = stripes ? personality.rails[layout->group_count] : 1;
		struct nic_group *group = &layout->groups[layout->group_count++];

		for (; rails-- && nic < layout->nic_count; nic++) {
			if (group->count == layout->max_rails)
				continue;
			group->nics[group->count++] = nic;
			group->speed += layout->nics[nic].speed;
		}
	}
	return layout->groups;
}

void shortfall_report(const struct layout *layout)
{
}

bool nccl_xml_make(const struct layout *layout, char **xml)
{
	*xml = NULL;
	return true;
}

const char *gpu_load(void)
{
	return personality.has_gpu ? NULL : "the simulated host has no GPU";
}

const char *gpu_enter(struct gpu_scope *scope, int ordinal)
{
	*scope = (struct gpu_scope){ 0 };
	return NULL;
}

void gpu_leave(struct gpu_scope *scope)
{
}

const char *gpu_identify(const void *address, struct gpu_memory *memory)
{
	*memory = (struct gpu_memory){ .buffer_id = 1 };
	return NULL;
}

uint64_t gpu_pinned_buffer_id(const void *address)
{
	return machine.pinned_buffer_id;
}

bool gpu_supports_dmabuf(const struct gpu_scope *scope)
{
	return false;
}

/* Only weft's probe allocates, and it touches nothing. */
const char *gpu_allocate(size_t size, void **address)
{
	static char memory[1 << 17];

	*address = memory;
	return size <= sizeof(memory) ? NULL : "CUDA_ERROR_OUT_OF_MEMORY";
}

void gpu_free(void *address)
{
}

const char *gpu_export_dmabuf(const void *address, size_t length, int *fd, uint64_t *offset)
{
	return "CUDA_ERROR_NOT_SUPPORTED";
}

void cpu_view_open(struct cpu_view *view, struct region_cache *cache,
		   const struct settings *settings, const struct region_request *request)
{
	view->bytes = request->on_gpu && one_in(machine.maps_gpu_odds) ? request->start : NULL;
}

void cpu_view_close(struct cpu_view *view)
{
	view->bytes = NULL;
}

void gpu_memcpy(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}

/* No simulated address has a socket behind it. */
int tcp_check(const uint8_t *address, size_t size)
{
	return TCP_CHECK_UNANSWERED;
}
