/* The CPU's views of GPU memory, called directly: first the stand-ins' faults, then the sweep's. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/mappings.h"
#include "support/process.h"
#include "support/suite.h"
#include "sweep/hooks.h"
#include "sweep/sweep.h"
#include "sweep/trial.h"

/* weft's headers have their own of these. */
#undef LENGTH
#undef gpu_enter
#undef gpu_free
#define MAX_RAILS WEFT_MAX_RAILS
#define MAX_GROUP WEFT_MAX_GROUP
#include "host/host.h"
#include "memory/cpu_view.h"

#define VIEWS (WITH_GPU | ON_EFA_DIRECT)

/* The window starts in the middle of a page, and ends in another GPU page. */
#define ALLOCATION (256 * KIB)
#define WINDOW_AT (68 * KIB + 64)
#define WINDOW (100 * KIB)

enum descriptor { WITHOUT_DESCRIPTOR, WITH_DESCRIPTOR, WITH_USELESS_DESCRIPTOR };

static struct net net;
static struct device *device;
static char *allocation;

static void acquire_device(void)
{
	device = host_get()->devices;
	for (int i = 0; i < device->rail_count; i++)
		CHECK_OK(AS(SENDER, rail_acquire(device->rails[i])));
	allocation = gpu_alloc(ALLOCATION);
}

static void release_device(void)
{
	stand_in_enter();
	stand_in_free(allocation);
	faults_end();
	act_as(SENDER);
	for (int i = 0; i < device->rail_count; i++)
		rail_release(device->rails[i]);
	act_as(NOBODY);
	mappings_check_none();
}

static void begin(void)
{
	*outcome = (struct outcome){ 0 };
	net = net_in_library(NULL, NEWEST_VERSION);
	CHECK_OK(net_init(&net));
	acquire_device();
}

static void end(void)
{
	release_device();
	net_close(&net);
}

static enum signal_way way(void)
{
	return cpu_view_way(&device->regions, device->settings, 0);
}

static struct region_request window(enum descriptor descriptor)
{
	struct region_request request = { .start = allocation + WINDOW_AT,
					  .length = WINDOW,
					  .on_gpu = true,
					  .dmabuf = NO_DMABUF,
					  .dmabuf_offset = WINDOW_AT };

	if (descriptor == WITH_DESCRIPTOR)
		request.dmabuf = gpu_export(allocation, ALLOCATION);
	if (descriptor == WITH_USELESS_DESCRIPTOR)
		request.dmabuf = open("/dev/null", O_RDONLY);
	return request;
}

/* As under NCCL, the thread has no context, and the descriptor is closed at once. */
static struct cpu_view open_as(enum side side, struct region_request request)
{
	struct cpu_view view;

	cuda_drop_context();
	act_as(side);
	cpu_view_open(&view, &device->regions, device->settings, &request);
	act_as(NOBODY);
	stand_in_enter();
	if (request.dmabuf != NO_DMABUF)
		CHECK_OK(close(request.dmabuf));
	return view;
}

static void check_word(const struct cpu_view *view, size_t offset)
{
	char *on_gpu = allocation + WINDOW_AT + offset;
	uint64_t from_cpu = ~offset, from_gpu = offset + 1, seen = 0;

	*(volatile uint64_t *)(view->bytes + offset) = from_cpu;
	cpu_view_flush_stores();
	gpu_memcpy(&seen, on_gpu, sizeof(seen));
	CHECK(seen == from_cpu);
	gpu_memcpy(on_gpu, &from_gpu, sizeof(from_gpu));
	CHECK(cpu_view_load(view->bytes + offset) == from_gpu);
}

static void check_view(const struct cpu_view *view)
{
	CHECK(view->bytes);
	check_word(view, 0);
	check_word(view, WINDOW - sizeof(uint64_t));
}

static void check_window_is_mapped(enum descriptor descriptor)
{
	struct cpu_view view = open_as(NOBODY, window(descriptor));

	check_view(&view);
	cpu_view_close(&view);
	cpu_view_close(&view);
}

static void check_window_is_not_mapped(enum descriptor descriptor)
{
	struct cpu_view view = open_as(NOBODY, window(descriptor));

	CHECK(!view.bytes);
	cpu_view_close(&view);
}

/* The log must name the way, and give this reason for passing over a better one. */
static void expect_way(enum signal_way expected, const char *reason)
{
	char words[64];

	CHECK_INT(way(), ==, expected);
	snprintf(words, sizeof(words), "reach the GPU by %s.", signal_way_name(expected));
	CHECK(log_has_info(words));
	CHECK(reason ? log_has_info(reason) : !log_has_info("Not by"));
	if (expected == SIGNALS_BY_LOOPBACK) {
		check_window_is_not_mapped(WITH_DESCRIPTOR);
	} else {
		check_window_is_mapped(WITH_DESCRIPTOR);
		check_window_is_mapped(WITHOUT_DESCRIPTOR);
	}
}

static void check_choice(enum signal_way expected, const char *reason)
{
	begin();
	expect_way(expected, reason);
	end();
}

TEST_CASE(view_is_a_mapped_dmabuf_where_both_ways_work, VIEWS)
{
	mappings_offer(true, true);
	check_choice(SIGNALS_BY_DMABUF, NULL);
}

TEST_CASE(view_is_by_gdrcopy_on_an_old_driver, VIEWS)
{
	mappings_offer(false, true);
	check_choice(SIGNALS_BY_GDRCOPY, "before CUDA 13.3");
}

TEST_CASE(view_is_by_gdrcopy_if_dmabufs_are_turned_off, VIEWS)
{
	mappings_offer(true, true);
	setting("WEFT_DMABUF", "0");
	check_choice(SIGNALS_BY_GDRCOPY, "WEFT_DMABUF is 0");
}

TEST_CASE(view_whose_mmap_fails_gives_way_to_gdrcopy, VIEWS)
{
	mappings_offer(true, true);
	setting("SOFTCUDA_MMAP", "fails");
	check_choice(SIGNALS_BY_GDRCOPY, "mmap of the dma-buf fails");
}

TEST_CASE(view_whose_mmap_lies_gives_way_to_gdrcopy, VIEWS)
{
	mappings_offer(true, true);
	setting("SOFTCUDA_MMAP", "lies");
	check_choice(SIGNALS_BY_GDRCOPY, "dmabuf: stores to the mapping do not reach the GPU");
}

static void check_faulty_gdrcopy(const char *fault, const char *reason)
{
	mappings_offer(false, true);
	setting("SOFTGDR_FAULT", fault);
	check_choice(SIGNALS_BY_LOOPBACK, reason);
}

TEST_CASE(view_does_without_gdrcopy_that_lacks_its_module, VIEWS)
{
	check_faulty_gdrcopy("open", "/dev/gdrdrv");
}

TEST_CASE(view_does_without_gdrcopy_that_cannot_pin, VIEWS)
{
	check_faulty_gdrcopy("pin", "GDRCopy cannot map the memory");
}

TEST_CASE(view_does_without_gdrcopy_that_cannot_map, VIEWS)
{
	check_faulty_gdrcopy("map", "GDRCopy cannot map the memory");
}

TEST_CASE(view_does_without_gdrcopy_that_lies, VIEWS)
{
	check_faulty_gdrcopy("lies", "gdrcopy: stores to the mapping do not reach the GPU");
}

TEST_CASE(view_takes_the_way_that_is_named, VIEWS)
{
	mappings_offer(true, true);
	setting("WEFT_SIGNALS", " GDRCopy");
	check_choice(SIGNALS_BY_GDRCOPY, NULL);
}

TEST_CASE(view_is_not_even_tried_if_loopback_is_named, VIEWS)
{
	mappings_offer(true, true);
	setting("WEFT_SIGNALS", "loopback");
	begin();

	int64_t calls = gpu_calls();

	way();
	CHECK_INT(gpu_calls(), ==, calls);
	expect_way(SIGNALS_BY_LOOPBACK, NULL);
	end();
}

TEST_CASE(view_warns_once_of_a_named_way_that_does_not_work, VIEWS)
{
	mappings_offer(false, true);
	setting("WEFT_SIGNALS", "dmabuf");
	check_choice(SIGNALS_BY_LOOPBACK, "before CUDA 13.3");
	CHECK_INT(log_take_warnings_like("*WEFT_SIGNALS=dmabuf does not work*13.3*Fix:*"), ==, 1);
}

TEST_CASE(view_is_proven_only_once, VIEWS)
{
	int64_t reads = rig_count("reads");

	mappings_offer(true, false);
	check_choice(SIGNALS_BY_DMABUF, NULL);
	check_choice(SIGNALS_BY_DMABUF, NULL);
	CHECK_INT(rig_count("reads"), ==, reads + 1);
}

TEST_CASE(view_does_not_disturb_a_graph_capture, VIEWS)
{
	mappings_offer(true, false);
	begin();
	gpu_begin_capture();

	struct cpu_view view = open_as(NOBODY, window(WITHOUT_DESCRIPTOR));

	CHECK_INT(gpu_end_capture(), ==, 0);
	check_view(&view);
	cpu_view_close(&view);
	end();
}

TEST_CASE(view_of_a_coherent_gpu_is_never_by_the_callers_dmabuf, VIEWS)
{
	mappings_offer(true, false);
	setting("SOFTCUDA_COHERENT", "1");
	setting("SOFTCUDA_PCIE_MAPPING", "1");
	begin();
	check_window_is_mapped(WITH_USELESS_DESCRIPTOR);
	end();
}

TEST_CASE(view_of_a_coherent_gpu_can_be_by_gdrcopy, VIEWS)
{
	mappings_offer(false, true);
	setting("SOFTCUDA_COHERENT", "1");
	setting("SOFTCUDA_PCIE_MAPPING", "1");
	check_choice(SIGNALS_BY_GDRCOPY, "before CUDA 13.3");
}

TEST_CASE(view_of_a_coherent_gpu_is_over_pcie_or_not_at_all, VIEWS)
{
	mappings_offer(true, true);
	setting("SOFTCUDA_COHERENT", "1");
	check_choice(SIGNALS_BY_LOOPBACK, "no dma-buf over PCIe");
	CHECK(log_has_info("GDRCopy cannot map the memory over PCIe"));
}

TEST_CASE(view_is_proven_on_another_rail_if_the_first_hangs, VIEWS | WITH_RAILS)
{
	mappings_offer(true, false);
	begin();
	rig_inject("hang:nic=0");
	AS(SENDER, way()); /* on the virtual clock */
	rig_inject("up");  /* The cases of this program share one host. */
	expect_way(SIGNALS_BY_DMABUF, NULL);
	end();
}

TEST_CASE(view_that_no_nic_can_check_is_not_trusted, VIEWS)
{
	mappings_offer(true, false);
	begin();
	rig_inject("completion");
	way();
	rig_inject("clear");
	expect_way(SIGNALS_BY_LOOPBACK, "no NIC can read the GPU");
	end();
}

TEST_CASE(view_that_fails_for_one_window_spoils_no_other, VIEWS)
{
	mappings_offer(true, false);
	begin();
	check_window_is_not_mapped(WITH_USELESS_DESCRIPTOR);
	CHECK(log_has_info("so its signals go by loopback: mmap of the dma-buf fails"));
	expect_way(SIGNALS_BY_DMABUF, NULL);
	end();
}

TEST_CASE(view_of_a_named_way_warns_of_a_window_that_fails, VIEWS)
{
	mappings_offer(false, true);
	setting("WEFT_SIGNALS", "gdrcopy");
	begin();

	struct cpu_view kept = open_as(NOBODY, window(WITH_DESCRIPTOR));

	setting("SOFTGDR_FAULT", "pin");
	check_window_is_not_mapped(WITH_DESCRIPTOR);
	CHECK_INT(log_take_warnings("so its signals go by loopback"), ==, 1);
	check_view(&kept);
	cpu_view_close(&kept);
	end();
}

TEST_CASE(view_is_never_of_host_memory, VIEWS)
{
	uint64_t word = 0;
	struct region_request request = { &word, sizeof(word), .dmabuf = NO_DMABUF };

	mappings_offer(true, true);
	begin();
	CHECK(!open_as(NOBODY, request).bytes);
	request.on_gpu = true;
	CHECK(!open_as(NOBODY, request).bytes);
	CHECK(!log_has_info("reach the GPU"));
	end();
}

TEST_CASE(view_of_a_dmabuf_is_not_inherited, VIEWS)
{
	mappings_offer(true, false);
	begin();

	struct cpu_view view = open_as(NOBODY, window(WITH_DESCRIPTOR));
	char *page = view.bytes - (uintptr_t)view.bytes % getpagesize();
	pid_t child = process_fork();

	if (!child)
		_exit(msync(page, 1, MS_ASYNC) == 0);
	CHECK_OK(process_wait(child));
	CHECK_OK(msync(page, 1, MS_ASYNC));
	cpu_view_close(&view);
	end();
}

/* Whatever fails, a view is either absent or right. */
static void open_first_view(void)
{
	acquire_device();
	faults_begin();

	struct cpu_view view = open_as(SENDER, window(WITHOUT_DESCRIPTOR));

	if (view.bytes || !outcome->failed_call)
		check_view(&view);
	act_as(SENDER);
	cpu_view_close(&view);
	act_as(NOBODY);
	release_device();
}

TEST_CASE(view_by_dmabuf_survives_any_fault, VIEWS)
{
	mappings_offer(true, false);
	sweep(open_first_view);
}

TEST_CASE(view_by_gdrcopy_survives_any_fault, VIEWS)
{
	mappings_offer(false, true);
	sweep(open_first_view);
}

/* The lie must never pass, whatever else goes wrong with the proof. */
static void open_lying_view(void)
{
	acquire_device();
	faults_begin();
	CHECK(!open_as(SENDER, window(WITHOUT_DESCRIPTOR)).bytes);
	release_device();
}

TEST_CASE(view_that_lies_is_caught_under_any_fault, VIEWS)
{
	mappings_offer(true, false);
	setting("SOFTCUDA_MMAP", "lies");
	sweep(open_lying_view);
}
