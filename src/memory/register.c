#include "memory/register.h"

#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/findings.h"
#include "base/text.h"
#include "fabric/errors.h"

/* The first thing that went wrong, which is the most telling. */
struct reason {
	const struct rail *rail;
	const char *text;
};

/* Of all devices. Each region counts once, whatever its number of rails. */
static struct {
	atomic_size_t regions, host_bytes, gpu_bytes;
} totals;

struct circumstances {
	char text[320];
};

/* What a failed registration may depend on, and what a report of it should quote. */
static struct circumstances describe_circumstances(const struct rail *rail)
{
	struct circumstances said;
	struct utsname system = { 0 };
	char path[64], driver[32];

	uname(&system);
	snprintf(path, sizeof(path), "/sys/module/%.16s/version", rail->provider->name);
	if (!text_read_line(path, driver, sizeof(driver)))
		snprintf(driver, sizeof(driver), "unknown");
	snprintf(
		said.text, sizeof(said.text),
		"This process has %s of host and %s of GPU memory registered, in %zu regions (weft "
		"%s, libfabric %d.%d, NIC driver %s, Linux %.48s).",
		text_of_size(totals.host_bytes).text, text_of_size(totals.gpu_bytes).text,
		(size_t)totals.regions, PACKAGE_VERSION, fabric_library_version() / 100,
		fabric_library_version() % 100, driver, system.release);
	return said;
}

static bool close_on_all_rails(struct region *region)
{
	struct region_cache *cache = region->cache;
	bool is_safe = true;

	for (int i = 0; i < cache->rail_count; i++) {
		/* A rail that it is not on may have no domain, in which to reserve a key. */
		if (region->exposed && region_is_on_rail(region, i))
			is_safe &= !stale_keys_close(&cache->stale_keys, &region->on_rail[i],
						     cache->rails[i]);
		else
			registration_close(&region->on_rail[i], cache->rails[i]);
	}
	return is_safe;
}

bool deregister_region(struct region *region)
{
	totals.regions--;
	*(region->on_gpu ? &totals.gpu_bytes : &totals.host_bytes) -= region->length;
	return close_on_all_rails(region);
}

static void note_dead_rails(const struct region *region)
{
	for (int i = 0; i < region->cache->rail_count; i++) {
		struct rail *rail = region->cache->rails[i];

		if (!region_is_on_rail(region, i) && !rail->is_lost &&
		    !atomic_exchange(&rail->takes_no_memory, true))
			log_warn("%s no longer registers memory, so new buffers do without it. The "
				 "NIC has probably failed: see dmesg.",
				 rail->name);
	}
}

static int on_all_rails(struct region *region, const struct memory_range *range,
			struct reason *reason)
{
	struct region_cache *cache = region->cache;
	int error = 0, working = 0;

	for (int i = 0; i < cache->rail_count; i++) {
		struct rail *rail = cache->rails[i];

		error = rail->is_lost ? -ENODEV
				      : stale_keys_register(&cache->stale_keys, &region->on_rail[i],
							    rail, range);
		working += !error;
		if (!error)
			continue;
		if (!reason->text)
			*reason = (struct reason){ rail, fabric_error_text(error) };
		if (!cache->tolerates_dead_rails || !fabric_error_is_of_dead_nic(error)) {
			close_on_all_rails(region);
			return error;
		}
		region->on_rail[i] = (struct registration){ .key = REGION_NO_KEY };
	}
	if (!working)
		return error;
	note_dead_rails(region);
	totals.regions++;
	*(region->on_gpu ? &totals.gpu_bytes : &totals.host_bytes) += region->length;
	return 0;
}

static bool by_own_dmabuf(struct region *region, struct memory_range range, struct reason *reason)
{
	const char *problem = gpu_access_export(&range);

	if (problem) {
		if (!reason->text)
			reason->text = problem;
		return false;
	}

	int error = on_all_rails(region, &range, reason);

	close(range.dmabuf); /* It pins the memory. The kernel has its own reference by now. */
	return !error;
}

/* NCCL has no second try for its own buffers, so every way is tried here. */
static enum status register_gpu(struct region *region, struct memory_range range)
{
	struct region_cache *cache = region->cache;
	struct reason reason = { .rail = cache->rails[0] };
	bool dmabuf = cache->gpu_access.by_dmabuf;

	if (dmabuf && range.dmabuf != NO_DMABUF && !on_all_rails(region, &range, &reason))
		return STATUS_OK;
	if (dmabuf && by_own_dmabuf(region, range, &reason))
		return STATUS_OK;
	range.dmabuf = NO_DMABUF;
	if (!on_all_rails(region, &range, &reason))
		return STATUS_OK;
	log_warn("cannot register %s of GPU memory at %p on %s, %s: %s. %s The NIC may be out of "
		 "regions, or the GPU out of BAR space: see dmesg and nvidia-smi -q.",
		 text_of_size(range.length).text, range.start, reason.rail->name,
		 dmabuf ? "by dma-buf or as peer memory" : "as peer memory", reason.text,
		 describe_circumstances(reason.rail).text);
	return STATUS_SYSTEM;
}

void register_explain_failure(const struct rail *rail, size_t length, int error)
{
	struct rlimit limit;

	if (error == -ENOMEM && !getrlimit(RLIMIT_MEMLOCK, &limit) &&
	    limit.rlim_cur != RLIM_INFINITY)
		finding_warn(FINDING_LOCKED_MEMORY,
			     "cannot register %s of host memory on %s: out of memory. %s Its "
			     "locked-memory limit is %s, and each rail counts separately.",
			     text_of_size(length).text, rail->name,
			     describe_circumstances(rail).text, text_of_size(limit.rlim_cur).text);
	else
		log_warn("cannot register %s of host memory on %s: %s. %s Check that the range is "
			 "mapped, and see dmesg.",
			 text_of_size(length).text, rail->name, fabric_error_text(error),
			 describe_circumstances(rail).text);
}

enum status register_region(struct region *region, const struct region_request *request, int gpu)
{
	struct memory_range range = {
		.start = request->start,
		.length = request->length,
		.access = request->access,
		.gpu = gpu,
		.dmabuf = request->on_gpu ? request->dmabuf : NO_DMABUF,
		.dmabuf_offset = request->dmabuf_offset,
		.bound_regions = request->bound_regions,
	};
	struct reason reason = { .rail = region->cache->rails[0] };

	if (request->on_gpu)
		return register_gpu(region, range);

	int error = on_all_rails(region, &range, &reason);

	if (error)
		register_explain_failure(reason.rail, range.length, error);
	return error ? STATUS_SYSTEM : STATUS_OK;
}
