#include "memory/cpu_view.h"

#include <stdio.h>
#include <string.h>

#include "base/findings.h"
#include "base/text.h"
#include "memory/mapping_proof.h"

/* Of every cache's choice. Taken before a cache's own lock. */
static pthread_mutex_t choice_lock = PTHREAD_MUTEX_INITIALIZER;

static bool dmabuf_works(struct region_cache *cache, const struct settings *settings,
			 const struct gpu_scope *scope, struct obstacle *obstacle)
{
	if (!settings->dmabuf)
		return obstacle_set(obstacle, "WEFT_DMABUF is 0");
	if (!gpu_maps_dmabufs(scope))
		return obstacle_set(obstacle, "the GPU's driver does not offer it, as none does "
					      "before CUDA 13.3");
	return mapping_is_proven(cache, SIGNALS_BY_DMABUF, scope, obstacle);
}

static bool gdrcopy_works(struct region_cache *cache, const struct gpu_scope *scope,
			  struct obstacle *obstacle)
{
	const char *problem = gdrcopy_hold();

	if (problem)
		return obstacle_set(obstacle, "%s", problem);

	bool works = mapping_is_proven(cache, SIGNALS_BY_GDRCOPY, scope, obstacle);

	gdrcopy_release();
	return works;
}

static bool way_works(struct region_cache *cache, const struct settings *settings, int gpu,
		      enum signal_way way, struct obstacle *obstacle)
{
	struct gpu_scope scope;
	const char *problem = gpu_enter(&scope, gpu);

	if (problem)
		return obstacle_set(obstacle, "CUDA gives no context: %s", problem);

	bool works = way == SIGNALS_BY_DMABUF ? dmabuf_works(cache, settings, &scope, obstacle)
					      : gdrcopy_works(cache, &scope, obstacle);

	gpu_leave(&scope);
	return works;
}

static void choose(struct region_cache *cache, const struct settings *settings, int gpu)
{
	struct signal_choice *choice = &cache->signals;

	for (choice->way = SIGNALS_BY_DMABUF; choice->way != SIGNALS_BY_LOOPBACK; choice->way++) {
		size_t used = strlen(choice->passed_over);
		struct obstacle obstacle;

		if (settings->signals != SIGNALS_AUTO && settings->signals != choice->way)
			continue;
		if (way_works(cache, settings, gpu, choice->way, &obstacle))
			return;
		snprintf(choice->passed_over + used, sizeof(choice->passed_over) - used,
			 "%sNot by %s: %s.", used ? " " : "", signal_way_name(choice->way),
			 obstacle.text);
	}
}

static void announce(const struct region_cache *cache, const struct settings *settings)
{
	const struct signal_choice *choice = &cache->signals;

	log_note("signals that arrive on %s reach the GPU by %s.%s%s", cache->rails[0]->name,
		 signal_way_name(choice->way), choice->passed_over[0] ? " " : "",
		 choice->passed_over);
	if (settings->signals != SIGNALS_AUTO && settings->signals != choice->way)
		finding_warn(FINDING_SIGNAL_WAY,
			     "WEFT_SIGNALS=%s does not work on %s, so signals reach the GPU by "
			     "loopback. %s",
			     signal_way_name(settings->signals), cache->rails[0]->name,
			     choice->passed_over);
}

enum signal_way cpu_view_way(struct region_cache *cache, const struct settings *settings, int gpu)
{
	pthread_mutex_lock(&choice_lock);
	if (cache->signals.way == SIGNALS_AUTO) {
		choose(cache, settings, gpu);
		announce(cache, settings);
	}
	pthread_mutex_unlock(&choice_lock);
	return cache->signals.way;
}

static void explain_failure(const struct settings *settings, const struct region_request *request,
			    const char *reason)
{
	log_message(settings->signals == SIGNALS_AUTO ? LOG_NOTE : LOG_WARNING, __FILE__, __LINE__,
		    "the CPU cannot map the window of %s at %p, so its signals go by loopback: %s.",
		    text_of_size(request->length).text, request->start, reason);
}

void cpu_view_open(struct cpu_view *view, struct region_cache *cache,
		   const struct settings *settings, const struct region_request *request)
{
	struct gpu_memory memory;
	struct obstacle obstacle;

	*view = (struct cpu_view){ 0 };
	if (!request->on_gpu)
		return;

	const char *problem = gpu_identify(request->start, &memory);

	if (problem) {
		explain_failure(settings, request, problem);
		return;
	}

	const enum signal_way way = cpu_view_way(cache, settings, memory.ordinal);
	const struct memory_range range = { .start = request->start,
					    .length = request->length,
					    .gpu = memory.ordinal,
					    .dmabuf = request->dmabuf,
					    .dmabuf_offset = request->dmabuf_offset };

	if (way == SIGNALS_BY_LOOPBACK)
		return;
	view->bytes = gpu_mapping_open(&view->mapping, way, range, &obstacle);
	if (!view->bytes)
		explain_failure(settings, request, obstacle.text);
}

void cpu_view_close(struct cpu_view *view)
{
	if (view->bytes)
		gpu_mapping_close(&view->mapping);
	view->bytes = NULL;
}
