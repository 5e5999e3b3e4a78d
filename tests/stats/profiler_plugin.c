/* An NCCL profiler, in interface v4, that adds up weft's events and logs the sums at its end. */
#include <nccl/net.h>
#include <stdatomic.h>
#include <string.h>
#include <weft/profiler.h>

enum { PROXY_STEP = 1 << 4, NET_PLUGIN = 1 << 7, NET_PLUGIN_UPDATE = 21 };

struct descriptor {
	uint8_t type;
	void *parent;
	int rank;
	int64_t id;
	const struct weft_profiler_event *data;
};

static nccl_logger logger;
static char step, transfer, other; /* Their addresses are the events. */
static atomic_ulong bytes[WEFT_PROFILER_RECEIVE + 1], open_events, odd_events;

static int init(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks,
		int rank, nccl_logger log)
{
	*context = &other;
	*mask = NET_PLUGIN;
	logger = log;
	return 0;
}

static int start(void *context, void **event, const struct descriptor *descriptor)
{
	*event = descriptor->type == PROXY_STEP ? &step : &other;
	if (descriptor->type != NET_PLUGIN)
		return 0;
	*event = &transfer;
	open_events++;
	odd_events += descriptor->id != WEFT_PROFILER_ID || descriptor->parent != &step ||
		      !strstr(descriptor->data->peer, "(process ");
	return 0;
}

static int stop(void *event)
{
	open_events -= event == &transfer;
	return 0;
}

static int update(void *event, int state, const struct weft_profiler_event *const *data)
{
	if (event == &transfer && state == NET_PLUGIN_UPDATE)
		bytes[(*data)->type] += (*data)->size;
	return 0;
}

static int finalize(void *context)
{
	logger(NCCL_LOG_INFO, NCCL_SUBSYSTEM_INIT, __FILE__, __LINE__,
	       "profiled: %lu sent, %lu received, %lu open, %lu odd", bytes[WEFT_PROFILER_SEND],
	       bytes[WEFT_PROFILER_RECEIVE], open_events, odd_events);
	return 0;
}

__attribute__((visibility("default"))) struct {
	const char *name;
	__typeof__(init) *init;
	__typeof__(start) *start;
	__typeof__(stop) *stop;
	__typeof__(update) *update;
	__typeof__(finalize) *finalize;
} ncclProfiler_v4 = { "sums", init, start, stop, update, finalize };
